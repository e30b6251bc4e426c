"""The tasks in a preview's record. Equal results are one entry, however many hosts have them.

Room goes first to naming every task, with its hosts. Where hosts' results differ, a task's first
few variants come before any task's further ones. Those that find no room share one abridged entry.
"""

import hashlib
from dataclasses import dataclass, replace

from statebook.execution.events import TaskResult, TaskStatus
from statebook.history.findings import is_finding
from statebook.history.playbook_run import TaskRecord
from statebook.history.text import printable

MOST_HOSTS = 2000

_DIFF, _MESSAGE, _NAME, _ITEMS = 64_000, 1500, 120, 100
_FIRST_VARIANTS = 3
_ROOM = {"names": 192 * 1024, "first": 256 * 1024, "further": 128 * 1024, "failures": 64 * 1024}
"""In bytes. With the output, a record stays well below the 1.5 MiB that etcd takes."""
_ENTRY = 200 + MOST_HOSTS // 4
"""What an entry takes at most, apart from its text."""


@dataclass
class _Group:
    task: TaskRecord
    hosts: int = 0
    """A bit for each."""
    results: int = 0


class PreviewTasks:
    def __init__(self) -> None:
        self.count = 0
        self.hosts: dict[str, int] = {}
        """The bit of each."""
        self._states = [""]
        self._room = dict(_ROOM)
        self._groups: dict[object, dict[bytes, _Group]] = {}
        """By task and outcome, and then by a hash of the details."""
        self._diffs: dict[str, tuple[str, bytes]] = {}
        """By host, until the task's result: the start of its diff, and a hash of all of it."""

    def next_playbook(self, state: str) -> None:
        self._states.append(state)

    def add_diff(self, host: str, text: str) -> None:
        start, hashed = self._diffs.get(host, ("", b""))
        self._diffs[host] = (start + text)[: _DIFF + 1], _hash(hashed, text)

    def add(self, result: TaskResult, seconds: float) -> None:
        diff, hashed = self._diffs.pop(result.host, ("", b""))
        host = printable(result.host, 253)
        if host and len(self.hosts) < MOST_HOSTS:
            self.hosts.setdefault(host, 1 << len(self.hosts))
        if not is_finding(result):
            return
        self.count += 1
        bare = TaskRecord(
            name=printable(result.task.name, _NAME),
            host="",
            status=result.status.value,
            place=printable(result.task.place, _NAME),
            ignored=result.ignored,
            state=self._states[-1],
            unchecked=result.skipped_by_check_mode,
            really_ran=result.really_ran,
        )
        key, details = (len(self._states), bare), _hash(hashed, result.message, result.items)
        variants = self._groups.get(key, {})
        group = variants.get(details)
        if group is None:
            bare = replace(bare, host=host, seconds=round(seconds, 3))
            group = self._place(variants, details, bare, result, diff)
        if group:
            self._groups[key] = variants
            group.hosts |= self.hosts.get(host, 0)
            group.results += 1

    def kept(self) -> tuple[TaskRecord, ...]:
        return tuple(
            replace(g.task, results=g.results, host_set=f"{g.hosts:x}" if g.hosts else "")
            for variants in self._groups.values()
            for g in variants.values()
        )

    def _place(
        self,
        variants: dict[bytes, _Group],
        details: bytes,
        bare: TaskRecord,
        result: TaskResult,
        diff: str,
    ) -> _Group | None:
        """A group for a result that is like none before it."""
        fatal = result.status in (TaskStatus.FAILED, TaskStatus.UNREACHABLE) and not result.ignored
        first = "failures" if fatal else "first"
        room = first if len(variants) < _FIRST_VARIANTS else "further"
        if self._room[room] > 0:
            shown = printable(diff, _DIFF)
            whole = replace(
                bare,
                message=printable(result.message, _MESSAGE),
                diff=shown,
                items=tuple(printable(item, _NAME) for item in result.items[:_ITEMS]),
                abridged=len(shown) > _DIFF or len(result.items) > _ITEMS,
            )
            if self._take(room, whole):
                return variants.setdefault(details, _Group(whole))
        if b"" not in variants and self._take("names", bare):
            variants[b""] = _Group(replace(bare, abridged=True))
        return variants.get(b"")

    def _take(self, room: str, task: TaskRecord) -> bool:
        text = "".join((task.name, task.host, task.place, task.message, task.diff, *task.items))
        size = len(text.encode()) + _ENTRY
        fits = size <= self._room[room]
        if fits:
            self._room[room] -= size
        return fits


def _hash(*content: object) -> bytes:
    return hashlib.sha256(ascii(content).encode()).digest()
