"""Asks for a run through `reconcile-at`, and finds the run that answers.

A run notes the annotation's value when it starts. So the answer is the first run that has our
value, or one that someone set after ours. A run that was going already is never it.
Nor is one whose operator stopped, since the next operator repeats it.
"""

import time
from dataclasses import dataclass, field

from statebook.errors import StatebookError
from statebook.history.playbook_run import RunResult, RunStatus
from statebook.kube.client.api import ApiError
from statebook.kube.resources import Object
from statebook.lifecycle.annotations import RECONCILE_AT
from statebook.lifecycle.durations import format_duration, format_time
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.following import Audience, Heartbeat, follow, record_lag
from statebook.triage.runs.scene import ADD_HISTORY, Scene

_SETTLING = 3.0
"""A status may be stale, as just after the edit that ends a stall. Then it is soon rewritten."""
_STAYS = "The request stays, and is answered when it can be."


async def annotate(feed: Feed, name: str, value: str, **preconditions: str) -> Object:
    metadata = {"uid": feed.scene.obj["metadata"]["uid"], "annotations": {name: value}}
    try:
        return await feed.api.merge(feed.ref, {"metadata": metadata | preconditions})
    except ApiError as error:
        if error.status == 403 and "is forbidden: User" in str(error):
            raise StatebookError(
                f"You may not patch {feed.scene.title}, which this command does to set {name}. "
                f"Ask for the verb `patch` on {feed.ref.resource}."
            ) from None
        if error.status == 404:
            raise StatebookError(f"{feed.scene.title} has just been deleted.") from None
        raise


async def request_run(feed: Feed) -> Scene:
    """Returns the object as the request left it."""
    return Scene(await annotate(feed, RECONCILE_AT, format_time(time.time())))


@dataclass
class _Request:
    made: Scene
    values: set[str] = field(default_factory=set)
    """Ours and the later ones. Empty while the feed is still at versions from before ours."""
    sdk_results: dict[str, RunStatus] = field(default_factory=dict)
    """Those that have appeared since, in order."""
    interrupted: set[str] = field(default_factory=set)

    def see(self, scene: Scene) -> None:
        value = scene.annotations.get(RECONCILE_AT)
        if value and (self.values or value == self.made.annotations[RECONCILE_AT]):
            self.values.add(value)
        if self.values and not scene.record:
            earlier = self.made.sdk_results
            self.sdk_results |= {k: v for k, v in scene.sdk_results.items() if k not in earlier}

    def answering_run(self, scene: Scene) -> str | None:
        if scene.record is None:
            ids = (run.spec.id for run in scene.runs if run.spec.request in self.values)
            return next((run_id for run_id in ids if run_id not in self.interrupted), None)
        runs, before = scene.record.runs, self.made.record
        earlier = (before.runs.running, before.runs.last_run) if before else ()
        # A halted state without a playbook takes the request, and the next state's run answers.
        last_is_new = runs.last_run and runs.last_run.id not in [r.id for r in earlier if r]
        if runs.last_run and last_is_new and runs.request in self.values:
            return runs.last_run.id
        going = runs.running
        ours = going and going.request in self.values and going.id not in self.interrupted
        return going.id if going and ours else None

    @property
    def sdk_result(self) -> RunStatus | None:
        """Conditions name no run. If one was going, the first result is that one's."""
        return next(iter(list(self.sdk_results.values())[int(self.made.busy) :]), None)


async def await_answer(
    feed: Feed, made: Scene, audience: Audience, patience: float
) -> tuple[str | None, RunStatus]:
    """The run's id, if it has one that can be seen, and its result.

    `patience` is how long the object may go without any run.
    """
    request, heartbeat, scene = _Request(made), Heartbeat(audience), feed.scene
    idle_since = time.monotonic()
    ended_at: float | None = None
    said = ""
    while True:
        request.see(scene)
        now = time.monotonic()
        if run_id := request.answering_run(scene):
            if made.deleting or not scene.deleting:
                status = await follow(feed, run_id, audience)
                if status.result is not RunResult.INTERRUPTED or run_id in request.interrupted:
                    return run_id, status
                audience.result(run_id, status)
                audience.note("Waiting for the next operator to repeat it.")
                request.interrupted.add(run_id)
                scene, idle_since = feed.scene, time.monotonic()
                continue
        elif result := request.sdk_result:
            ended_at = ended_at or now
            if now >= ended_at + record_lag(scene):
                return None, result
        if not ended_at:
            _check_it_can_run(scene, request)
        busy = scene.busy and not request.interrupted  # the object may still name the dead run
        if busy and not scene.blocked:
            idle_since = now
            heartbeat.see(scene.present_run)
        elif not ended_at and now > idle_since + (_SETTLING if scene.blocked else patience):
            raise StatebookError(_not_started(scene, request, patience))
        # Without a pause, every quick answer would be preceded by a needless note.
        waiting = _waiting_for(scene) if scene.busy or now > idle_since + _SETTLING else ""
        if waiting and waiting != said and request.values and not (ended_at or request.interrupted):
            audience.note(said := waiting)
        scene = await feed.advance()


def _check_it_can_run(scene: Scene, request: _Request) -> None:
    if scene.gone or (scene.deleting and not request.made.deleting):
        raise StatebookError(f"{scene.title} was deleted before a run had answered the request.")
    if request.values and RECONCILE_AT not in scene.annotations and not scene.busy:
        raise StatebookError(
            f"Someone removed {RECONCILE_AT} before a run had started, as a GitOps tool may. "
            "Have it ignore that annotation, and ask again."
        )


def _waiting_for(scene: Scene) -> str:
    if scene.present_run:
        what = "preview" if scene.record and not scene.running else "the earlier run"
        return f"Waiting for {what} {scene.present_run} to end."
    if scene.busy:
        return ""
    return f"No run has started yet. {scene.not_ready}".strip()


def _not_started(scene: Scene, request: _Request, patience: float) -> str:
    if scene.blocked:
        return f"Nothing will run for {scene.title}, because {scene.blocked}\n{_STAYS}"
    if request.sdk_results:
        return (
            f"A run of {scene.title} has ended, but its conditions do not say whether that one "
            f"answered the request. {scene.no_records or ADD_HISTORY}"
        )
    lines = [f"No run of {scene.title} was seen to start in {format_duration(patience)}."]
    lines += [f"It says: {scene.not_ready}"] if scene.not_ready else []
    causes = "its operator is running, watches this object, and has a free run slot"
    if scene.record:
        lines += [f"Check that {causes}, and that {scene.record.state} has a playbook."]
    else:
        lines += [f"Check that {causes}."]
    if not (scene.record or scene.runs or scene.condition("Running")):
        lines += ["With `manageStatus: false`, runs can be seen only through `history`."]
    return "\n".join([*lines, f"{_STAYS} To wait longer, pass --start-timeout."])
