"""Sets the annotation that cancels a run, and finds out what came of it.

The annotation names one run, and the operator ignores it once another has begun. So it is written
on the very version of the object that named the run, and again if that one was stale.
"""

import time

from statebook.errors import StatebookError
from statebook.history.cancellation import stored_cancellation
from statebook.history.playbook_run import RunResult
from statebook.kube.client.api import ApiError
from statebook.kube.resources import EVENTS
from statebook.lifecycle.annotations import CANCEL
from statebook.lifecycle.durations import format_duration
from statebook.lifecycle.record import Record, RunRecord
from statebook.lifecycle.tracker import Reason
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.following import until_named
from statebook.triage.runs.requests import annotate
from statebook.triage.runs.scene import ADD_HISTORY, Scene

_ID_LENGTH = 8
_NOTHING = "so nothing was changed."
_TOO_LATE = "so nothing was cancelled."
_RESUME = "To resume, edit it or use `statebook reconcile`."


async def cancel(feed: Feed, wanted: str | None, patience: float) -> str:
    """Returns what was done. With `wanted`, no other run is touched."""
    deadline = time.monotonic() + patience
    wanted = wanted and feed.scene.id_meant_by(wanted)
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
    if (preview := before.changes.previewing) and preview.startswith(wanted or ""):
        return await _cancel_preview(feed, preview, patience)
    run = _run_to_name(before, wanted)
    if run is None:
        return f"{scene.title} has had no run, {_NOTHING}"
    if wanted and not run.id.startswith(wanted):
        return f"Run {wanted} is not the latest of {scene.title}, which is {run.id}, {_NOTHING}"
    cleans_up = run.reason is Reason.HOSTS_REMOVED
    more = _clean_up_is_retried(before) if cleans_up else _more_runs_follow(before)
    if not (before.runs.running or more):
        return f"{scene.title} has no run to cancel: run {run.id} has ended, {_NOTHING}"
    await annotate(feed, CANCEL, run.id, resourceVersion=scene.obj["metadata"]["resourceVersion"])

    def answered(now: Scene) -> bool:
        return bool(now.record and now.record.runs.cancel == run.id != now.present_run)

    def overtaken(now: Scene) -> bool:
        return now.running is not None and now.running.id != run.id

    if not await feed.until(lambda now: answered(now) or overtaken(now), patience):
        return _unanswered(feed.scene, run.id, patience)
    after = feed.scene.record
    if not (after and answered(feed.scene)):
        return None
    removal = after.hosts.removal
    if cleans_up and removal and removal.cancelled:
        return (
            f"Cancelled the clean-up of the hosts that left {scene.title}, at run {run.id}.\n"
            f"They stay recorded. {_RESUME}"
        )
    if cleans_up or not (after.retry.interrupted and "cancelled" in (after.retry.problem or "")):
        return f"Run {run.id} of {scene.title} ended by itself first, {_TOO_LATE}"
    what = f"run {run.id} of {scene.title}"
    if not before.runs.running:
        what = f"the change of {scene.title} that was under way, after run {run.id}"
    elif run.task:
        what += f", in {run.task}"
    if after.retry.cancelled or after.state == before.state:
        return f"Cancelled {what}.\nIt is Stalled in {after.state}. {_RESUME}"
    return f"Cancelled {what}.\nIt has moved to {after.state}, which deals with the failure."


async def _cancel_preview(feed: Feed, run_id: str, patience: float) -> str:
    title, version = feed.scene.title, feed.scene.obj["metadata"]["resourceVersion"]
    await annotate(feed, CANCEL, run_id, resourceVersion=version)
    if not await feed.until(lambda now: now.present_run != run_id, patience):
        return _unanswered(feed.scene, run_id, patience)
    ended = feed.scene.result_of(run_id)
    if ended and "cancelled" in ended.message:
        return f"Cancelled preview {run_id} of {title}.\n`statebook plan --fresh` makes a new one."
    return f"Preview {run_id} of {title} ended by itself first, {_TOO_LATE}"


def _run_to_name(record: Record, wanted: str | None) -> RunRecord | None:
    """A state's change goes before a clean-up, which waits anyway while the object is Stalled."""
    runs = record.runs
    if runs.running or not runs.last_removal:
        return runs.running or runs.last_run
    if wanted:
        return runs.last_removal if runs.last_removal.id.startswith(wanted) else runs.last_run
    only_clean_up = _clean_up_is_retried(record) and not _more_runs_follow(record)
    return runs.last_removal if only_clean_up else runs.last_run


def _clean_up_is_retried(record: Record) -> bool:
    removal = record.hosts.removal
    return removal is not None and not removal.cancelled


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
    if (stored := stored_cancellation(scene.obj)) and not scene.present_run:
        return f"{scene.title} has been cancelled since run {stored.run_id}, {_NOTHING}"
    failing = scene.condition("Failure").get("status") == "True"
    if not scene.runs and not wanted:
        if scene.condition("Running") and not (scene.busy or failing):
            return f"{scene.title} has no run to cancel: its last one has ended, {_NOTHING}"
        raise StatebookError(
            f"Neither the status of {scene.title} nor a record names a run to cancel. "
            f"{scene.no_records or ADD_HISTORY} Or take the id from the operator's log, "
            "and pass it with --run."
        )
    # History is best effort, so a whole id that no record has may still be the latest run's.
    unrecorded = len(wanted or "") == _ID_LENGTH and not (scene.run(wanted) or scene.present_run)
    last = scene.runs[-1] if scene.runs and not unrecorded else None
    run_id = last.spec.id if last else str(wanted)
    if wanted and not run_id.startswith(wanted):
        return f"Run {wanted} is not the latest of {scene.title}, which is {run_id}, {_NOTHING}"
    result = last.status.result if last else None
    if result is RunResult.CANCELLED or (result is RunResult.SUCCEEDED and not scene.busy):
        return f"{scene.title} has no run to cancel: run {run_id} has ended, {_NOTHING}"
    await annotate(feed, CANCEL, run_id)
    return await _sdk_answer(feed, run_id, patience)


async def _sdk_answer(feed: Feed, run_id: str, patience: float) -> str | None:
    """From the object, or if the operator cannot write to that, from a record or an Event."""
    deadline, known = time.monotonic() + patience, {run.spec.id for run in feed.scene.runs}
    events: list[str] | None = []
    while not (scene := feed.scene).gone and time.monotonic() < deadline:
        run, stored = scene.run(run_id), stored_cancellation(scene.obj)
        result = run.status.result if run else None
        if run and result is RunResult.CANCELLED:
            where = f", in {run.status.task}" if run.status.task else ""
            return f"Cancelled run {run_id} of {scene.title}{where}.\n{_RESUME}"
        if scene.present_run != run_id:
            if stored and stored.run_id == run_id:
                return f"Cancelled {scene.title} at run {run_id}: no other follows it.\n{_RESUME}"
            if result is RunResult.SUCCEEDED and not scene.busy:
                return f"Run {run_id} of {scene.title} ended by itself first, {_TOO_LATE}"
            if scene.runs and scene.runs[-1].spec.id not in {*known, run_id}:
                return None
            if events is not None and (events := await _events_about(feed, run_id)):
                return f"Cancelled {scene.title}. {events[0]}"
        await feed.advance()
    if events is None and not (feed.scene.gone or feed.scene.condition("Running")):
        return (
            f"Asked the operator of {scene.title} to stop at run {run_id}. "
            "It may have confirmed that in an Event, which you may not list."
        )
    return _unanswered(feed.scene, run_id, patience)


async def _events_about(feed: Feed, run_id: str) -> list[str] | None:
    """Their messages, or None if they may not be listed."""
    about = f"involvedObject.uid={feed.scene.obj['metadata']['uid']},reason=Cancelled"
    path = EVENTS.path(feed.ref.namespace)
    try:
        listing = await feed.api.request("GET", path, params={"fieldSelector": about})
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    return [text for event in listing["items"] if run_id in (text := event.get("message", ""))]


def _unanswered(scene: Scene, run_id: str, patience: float) -> str:
    if scene.gone:
        return f"Asked to cancel run {run_id}. {scene.title} has since been deleted."
    raise StatebookError(
        f"Asked to cancel run {run_id} of {scene.title}, but no operator has confirmed that in "
        f"{format_duration(patience)}. Check that it is running. The annotation {CANCEL} stays, "
        "and can end no other run."
    )
