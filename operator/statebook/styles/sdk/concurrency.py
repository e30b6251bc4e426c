"""Limits the runs of one kind, without holding a slot that another kind could use."""

from collections.abc import Callable

from statebook.control.slots import group_of
from statebook.control.turns import Turns
from statebook.kube.resources import Ref


class ConcurrencyLimit:
    def __init__(self, limit: int | None, wake: Callable[[Ref, bool], None]) -> None:
        self._limit, self._wake = limit, wake
        self._inside: set[Ref] = set()
        """Running, waiting for a slot, or woken with a place kept for it."""
        self._waiting: dict[bool, Turns[Ref]] = {True: Turns(), False: Turns()}
        self._urgent_next = True

    def enter(self, ref: Ref, urgent: bool) -> bool:
        """An object that is turned away is woken when there is room for it."""
        if self._limit is None or ref in self._inside or len(self._inside) < self._limit:
            self._inside.add(ref)
            return True
        self._waiting[not urgent].discard(ref)
        self._waiting[urgent].add(ref, group_of(ref), urgent)
        return False

    def leave(self, ref: Ref) -> None:
        """Also for an object that was waiting, or was woken and has nothing to run after all."""
        for lane in self._waiting.values():
            lane.discard(ref)
        if ref not in self._inside:
            return
        self._inside.remove(ref)
        for urgent in (self._urgent_next, not self._urgent_next):
            if following := self._waiting[urgent].take():
                self._inside.add(following.key)
                self._urgent_next = not urgent  # in turns, so that routine work is not starved
                self._wake(following.key, urgent)
                return
