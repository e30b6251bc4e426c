"""The work queue. An item is only a name: whoever takes it reads what is there now.

Guarantees
- A key is handed to one worker at a time, and waits in the queue at most once.
- A key added while it is being worked on is handed out again afterwards.
- Urgent keys go before routine ones, and kinds and namespaces take turns: see `turns.py`.

Assumptions
- All calls come from one event loop.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic

from statebook.control.turns import Group, Key, Turns

_ROUTINE, _URGENT, _CALLED = range(3)


@dataclass(frozen=True)
class Item(Generic[Key]):
    key: Key
    urgent: bool
    waited: float


class WorkQueue(Generic[Key]):
    def __init__(self, group_of: Callable[[Key], Group] = lambda _: Group()) -> None:
        self._group_of = group_of
        self._waiting: Turns[Key] = Turns()
        self._active: set[Key] = set()
        self._again: dict[Key, int] = {}
        """The active keys that were added meanwhile, and with what priority."""
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._filled = asyncio.Event()

    def depth(self, urgent: bool) -> int:
        return self._waiting.count(_URGENT if urgent else _ROUTINE)

    def add(self, key: Key, urgent: bool = False) -> None:
        self._add(key, _URGENT if urgent else _ROUTINE)

    def call(self, key: Key) -> None:
        """Put a key before the urgent ones, because a run slot stands empty for it."""
        self._add(key, _CALLED)

    def discard(self, key: Key) -> None:
        self._waiting.discard(key)

    async def take(self) -> Item[Key]:
        while (turn := self._waiting.take()) is None:
            self._filled.clear()
            await self._filled.wait()
        self._active.add(turn.key)
        return Item(turn.key, turn.priority == _URGENT, time.monotonic() - turn.since)

    def done(self, key: Key, again_in: float | None = None, urgent: bool = False) -> None:
        """`again_in` replaces whatever was asked for the last time."""
        self._active.remove(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key in self._again:
            self._add(key, self._again.pop(key))
        if again_in is not None and again_in <= 0:
            self.add(key, urgent)
        elif again_in is not None:
            loop = asyncio.get_running_loop()
            self._timers[key] = loop.call_later(again_in, self.add, key, urgent)

    def _add(self, key: Key, priority: int) -> None:
        if key in self._active:
            self._again[key] = max(priority, self._again.get(key, _ROUTINE))
        else:
            self._waiting.add(key, self._group_of(key), priority)
            self._filled.set()
