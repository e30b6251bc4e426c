"""Decides when a playbook may run. A step that runs none needs no slot.

A step that is refused one ends, and its object is called back when a slot is kept for it. So an
object that waits holds no worker and no stale copy of itself, and can be orphaned meanwhile.

Guarantees
- At most `Capacity.total` runs exist at once.
- A run on hosts counts for as many as its forks and connections weigh. It is given fewer forks
  where they do not fit, so it never waits for more than one slot.
- No run starts while `Capacity.busy` others use the CPU. Those that only wait do not count.
- Slots are given in the order of `turns.py`: edits, then changed dependencies, then routine work.
- Below `total`, no kind or namespace keeps the others out for much longer than `patience`. The last
  slot is kept for a newcomer, and one busy run too many is started for an object that is overdue.

Caveats
- No run is ever ended to make room: it may be a migration that must not stop half way. So where
  `total` is no more than `busy`, hanging runs can fill every slot until their timeout. The first to
  come free then goes to whoever has the fewest long runs.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from statebook.control import metrics
from statebook.control.activity import Sample, sample
from statebook.control.host_turns import HostTurns
from statebook.control.turns import Group, Turns, Waiting
from statebook.kube.resources import Ref
from statebook.lifecycle.tracker import Reason

_ROUTINE, _DEPENDENCY, _URGENT = range(3)
_SAMPLE_EVERY = 0.5
FORKS_PER_SLOT = 4
CONNECTIONS_PER_SLOT = 64
"""So many of Ansible's workers, or of ssh's master connections, take the memory of one run."""


@dataclass(frozen=True)
class Capacity:
    busy: int
    """Runs that use the CPU."""
    total: int
    """Those and the ones that only wait, which still take memory."""


@dataclass
class Step:
    """What the slots know of a step under way."""

    urgent: bool
    since: float
    """When its object began to wait."""
    on_start: Callable[[], None]
    started: bool = False
    refused: bool = False
    awaits_host: bool = False


@dataclass
class _Slot:
    holder: Waiting[Ref]
    given_at: float = field(default_factory=time.monotonic)
    pid: int | None = None
    """Set while its playbook runs."""
    sample: Sample = field(default_factory=Sample)
    busy: bool = True
    weight: int = 1


def group_of(ref: Ref) -> Group:
    return Group(ref.resource, ref.namespace)


class Slots:
    def __init__(self, capacity: Capacity, call: Callable[[Ref], None], patience: float) -> None:
        self._capacity, self._call, self._patience = capacity, call, patience
        self._waiting: Turns[Ref] = Turns()
        self._slots: dict[Ref, _Slot] = {}
        self._steps: dict[Ref, Step] = {}
        self._hosts = HostTurns(call)
        metrics.RUN_SLOTS.set(capacity.total)

    def depth(self, urgent: bool) -> int:
        routine = self._waiting.count(_ROUTINE)
        return len(self._waiting) - routine if urgent else routine

    @contextmanager
    def during(self, ref: Ref, step: Step) -> Iterator[None]:
        """Around each step. Unless it is refused a slot, it gives up its slot or its place."""
        if slot := self._slots.get(ref):  # called back
            step.urgent |= slot.holder.priority == _URGENT
            step.since = slot.holder.since
        self._steps[ref] = step
        try:
            yield
        finally:
            del self._steps[ref]
            if not (step.refused or step.awaits_host):
                self._hosts.leave(ref)
            if not step.refused:
                self._waiting.discard(ref)
                self._slots.pop(ref, None)
                self._fill()

    def await_hosts(self, ref: Ref, endpoints: Iterable[str]) -> str | None:
        """Comes before `claim`. If it says what the object waits for, the step should end."""
        waiting = self._hosts.ask(ref, endpoints)
        self._steps[ref].awaits_host = waiting is not None
        return waiting

    def widen(self, ref: Ref, hosts: int, forks: int) -> int:
        """Takes more slots for a run on hosts, and returns how many forks it may have."""
        slot, connections = self._slots[ref], hosts // CONNECTIONS_PER_SLOT
        wanted = (max(min(hosts, forks), 1) - 1) // FORKS_PER_SLOT
        # The last slot is a newcomer's. Connections cannot be had in part, and may overdraw.
        granted = min(wanted, max(self._free + slot.weight - 2 - connections, 0))
        slot.weight = 1 + connections + granted
        return min(forks, (1 + granted) * FORKS_PER_SLOT)

    def claim(self, ref: Ref, reason: Reason) -> bool:
        """Whether the object's step may run a playbook. If not, the step should end."""
        step = self._steps[ref]
        if ref not in self._slots:
            priority = _URGENT if step.urgent else _ROUTINE
            if reason is Reason.DEPENDENCY_CHANGED:
                priority = _DEPENDENCY
            self._waiting.add(ref, group_of(ref), priority, step.since)
            self._fill(present=ref)
        step.refused = ref not in self._slots
        if not (step.refused or step.started):
            step.started = True
            step.on_start()
        return not step.refused

    def set_process(self, ref: Ref, pid: int | None) -> None:
        """The process at the top of the object's run, and None when that has ended."""
        if slot := self._slots.get(ref):
            # Writing the outcome takes no CPU, and lasts as long as a webhook on its status fails.
            slot.pid, slot.sample, slot.busy = pid, Sample(), pid is not None

    def clear(self) -> None:
        """No step may be left."""
        self._waiting, self._slots = Turns(), {}
        self._hosts = HostTurns(self._call)

    async def supervise(self) -> None:
        """Until cancelled, pass on the share of runs that wait, and make room for the overdue."""
        while True:
            await asyncio.sleep(_SAMPLE_EVERY / 2)
            if self._waiting or len(self._slots) >= self._capacity.busy:
                await self._sample()
                self._fill()
                self._make_room()

    async def _sample(self) -> None:
        before = time.monotonic() - _SAMPLE_EVERY
        due = {s.pid: s for s in self._slots.values() if s.pid and s.sample.at < before}
        for pid, now in (await asyncio.to_thread(sample, due) if due else {}).items():
            if (slot := due[pid]).pid == pid:  # else it has ended meanwhile
                slot.busy, slot.sample = now.busy_since(slot.sample), now

    def _fill(self, present: Ref | None = None) -> None:
        while self._waiting and self._free > 0 and self._busy < self._capacity.busy:
            turn = self._waiting.take() if self._free > 1 else self._take_for_the_last_slot()
            if turn is None:
                return
            self._give(turn, call=turn.key != present)

    def _take_for_the_last_slot(self) -> Waiting[Ref] | None:
        groups = {each.group for each in self._waiting.heads()}
        # It is held back only where that leaves no CPU idle.
        if self._capacity.total > self._capacity.busy:
            groups -= {slot.holder.group for slot in self._slots.values()}
        crowd = _Crowd(slot for slot in self._slots.values() if self._is_long(slot))
        fewest = min(map(crowd.around, groups), default=0)
        return self._waiting.take(lambda group: group in groups and crowd.around(group) == fewest)

    def _make_room(self) -> None:
        """For one object that has waited too long, if the slots are then shared more evenly."""
        now, crowd = time.monotonic(), _Crowd(self._slots.values())
        overdue = [each for each in self._waiting.heads() if now - each.since > self._patience]
        long = [slot for slot in self._slots.values() if slot.pid and self._is_long(slot)]
        if not (overdue and long) or self._free <= 0 or self._busy > self._capacity.busy:
            return
        turn = min(overdue, key=lambda each: (crowd.around(each.group), -each.priority, each.since))
        slot = max(long, key=lambda each: (crowd.around(each.holder.group), each.given_at))
        others = _Crowd(each for each in self._slots.values() if each is not slot)
        if others.around(slot.holder.group) > others.around(turn.group):
            self._waiting.discard(turn.key)
            self._give(turn, call=True)

    def _give(self, turn: Waiting[Ref], call: bool) -> None:
        self._slots[turn.key] = _Slot(turn)
        if call:
            self._call(turn.key)

    def _is_long(self, slot: _Slot) -> bool:
        return time.monotonic() - slot.given_at > self._patience

    @property
    def _free(self) -> int:
        return self._capacity.total - sum(slot.weight for slot in self._slots.values())

    @property
    def _busy(self) -> int:
        return sum(slot.busy for slot in self._slots.values())


class _Crowd:
    """Counts slots by kind and by namespace."""

    def __init__(self, slots: Iterable[_Slot]) -> None:
        groups = [slot.holder.group for slot in slots]
        self._kinds = Counter(group.kind for group in groups)
        self._namespaces = Counter(group.namespace for group in groups)

    def around(self, group: Group) -> int:
        return self._kinds[group.kind] + self._namespaces[group.namespace]
