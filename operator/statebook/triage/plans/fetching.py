"""Gets the plan that waits, or has the operator make a preview.

The status has what a preview found in all, and its PlaybookRun has the tasks. History is best
effort, so the record may be late or missing.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass

from statebook.errors import ConfigError, StatebookError
from statebook.history.playbook_run import PlaybookRun, RunResult
from statebook.lifecycle.changes.values import (
    APPROVED,
    NO_CHANGES,
    PREVIEW_AT,
    Changes,
    Findings,
    Plan,
    PreviewRecord,
)
from statebook.lifecycle.durations import format_duration, format_time
from statebook.lifecycle.observation import status_of
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.following import RECORD_LAG, Audience, Heartbeat
from statebook.triage.runs.requests import annotate
from statebook.triage.runs.scene import Scene

_SETTLING = 3.0
"""How long the operator gets to start a preview by itself, and a wait goes without a note."""
_NAMESPACE_GOING = "A namespace that is being deleted takes neither: see the operator's log."


@dataclass(frozen=True)
class Previewed:
    scene: Scene
    """As it was when the preview was found."""
    run_id: str
    findings: Findings
    plan: Plan | None
    """None if nothing needs approval."""
    record: PlaybookRun | None
    no_record: str = ""
    """Why there is none."""

    @property
    def approved(self) -> bool:
        return self.plan is not None and self.scene.approval == self.plan.id


def changes_in(scene: Scene) -> Changes:
    return scene.record.changes if scene.record else NO_CHANGES


def current_plan(scene: Scene) -> Plan | None:
    """Not one from before an edit. A paused object's status stays at an old generation."""
    plan, generation = changes_in(scene).plan, scene.obj["metadata"].get("generation")
    if not (plan and scene.record):
        return None
    run = scene.run(plan.run)
    return plan if generation in (scene.record.generation, run and run.spec.generation) else None


async def fetch(feed: Feed, audience: Audience, patience: float, fresh: bool) -> Previewed:
    """`patience` is how long the operator may show no sign of work on the object."""
    await catch_up(feed, audience, patience)
    if (plan := current_plan(feed.scene)) and not fresh:
        return await _with_record(feed, plan.run, plan.findings, plan)
    preview = await _ask(feed, audience, patience)
    assert preview.findings
    if not preview.findings.states and preview.finished_at == preview.started_at:
        raise StatebookError(
            f"{feed.scene.title} cannot be previewed now. {preview.findings.incomplete}"
        )
    plan = changes_in(feed.scene).plan
    shows_plan = plan is not None and plan.run == preview.id
    return await _with_record(feed, preview.id, preview.findings, plan if shows_plan else None)


async def catch_up(feed: Feed, audience: Audience, patience: float) -> None:
    """Waits until a change that needs approval has its plan, as just after `kubectl apply`."""

    def is_current(scene: Scene) -> bool:
        _refuse_what_has_no_plans(scene)
        if scene.record is None:
            return False
        edited = scene.record.generation != scene.obj["metadata"].get("generation")
        paused = "Nothing runs while" in scene.message("State")
        return paused or not (edited and scene.condition(APPROVED))

    def has_any_plan_due(scene: Scene) -> bool:
        return is_current(scene) and scene.condition(APPROVED).get("reason") != "Previewing"

    await _wait(feed, audience, patience, is_current, "caught up with")
    await feed.until(lambda now: has_any_plan_due(now) or now.present_run, _SETTLING)
    await _wait(
        feed,
        audience,
        patience,
        lambda now: has_any_plan_due(now) or (is_current(now) and not now.present_run),
        "previewed",
    )


def _refuse_what_has_no_plans(scene: Scene) -> None:
    """Before any write, since an Operator SDK entry may take a new annotation as cause to run."""
    if scene.record:
        return
    if "statebook" in status_of(scene.obj):
        raise StatebookError(f"The record of {scene.title} cannot be read. {scene.not_ready}")
    sdk_runs = any(run.spec.state in ("Reconcile", "Finalize") for run in scene.runs)
    if sdk_runs or scene.condition("Running") or scene.sdk_results:
        raise ConfigError(
            f"{scene.title} is run by an Operator SDK entry, which has no previews or plans. "
            "They need a watch with `states`."
        )
    if "generation" not in scene.obj["metadata"]:
        raise ConfigError(f"{scene.title} is no custom resource, so it has no playbook to preview.")


async def _ask(feed: Feed, audience: Audience, patience: float) -> PreviewRecord:
    """The answer is the first preview to end that has our value, or one that was set after it."""
    ours, values = format_time(time.time()), set[str | None]()
    await annotate(feed, PREVIEW_AT, ours)

    def answer(scene: Scene) -> PreviewRecord | None:
        value, preview = scene.annotations.get(PREVIEW_AT), changes_in(scene).preview
        if value and (values or value == ours):
            values.add(value)
        if preview and preview.request in values:
            return preview if preview.findings else None
        if values and not value:
            raise StatebookError(
                f"Someone removed {PREVIEW_AT} before a preview had started, as a GitOps tool may. "
                "Have it ignore that annotation, and ask again."
            )
        return None

    await _wait(feed, audience, patience, answer, "previewed")
    found = answer(feed.scene)
    assert found
    return found


async def _wait(
    feed: Feed, audience: Audience, patience: float, done: Callable[[Scene], object], verb: str
) -> None:
    heartbeat, said = Heartbeat(audience), None
    began = idle_since = time.monotonic()
    while not done(scene := feed.scene):
        now, going = time.monotonic(), scene.present_run
        if scene.gone:
            raise StatebookError(f"{scene.title} has been deleted.")
        if going:
            idle_since, run = now, scene.run(going)
            heartbeat.see((going, run and run.status.output.length))
            if going != said and now > began + _SETTLING:
                what = "run" if scene.running else "preview"
                audience.note(f"Waiting for {what} {going} to end.")
                said = going
        elif now > idle_since + patience:
            raise StatebookError(_no_answer(scene, verb, patience))
        await feed.advance()


def _no_answer(scene: Scene, verb: str, patience: float) -> str:
    lines = [f"No operator has {verb} {scene.title} in {format_duration(patience)}."]
    lines += [f"It says: {scene.not_ready}"] if scene.not_ready else []
    lines += ["Check that its operator is running, watches this object, and has a free run slot."]
    if scene.record is None:
        lines += ["Only a watch with `states` has previews, and not an Operator SDK entry."]
    return "\n".join([*lines, "To wait longer, pass --start-timeout."])


async def _with_record(feed: Feed, run_id: str, findings: Findings, plan: Plan | None) -> Previewed:
    def whole(scene: Scene) -> PlaybookRun | None:
        run = scene.run(run_id)
        unfinished = (RunResult.RUNNING, RunResult.INTERRUPTED)
        return run if run and run.status.result not in unfinished else None

    scene, latest = feed.scene, changes_in(feed.scene).preview
    age = time.time() - (latest.finished_at or 0) if latest else RECORD_LAG
    if not scene.no_records:
        await feed.until(whole, RECORD_LAG if abs(age) < RECORD_LAG else 1)
    if record := whole(feed.scene):
        return Previewed(scene, run_id, findings, plan, record)
    why = scene.no_records or " ".join(
        [
            *(f"Left out: {problem}." for problem in feed.scene.unreadable),
            f"The record of preview {run_id} was deleted, or not written to its end.",
            "Look for the Event NotRecorded. --fresh makes a new one.",
            *([_NAMESPACE_GOING] if scene.deleting else []),
        ]
    )
    return Previewed(scene, run_id, findings, plan, None, why)
