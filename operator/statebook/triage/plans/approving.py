"""Sets the annotation that approves a plan, and finds out what came of it.

The operator ignores any id but the waiting plan's. Checking it here first gives a person the
reason, and keeps a typo from overwriting an approval that someone else has given.
"""

import time

from statebook.config.files.mistakes import quoted
from statebook.errors import StatebookError
from statebook.kube.client.api import ApiError
from statebook.lifecycle.changes.values import APPROVE, APPROVED, Plan
from statebook.lifecycle.durations import format_duration
from statebook.triage.plans.fetching import catch_up, changes_in, current_plan
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.following import Audience, Heartbeat
from statebook.triage.runs.requests import annotate
from statebook.triage.runs.scene import Scene

_NOTHING = "Nothing was approved."
_TRIES = 20
_REFUSALS = (400, 403, 422)


async def approve(feed: Feed, plan_id: str, audience: Audience, patience: float, see: str) -> str:
    """Returns what was done. `see` is the command that shows the object's plan."""
    for _ in range(_TRIES):
        await catch_up(feed, audience, patience)
        scene, plan = feed.scene, current_plan(feed.scene)
        if plan is None or plan.id != plan_id:
            raise StatebookError(
                f"{_why_not(scene, plan_id)} {_NOTHING}\n{_what_waits(scene, see)}"
            )
        if plan.harmless:
            return f"Plan {plan_id} of {scene.title} changes nothing, and needs no approval."
        if scene.approval == plan_id:
            return f"Plan {plan_id} of {scene.title} has been approved already."
        if await _set_annotation(feed, plan):
            return f"Approved plan {plan_id} of {scene.title} ({', '.join(plan.changes)})."
        await _until_changed(feed, patience)
    raise StatebookError(f"{feed.scene.title} keeps changing. {_NOTHING} Try again.")


async def _until_changed(feed: Feed, patience: float) -> None:
    old = feed.scene.obj
    await feed.until(lambda now: now.obj != old, patience)


async def _set_annotation(feed: Feed, plan: Plan) -> bool:
    """False if the object has changed since it showed that plan."""
    version = feed.scene.obj["metadata"]["resourceVersion"]
    try:
        await annotate(feed, APPROVE, plan.id, resourceVersion=version)
    except ApiError as error:
        if error.status == 409:
            return False
        if error.status not in _REFUSALS:
            raise
        cause = str(error).rpartition("denied request: ")[2].rstrip(". ")
        raise StatebookError(
            f"The API server refused your approval of plan {plan.id}: {cause}. {_NOTHING}"
        ) from None
    return True


def _why_not(scene: Scene, plan_id: str) -> str:
    changes = changes_in(scene)
    if not scene.condition(APPROVED):
        return f"The watch of {scene.title} has no `approval`."
    used = {run.spec.plan for run in scene.runs if not run.spec.preview}
    if plan_id in used or (changes.approved and changes.approved.plan == plan_id):
        return f"Plan {plan_id} of {scene.title} has been used, and no id is good twice."
    if changes.plan and changes.plan.replaces == plan_id:
        return f"Plan {plan_id} of {scene.title} was approved, but a second preview differed."
    if scene.run(scene.id_meant_by(plan_id)):
        return f"{quoted(plan_id)} is the id of a run of {scene.title}, and not of a plan."
    return f"{scene.title} has no plan {quoted(plan_id)}: it is mistyped, or a change voided it."


def _what_waits(scene: Scene, see: str) -> str:
    plan = current_plan(scene)
    if plan is None or plan.harmless:
        return "No plan waits."
    standing = "has been approved" if scene.approval == plan.id else "waits"
    return f"Plan {plan.id} ({', '.join(plan.changes)}) {standing}. See it with: {see}"


async def await_outcome(
    feed: Feed, plan_id: str, audience: Audience, patience: float, see: str
) -> str:
    """Returns once the change has been applied, and raises at its first setback."""
    heartbeat, said = Heartbeat(audience), set[str]()
    annotated = started = False
    idle_since = time.monotonic()
    while not (scene := feed.scene).gone:
        changes, record = changes_in(scene), scene.record
        annotated = annotated or scene.approval == plan_id
        started = started or (changes.approved is not None and changes.approved.plan == plan_id)
        pending = changes.plan is not None and changes.plan.id == plan_id
        if started and record and not scene.running:
            if scene.condition("Ready").get("status") == "True" and not scene.deleting:
                return f"Plan {plan_id} has been applied, and {scene.title} is Ready."
            if record.retry.error:
                raise StatebookError(
                    f"Plan {plan_id} has not been applied in full: {scene.not_ready}\n"
                    "The approval also holds for retries."
                )
        if pending and annotated and scene.approval != plan_id:
            raise StatebookError(f"Someone withdrew the approval of plan {plan_id}.")
        if not (pending or started) or (started and changes.plan):
            what = "has been overtaken by a later change" if started else "has not been applied"
            why = "" if started else f": {_void(scene, plan_id)}"
            await catch_up(feed, audience, patience)
            raise StatebookError(f"Plan {plan_id} {what}{why}.\n{_what_waits(feed.scene, see)}")
        if annotated and scene.blocked and not scene.present_run:
            raise StatebookError(f"Nothing will run for {scene.title}, because {scene.blocked}")
        if (doing := _doing(scene)) and doing not in said and annotated:
            said.add(doing)
            audience.note(doing)
        if going := scene.present_run:
            idle_since, run = time.monotonic(), scene.run(going)
            heartbeat.see((going, run and run.status.output.length))
        elif not started and time.monotonic() > idle_since + patience:
            raise StatebookError(
                f"Nothing has run for plan {plan_id} in {format_duration(patience)}. The approval "
                "stays. Its operator may be stopped or busy, or a rollout may hold it back: see "
                "`statebook explain`. To wait longer, pass --start-timeout."
            )
        await feed.advance()
    return f"{scene.title} has been deleted."


def _void(scene: Scene, plan_id: str) -> str:
    plan = changes_in(scene).plan
    differed = plan is not None and plan.replaces == plan_id
    return "a second preview showed something else" if differed else "an input changed first"


def _doing(scene: Scene) -> str:
    if scene.running:
        return f"Running {scene.running.state}, as run {scene.running.id}."
    return "Repeating the preview." if scene.present_run else ""
