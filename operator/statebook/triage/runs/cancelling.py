"""Sets the annotation that cancels a run, and finds out what came of it.

The annotation names one run, and the operator ignores it once another has begun. So it is written
on the very version of the object that named the run, and again if that one was stale.
"""

import time

from statebook.errors import StatebookError
from statebook.history.playbook_run import RunResult
from statebook.kube.client.api import ApiError
from statebook.kube.resources import EVENTS
from statebook.lifecycle.annotations import CANCEL
from statebook.lifecycle.durations import format_duration
from statebook.lifecycle.record import Record
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.following import until_named
from statebook.triage.runs.requests import annotate
from statebook.triage.runs.scene import ADD_HISTORY, Scene

_NOTHING = "so nothing was changed."
_RESUME = "To resume, edit it or use `statebook reconcile`."


async def cancel(feed: Feed, wanted: str | None, patience: float) -> str:
    """Returns what was done. With `wanted`, no other run is touched."""
    deadline = time.monotonic() + patience
    while not feed.scene.gone:
        attempt = _cancel_state if feed.scene.record else _cancel_sdk
        try:
            if done := await attempt(feed, wanted, patience):
                return done
        except ApiError as error:
            if error.status != 409:
                raise
        if time.monotonic() > deadline + patience:
            raise StatebookError(
                f"The runs of {feed.scene.title} follow each other too quickly to name one. "
                "Try again."
            )
        await feed.advance()
    return f"{feed.scene.title} has been deleted, so it has no run to cancel."


async def _cancel_state(feed: Feed, wanted: str | None, patience: float) -> str | None:
    scene, before = feed.scene, feed.scene.record
    assert before
    run = before.runs.running or before.runs.last_run
    if run is None:
        return f"{scene.title} has had no run, {_NOTHING}"
    if wanted and not run.id.startswith(wanted):
        return f"Run {wanted} is not the latest of {scene.title}, which is {run.id}, {_NOTHING}"
    if not (before.runs.running or _more_runs_follow(before)):
        return f"{scene.title} has no run to cancel: run {run.id} has ended, {_NOTHING}"
    await annotate(feed, CANCEL, run.id, resourceVersion=scene.obj["metadata"]["resourceVersion"])

    def answered(now: Scene) -> bool:
        return bool(now.record and now.record.runs.cancel == run.id != now.present_run)

    def overtaken(now: Scene) -> bool:
        return now.present_run not in (None, run.id)

    if not await feed.until(lambda now: answered(now) or overtaken(now), patience):
        return _unanswered(feed.scene, run.id, patience)
    after = feed.scene.record
    if not (after and answered(feed.scene)):
        return None
    removal = after.hosts.removal
    if not ("cancelled" in (after.retry.problem or "") or (removal and removal.cancelled)):
        return f"Run {run.id} of {scene.title} ended by itself first, so nothing was cancelled."
    what = f"run {run.id} of {scene.title}"
    if not before.runs.running:
        what = f"the change of {scene.title} that was under way, after run {run.id}"
    elif run.task:
        what += f", in {run.task}"
    if after.retry.cancelled or after.state == before.state:
        return f"Cancelled {what}.\nIt is Stalled in {after.state}. {_RESUME}"
    return f"Cancelled {what}.\nIt has moved to {after.state}, which deals with the failure."


def _more_runs_follow(record: Record) -> bool:
    """The operator has the last word, since only it knows the kind's machine."""
    retry = record.retry
    if retry.permanent or record.runs.last_run is None:
        return False
    if record.runs.cancel == record.runs.last_run.id:
        return False
    return bool(retry.failures or (record.progress.tracker is None and not retry.problem))


async def _cancel_sdk(feed: Feed, wanted: str | None, patience: float) -> str | None:
    await until_named(feed)
    scene = feed.scene
    failing = scene.condition("Failure").get("status") == "True"
    if not scene.runs and not wanted:
        if scene.condition("Running") and not (scene.busy or failing):
            return f"{scene.title} has no run to cancel: its last one has ended, {_NOTHING}"
        raise StatebookError(
            f"Neither the status of {scene.title} nor a record names a run to cancel. "
            f"{scene.no_records or ADD_HISTORY} Or take the id from the operator's log, "
            "and pass it with --run."
        )
    last = scene.runs[-1] if scene.runs else None
    run_id = last.spec.id if last else str(wanted)
    if wanted and not run_id.startswith(wanted):
        return f"Run {wanted} is not the latest of {scene.title}, which is {run_id}, {_NOTHING}"
    result = last.status.result if last else None
    if result is RunResult.CANCELLED or (result is RunResult.SUCCEEDED and not scene.busy):
        return f"{scene.title} has no run to cancel: run {run_id} has ended, {_NOTHING}"
    await annotate(feed, CANCEL, run_id)
    resume = f"{_RESUME} It also runs again when its operator restarts."
    deadline = time.monotonic() + patience
    while not (scene := feed.scene).gone and time.monotonic() < deadline:
        run = scene.run(run_id)
        if run and run.status.result is RunResult.CANCELLED:
            return f"Cancelled run {run_id} of {scene.title}, in {run.status.task}.\n{resume}"
        if run and run.status.result is RunResult.SUCCEEDED and not scene.busy:
            return f"Run {run_id} of {scene.title} ended by itself first, so nothing was cancelled."
        if scene.runs and scene.runs[-1].spec.id != run_id:
            return None
        if scene.present_run != run_id:
            confirmed = await _event_confirms(feed, run_id)
            if confirmed is None:
                return (
                    f"Asked the operator of {scene.title} to stop at run {run_id}. "
                    f"It confirms that only in an Event, which you may not list.\n{resume}"
                )
            if confirmed:
                return f"Cancelled {scene.title} at run {run_id}: no other follows it.\n{resume}"
        await feed.advance()
    return _unanswered(feed.scene, run_id, patience)


async def _event_confirms(feed: Feed, run_id: str) -> bool | None:
    """None if that cannot be known."""
    about = f"involvedObject.uid={feed.scene.obj['metadata']['uid']},reason=Cancelled"
    path = EVENTS.path(feed.ref.namespace)
    try:
        listing = await feed.api.request("GET", path, params={"fieldSelector": about})
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    return any(run_id in event.get("message", "") for event in listing["items"])


def _unanswered(scene: Scene, run_id: str, patience: float) -> str:
    if scene.gone:
        return f"Asked to cancel run {run_id}. {scene.title} has since been deleted."
    raise StatebookError(
        f"Asked to cancel run {run_id} of {scene.title}, but no operator has confirmed that in "
        f"{format_duration(patience)}. Check that it is running. The annotation {CANCEL} stays, "
        "and can end no other run."
    )
