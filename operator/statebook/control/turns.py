"""Whose turn it is. Both the work queue and the run slots keep their waiting keys here.

Guarantees
- A key waits once, at the highest priority that it was added with.
- A higher priority goes first, but leaves every fourth turn to the lower ones, so none starves.
- Within a priority kinds take turns, and within a kind its namespaces. A crowd in one of them
  therefore costs each of the others one turn, however large it is.
- Within a namespace, keys go in the order in which they came.
"""

import time
from collections import Counter, OrderedDict, defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, replace
from typing import Generic, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)

TURNS_IN_A_ROW = 3
"""How many a priority gets while a lower one waits."""


class Group(NamedTuple):
    """The keys that share one turn."""

    kind: Hashable = None
    namespace: Hashable = None


@dataclass(frozen=True)
class Waiting(Generic[Key]):
    key: Key
    group: Group
    priority: int
    since: float


class Rotation(Generic[Key]):
    """A round robin over kinds, and within each kind over namespaces."""

    def __init__(self) -> None:
        self._kinds: OrderedDict[Hashable, OrderedDict[Hashable, OrderedDict[Key, None]]]
        self._kinds = OrderedDict()

    def __iter__(self) -> Iterator[Key]:
        """The first key of each group, beginning with the one whose turn it is."""
        for namespaces in self._kinds.values():
            for keys in namespaces.values():
                yield next(iter(keys))

    def add(self, key: Key, group: Group) -> None:
        namespaces = self._kinds.setdefault(group.kind, OrderedDict())
        namespaces.setdefault(group.namespace, OrderedDict())[key] = None

    def end_turn(self, group: Group) -> None:
        self._kinds.move_to_end(group.kind)
        self._kinds[group.kind].move_to_end(group.namespace)

    def remove(self, key: Key, group: Group) -> None:
        namespaces = self._kinds[group.kind]
        del namespaces[group.namespace][key]
        if not namespaces[group.namespace]:
            del namespaces[group.namespace]
        if not namespaces:
            del self._kinds[group.kind]


class Turns(Generic[Key]):
    def __init__(self) -> None:
        self._waiting: dict[Key, Waiting[Key]] = {}
        self._rotations: defaultdict[int, Rotation[Key]] = defaultdict(Rotation)
        self._counts: Counter[int] = Counter()
        self._in_a_row: Counter[int] = Counter()

    def __len__(self) -> int:
        return len(self._waiting)

    def count(self, priority: int) -> int:
        return self._counts[priority]

    def heads(self) -> Iterator[Waiting[Key]]:
        """The first of each group at each priority, which are all that could be next."""
        for rotation in self._rotations.values():
            yield from (self._waiting[key] for key in rotation)

    def add(self, key: Key, group: Group, priority: int, since: float | None = None) -> None:
        new = Waiting(key, group, priority, since or time.monotonic())
        if old := self._waiting.get(key):
            if old.priority >= priority:
                return
            self.discard(key)
            new = replace(new, since=old.since)
        self._waiting[key] = new
        self._rotations[priority].add(key, group)
        self._counts[priority] += 1

    def discard(self, key: Key) -> Waiting[Key] | None:
        if found := self._waiting.pop(key, None):
            self._rotations[found.priority].remove(key, found.group)
            self._counts[found.priority] -= 1
        return found

    def take(self, allowed: Callable[[Group], bool] = lambda _: True) -> Waiting[Key] | None:
        """Groups that are not allowed this turn keep their place."""
        candidates = []
        for _, rotation in sorted(self._rotations.items(), reverse=True):
            heads = (self._waiting[key] for key in rotation)
            if first := next((each for each in heads if allowed(each.group)), None):
                candidates.append(first)
        if not candidates:
            return None
        chosen = self._choose(candidates)
        self._rotations[chosen.priority].end_turn(chosen.group)
        return self.discard(chosen.key)

    def _choose(self, candidates: list[Waiting[Key]]) -> Waiting[Key]:
        """From one of each priority, the highest first."""
        *higher, lowest = candidates
        chosen = next((w for w in higher if self._in_a_row[w.priority] < TURNS_IN_A_ROW), lowest)
        # A streak lasts only while it keeps lower keys waiting, and ends when one gets its turn.
        self._in_a_row = Counter({p: n for p, n in self._in_a_row.items() if p <= chosen.priority})
        self._in_a_row[chosen.priority] += 1
        if chosen is lowest:
            self._in_a_row.clear()
        return chosen
