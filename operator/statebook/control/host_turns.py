"""Gives objects their turns on the machines that they share, across all kinds of one operator.

The turn comes before the run slot, and is kept while the object waits for one. Nobody who has a
slot waits for a turn, so the two cannot block each other.
"""

from collections.abc import Callable, Iterable

from statebook.control import metrics
from statebook.kube.resources import Ref
from statebook.lifecycle.hosts.queue import HostQueue


class HostTurns:
    def __init__(self, wake: Callable[[Ref], None]) -> None:
        self._wake = wake
        self._queue: HostQueue[Ref] = HostQueue()
        self._waiting: set[Ref] = set()
        metrics.WAITING_FOR_HOSTS.set(0)

    def ask(self, ref: Ref, endpoints: Iterable[str]) -> str | None:
        """None if the object may run. Otherwise what it waits for, and it will be woken."""
        self._call(self._queue.join(ref, endpoints))
        ahead = self._queue.ahead_of(ref)
        self._count(ref, waits=ahead is not None)
        if ahead is None:
            return None
        endpoint, other = ahead
        # Who else uses a machine is not for another namespace to know.
        near = other.namespace == ref.namespace
        who = f"{other.resource.plural}/{other.name}" if near else "another object"
        return f"Waiting for the host {endpoint}, where it is the turn of {who}."

    def leave(self, ref: Ref) -> None:
        self._count(ref, waits=False)
        self._call(self._queue.leave(ref))

    def _call(self, refs: Iterable[Ref]) -> None:
        for ref in refs:
            self._wake(ref)

    def _count(self, ref: Ref, waits: bool) -> None:
        (self._waiting.add if waits else self._waiting.discard)(ref)
        metrics.WAITING_FOR_HOSTS.set(len(self._waiting))
