"""How far a run has come. Every run has this, with or without `history`."""

from collections import Counter, defaultdict

from statebook.execution.events import Event, Recap, Task, TaskResult, TaskStarted, TaskStatus
from statebook.history.text import printable
from statebook.lifecycle.counts import Counts

_NAMED = 3
_RECAP = {
    TaskStatus.OK: ("ok",),
    TaskStatus.CHANGED: ("ok", "changed"),
    TaskStatus.FAILED: ("failures",),
    TaskStatus.SKIPPED: ("skipped",),
    TaskStatus.UNREACHABLE: ("unreachable",),
}


class Progress:
    """Counts results as they come, because a run that is cut short has no recap."""

    def __init__(self) -> None:
        self._running: dict[str, Task] = {}
        self._latest: Task | None = None
        self._hosts: dict[str, Counter[str]] = defaultdict(Counter)
        self._earlier: dict[str, Counter[str]] = {}
        """The counts of a preview's playbooks before the present one."""
        self.first_changes: list[Task] = []

    def next_playbook(self) -> None:
        self._earlier = {host: counts.copy() for host, counts in self._hosts.items()}

    def see(self, event: Event) -> None:
        match event:
            case TaskStarted(task, host):
                self._running[host] = self._latest = task
            case TaskResult(task, host, status):
                self._running.pop(host, None)
                self._hosts[host].update(("ok", "ignored") if event.ignored else _RECAP[status])
                named = self.first_changes
                if status is TaskStatus.CHANGED and len(named) < _NAMED and task not in named:
                    named.append(task)
            case Recap(hosts):
                for host, counts in hosts.items():
                    self._hosts[host] = Counter(counts) + self._earlier.get(host, Counter())

    @property
    def task(self) -> str:
        """The one that a host has been in for longest, or between tasks the latest."""
        task = next(iter(self._running.values()), self._latest)
        return describe(task) if task else ""

    @property
    def hosts(self) -> dict[str, Counts]:
        return {host: Counts.of_recap(counts) for host, counts in self._hosts.items()}

    @property
    def counts(self) -> Counts:
        return Counts.of_recap(sum(self._hosts.values(), Counter()))


def describe(task: Task) -> str:
    return str(Task(printable(task.name, 200), printable(task.place, 200)))
