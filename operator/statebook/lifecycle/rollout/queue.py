"""Gives the objects of one kind their turns at a new revision. It holds one `Place` for each.

Guarantees
- No turn is given before `open`, nor while `haltAfter` objects are failing, nor while `atOnce`
  objects have one. Only `first` objects get one while any of those is unfinished.
- A turn that has not been used is taken back if its object asks again after such a change.
- Otherwise no turn stands free while an object waits. Each call returns those who were given one.
- Within `first`, and within the rest, those that an earlier revision left failing go first.

Caveats
- An object that runs without asking, such as an edited one, has a turn even if none was free.
"""

from collections import Counter, OrderedDict
from collections.abc import Hashable, Iterator
from typing import Generic, TypeVar

from statebook.lifecycle.rollout.values import Place, RolloutRules, Standing

Key = TypeVar("Key", bound=Hashable)

_FINISHED = (Standing.DONE, Standing.EXEMPT)
_IN_ORDER = [
    Place(Standing.WAITING, first, harmed) for first in (True, False) for harmed in (True, False)
]


class RolloutQueue(Generic[Key]):
    def __init__(self, rules: RolloutRules) -> None:
        self._rules, self._is_open = rules, False
        self._places: dict[Key, Place] = {}
        self._counts = Counter[Place]()
        self._lines = {place: OrderedDict[Key, None]() for place in _IN_ORDER}

    def open(self) -> list[Key]:
        """Once every object has been put in its place."""
        self._is_open = True
        return self._admit()

    def put(self, key: Key, place: Place | None) -> list[Key]:
        """None takes it out. WAITING asks for a turn, and becomes ADMITTED now or later."""
        asks = place is not None and place.standing is Standing.WAITING
        if place and asks and self.standing(key) is Standing.ADMITTED and self._lets_in(place):
            place = place._replace(standing=Standing.ADMITTED)
        return self._admit() if self._move(key, place) else []

    def place(self, key: Key) -> Place | None:
        return self._places.get(key)

    def standing(self, key: Key) -> Standing | None:
        return place.standing if (place := self._places.get(key)) else None

    def count(self, *standings: Standing) -> int:
        return sum(n for place, n in self._counts.items() if place.standing in standings)

    def those(self, standing: Standing) -> Iterator[Key]:
        return (key for key, place in self._places.items() if place.standing is standing)

    @property
    def halted(self) -> bool:
        return self.count(Standing.FAILING) >= self._rules.halt_after

    def _admit(self) -> list[Key]:
        admitted: list[Key] = []
        free = self._rules.turns(len(self._places))
        free -= self.count(Standing.ADMITTED, Standing.UNDER_WAY)
        for place, line in self._lines.items():
            while line and len(admitted) < free and self._lets_in(place):
                admitted.append(key := next(iter(line)))
                self._move(key, place._replace(standing=Standing.ADMITTED))
        return admitted

    def _lets_in(self, place: Place) -> bool:
        if not self._is_open or self.halted:
            return False
        return place.first or not any(map(holds_back_the_rest, +self._counts))

    def _move(self, key: Key, place: Place | None) -> bool:
        if (old := self._places.get(key)) == place:
            return False  # so asking again does not send it to the end of the line
        if old:
            self._counts[self._places.pop(key)] -= 1
        if old in self._lines:
            del self._lines[old][key]
        if place:
            self._places[key] = place
            self._counts[place] += 1
        if place in self._lines:
            self._lines[place][key] = None
        return True


def holds_back_the_rest(place: Place) -> bool:
    return place.first and place.standing not in _FINISHED
