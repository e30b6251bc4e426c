"""Chooses the run that a person means, and follows it to its end."""

import shlex
import time
from typing import Protocol

from statebook.config.files.mistakes import quoted
from statebook.errors import StatebookError
from statebook.history.playbook_run import FOLLOW_EVERY, PlaybookRun, RunResult, RunStatus, decode
from statebook.kube.resources import Object
from statebook.lifecycle.durations import format_duration
from statebook.triage.runs.feed import Feed
from statebook.triage.runs.scene import ADD_HISTORY, Scene

RECORD_LAG = 10.0
"""How long after a run's end its record is waited for, if the object has others."""
_FIRST_RECORD_LAG = 1.0
_SILENCE = 30.0


class Audience(Protocol):
    def note(self, text: str) -> None:
        """What the command is waiting for, or could not do."""

    def output(self, run: PlaybookRun) -> None:
        """Called with each version of a record."""

    def result(self, run_id: str | None, status: RunStatus) -> None:
        """How a run ended."""


async def until_named(feed: Feed) -> None:
    """Only its record names a run of an Operator SDK entry, and that takes a moment to appear."""
    if not feed.scene.no_records:
        await feed.until(lambda now: now.present_run or not now.busy, 2 * FOLLOW_EVERY)


def choose(scene: Scene, wanted: str | None, or_present: bool = False) -> str:
    """The newest record's id, or the one that `wanted` names.

    `or_present` also allows the run that is going, which may have no record.
    """
    present = scene.present_run if or_present else None
    ids = list(dict.fromkeys([run.spec.id for run in scene.runs] + ([present] if present else [])))
    if not ids:
        raise StatebookError(why_none(scene))
    if wanted is None:
        return present or ids[-1]
    start = scene.id_meant_by(wanted)
    found = [each for each in ids if start and each.startswith(start)]
    if len(found) == 1:
        return found[0]
    if found:
        raise StatebookError(f"{quoted(wanted)} is ambiguous; say {' or '.join(found)}")
    raise StatebookError(
        f"{scene.title} has no record of a run {quoted(wanted)}. Only the newest are kept: "
        f"choose from {', '.join(reversed(ids[-10:]))}."
    )


def why_none(scene: Scene) -> str:
    if scene.unreadable and not scene.runs:
        return f"No run of {scene.title} can be read. Ask for a new one with `statebook reconcile`."
    cause = scene.no_records or f"{ADD_HISTORY} If it has, look for the Event NotRecorded."
    return f"Found no record of a run of {scene.title}. {cause} `statebook explain` says its state."


def instead_of_record(record: Object) -> str:
    """For someone who came from `kubectl get playbookruns`, and named one of those."""
    spec, metadata = decode(record).spec, record["metadata"]
    target = shlex.quote(f"{spec.object.kind.lower()}/{spec.object.name}")
    command = f"statebook logs {target} --run {metadata['name']} -n {metadata['namespace']}"
    return f"name the object, and not the record of its run, as in: {command}"


class Heartbeat:
    """Breaks a long silence. From outside, a slow task and a dead operator look the same."""

    def __init__(self, audience: Audience) -> None:
        self._audience, self._news = audience, object()
        self._since, self._next = time.monotonic(), _SILENCE

    def see(self, news: object) -> None:
        if news != self._news:
            self._news, self._since, self._next = news, time.monotonic(), _SILENCE
        elif time.monotonic() > self._since + self._next:
            self._audience.note(
                f"No news of the run for {format_duration(self._next)}. Either its task is slow, "
                "or its operator has stopped. `statebook cancel` ends it."
            )
            self._next *= 2


async def follow(feed: Feed, run_id: str, audience: Audience) -> RunStatus:
    """Returns how it ended: from its record if there is one, and otherwise from its object."""
    scene, heartbeat = feed.scene, Heartbeat(audience)
    told: RunStatus | None = None
    over_at: float | None = None
    task = None
    while True:
        if run := scene.run(run_id):
            audience.output(run)
            if run.status.result is not RunResult.RUNNING:
                return run.status
        elif scene.running and scene.running.id == run_id and scene.running.task != task:
            task = scene.running.task
            audience.note(f"Run {run_id} is in {task}.")
        heartbeat.see((task, run and run.status.output.length))
        # The next run overwrites this, perhaps before the record has come.
        told = told or scene.result_of(run_id)
        if scene.present_run == run_id and not scene.gone:
            over_at = None
        elif over_at is None:
            over_at = time.monotonic()
        if over_at is not None and time.monotonic() >= over_at + record_lag(scene):
            return told or _lost(scene, run_id)
        scene = await feed.advance()


def record_lag(scene: Scene) -> float:
    if scene.no_records:
        return 0
    return RECORD_LAG if scene.runs and not scene.gone else _FIRST_RECORD_LAG


def _lost(scene: Scene, run_id: str) -> RunStatus:
    if scene.gone:
        raise StatebookError(f"{scene.title} was deleted, and the result of run {run_id} with it.")
    cause = "It is over, but its result is not stored, as when its operator stops."
    return RunStatus(RunResult.INTERRUPTED, message=cause)
