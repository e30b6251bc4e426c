"""Lets one object at a time run on a machine.

An object joins the line of every machine that it needs in one move, and runs when it is first in
all of them.

Guarantees
- No deadlock: all lines are in the order of joining, so the oldest object is first in all of its.
- No starvation: nobody overtakes on a shared machine, and a next run joins at the back.

Assumptions
- An object that is running does not ask for other machines.
- An object that is told of its turn soon runs or leaves.
"""

from collections.abc import Hashable, Iterable
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


class HostQueue(Generic[Key]):
    def __init__(self) -> None:
        self._wanted: dict[Key, frozenset[str]] = {}
        self._lines: dict[str, dict[Key, None]] = {}

    def join(self, key: Key, endpoints: Iterable[str]) -> list[Key]:
        """Asking for the same again keeps the place. Returns others whose turn has now come."""
        wanted = frozenset(endpoints)
        if self._wanted.get(key) == wanted:
            return []
        called = self.leave(key)
        self._wanted[key] = wanted
        for endpoint in wanted:
            self._lines.setdefault(endpoint, {})[key] = None
        return called

    def leave(self, key: Key) -> list[Key]:
        """Returns those whose turn has now come."""
        moved_up: dict[Key, None] = {}
        for endpoint in sorted(self._wanted.pop(key, ())):
            line = self._lines[endpoint]
            was_first = next(iter(line)) == key
            del line[key]
            if not line:
                del self._lines[endpoint]
            elif was_first:
                moved_up[next(iter(line))] = None
        return [each for each in moved_up if self.ahead_of(each) is None]

    def ahead_of(self, key: Key) -> tuple[str, Key] | None:
        """A machine that it waits for, and who is first there. None when it is its turn."""
        firsts = ((each, next(iter(self._lines[each]))) for each in sorted(self._wanted[key]))
        return next(((endpoint, first) for endpoint, first in firsts if first != key), None)
