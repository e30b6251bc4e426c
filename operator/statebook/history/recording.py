"""Makes a PlaybookRun of a run's events. However much a run prints or changes, both the record and
the memory that it takes are bounded. Sizes are in bytes, before compression.

It masks nothing: events arrive masked, and without what `no_log` hides. So it may cut anywhere.
"""

import time
from collections import deque
from itertools import count

from statebook.execution.events import (
    CutShort,
    Diff,
    Event,
    Output,
    Task,
    TaskResult,
    TaskStarted,
    TaskStatus,
)
from statebook.history.playbook_run import (
    PlaybookRun,
    RunResult,
    RunSpec,
    RunStatus,
    TaskRecord,
    TaskTime,
    Transcript,
)
from statebook.history.preview_tasks import PreviewTasks
from statebook.history.progress import Progress
from statebook.history.text import printable

HEAD, TAIL = 64 * 1024, 192 * 1024
MOST_TASKS = 100
"""Of those that changed something. As many failures are kept beside them."""
MOST_TIMINGS = 500
MOST_HOSTS = 200

_LINE, _DIFF, _MESSAGE, _NAME = 8000, 8000, 1500, 120
"""The longest of each, in characters."""
_ROOM = 64 * 1024
"""For the changed tasks, for the failed tasks, and for the diffs of both."""
_NO_ROOM = "(left out, to keep this record small)"


class Recording:
    def __init__(self, spec: RunSpec, progress: Progress) -> None:
        self._spec, self._progress = spec, progress
        self._output, self._timings = _Output(), _Timings()
        self._tasks = PreviewTasks() if spec.preview else _Tasks()

    def next_playbook(self, state: str) -> None:
        assert isinstance(self._tasks, PreviewTasks)
        self._tasks.next_playbook(state)

    def see(self, event: Event) -> None:
        match event:
            case Output(line):
                self._output.add(line)
            case TaskStarted(_, host):
                self._timings.start(host)
            case Diff(_, host, text):
                self._tasks.add_diff(host, text)
            case CutShort():
                self._tasks.add(event.as_result, 0.0)
            case TaskResult(task, host):
                self._tasks.add(event, self._timings.end(task, host))

    def record(self, result: RunResult, seconds: float, message: str = "") -> PlaybookRun:
        """The run as it stands."""
        hosts, tasks = self._progress.hosts, self._tasks.kept()
        worst_first = sorted(hosts, key=lambda h: not (hosts[h].failed or hosts[h].unreachable))
        # Handlers and `always` run after a failure, so the last task need not be the failed one.
        to_the_end = result in (RunResult.SUCCEEDED, RunResult.FAILED)
        unfinished = not to_the_end or self._progress.task in message
        status = RunStatus(
            result=result,
            seconds=round(seconds, 3),
            finished_at=None if result is RunResult.RUNNING else self._spec.started_at + seconds,
            message=printable(message, _MESSAGE),
            task=self._progress.task if unfinished else "",
            counts=self._progress.counts,
            hosts={printable(host, 253): hosts[host] for host in worst_first[:MOST_HOSTS]},
            omitted_hosts=max(len(hosts) - MOST_HOSTS, 0),
            tasks=tasks,
            omitted_tasks=self._tasks.count - sum(task.results for task in tasks),
            timings=self._timings.slowest(),
            output=self._output.transcript(),
            host_names=tuple(self._tasks.hosts) if isinstance(self._tasks, PreviewTasks) else (),
        )
        return PlaybookRun(self._spec, status)


def _size(text: str) -> int:
    return len(text.encode()) + 4  # an empty line takes room too


class _Output:
    def __init__(self) -> None:
        self._head: list[str] = []
        self._head_room = HEAD
        self._tail: deque[str] = deque()
        """Not yet made printable: most of a flood never has to be."""
        self._tail_size = self._lines = 0

    def add(self, line: str) -> None:
        self._lines += 1
        if self._head_room > 0:
            line = printable(line, _LINE)
            self._head_room -= _size(line)
            if self._head_room >= 0:
                self._head.append(line)
                return
        self._tail.append(line := line[: _LINE + 1])
        self._tail_size += len(line) + 4
        while self._tail_size > TAIL:
            self._tail_size -= len(self._tail.popleft()) + 4

    def transcript(self) -> Transcript:
        tail, room = [], TAIL
        for line in (printable(each, _LINE) for each in reversed(self._tail)):
            if (room := room - _size(line)) < 0:
                break
            tail.append(line)
        omitted = self._lines - len(self._head) - len(tail)
        return Transcript(tuple(self._head), omitted, tuple(reversed(tail)))


class _Tasks:
    """Failures have room of their own, since the one that matters comes after all the changes."""

    def __init__(self) -> None:
        self.count = 0
        self._order = count()
        self._kept: dict[bool, list[tuple[int, TaskRecord]]] = {False: [], True: []}
        self._room = dict.fromkeys(self._kept, _ROOM)
        self._diff_room = _ROOM
        self._diffs: dict[str, str] = {}
        """By host, until the task's result."""

    def add_diff(self, host: str, text: str) -> None:
        self._diffs[host] = (self._diffs.get(host, "") + text)[: _DIFF + 1]

    def add(self, result: TaskResult, seconds: float) -> None:
        diff = self._diffs.pop(result.host, "")
        if result.status in (TaskStatus.OK, TaskStatus.SKIPPED):
            return
        self.count += 1
        fatal = result.status is not TaskStatus.CHANGED and not result.ignored
        if len(self._kept[fatal]) >= MOST_TASKS or self._room[fatal] <= 0:
            return
        diff = printable(diff, _DIFF) if self._diff_room > 0 else diff and _NO_ROOM
        task = TaskRecord(
            name=printable(result.task.name, _NAME),
            host=printable(result.host, 253),
            status=result.status.value,
            place=printable(result.task.place, _NAME),
            seconds=round(seconds, 3),
            message=printable(result.message, _MESSAGE),
            ignored=result.ignored,
            diff=diff,
        )
        self._diff_room -= _size(diff)
        self._room[fatal] -= _size(task.name + task.host + task.place + task.message)
        self._kept[fatal].append((next(self._order), task))

    def kept(self) -> tuple[TaskRecord, ...]:
        return tuple(task for _, task in sorted(self._kept[False] + self._kept[True]))


class _Timings:
    def __init__(self) -> None:
        self._started: dict[str, float] = {}
        self._tasks: dict[Task, tuple[float, float]] = {}
        """The seconds so far, and when it last ended on any host."""

    def start(self, host: str) -> None:
        self._started[host] = time.monotonic()

    def end(self, task: Task, host: str) -> float:
        """Returns the time on this host. In the total, time that hosts share counts once."""
        now = time.monotonic()
        started = self._started.pop(host, now)
        total, counted_until = self._tasks.get(task, (0.0, 0.0))
        self._tasks[task] = total + now - max(started, counted_until), now
        if len(self._tasks) > 2 * MOST_TIMINGS:
            self._tasks = dict(self._slowest())
        return now - started

    def slowest(self) -> tuple[TaskTime, ...]:
        return tuple(
            TaskTime(printable(task.name, _NAME), printable(task.place, _NAME), round(total, 3))
            for task, (total, _) in self._slowest()
        )

    def _slowest(self) -> list[tuple[Task, tuple[float, float]]]:
        return sorted(self._tasks.items(), key=lambda item: item[1], reverse=True)[:MOST_TIMINGS]
