"""The work queue. An item is only a name: whoever takes it reads what is there now.

Guarantees
- A key is handed to one worker at a time, and waits in the queue at most once.
- A key added while it is being worked on is handed out again afterwards.
- Urgent keys go first, but every fourth turn is routine work's if it has any waiting.

Assumptions
- All calls come from one event loop.
"""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)

URGENT_TURNS = 3


@dataclass(frozen=True)
class Item(Generic[Key]):
    key: Key
    urgent: bool
    waited: float


class WorkQueue(Generic[Key]):
    def __init__(self) -> None:
        self._lanes: dict[bool, OrderedDict[Key, float]] = {
            True: OrderedDict(),
            False: OrderedDict(),
        }
        self._active: set[Key] = set()
        self._again: dict[Key, bool] = {}
        self._timers: dict[Key, asyncio.TimerHandle] = {}
        self._urgent_turns = 0
        self._filled = asyncio.Event()

    def depth(self, urgent: bool) -> int:
        return len(self._lanes[urgent])

    def add(self, key: Key, urgent: bool = False) -> None:
        if key in self._active:
            self._again[key] = urgent or self._again.get(key, False)
        elif key not in self._lanes[True]:
            since = self._lanes[False].pop(key, None) if urgent else None
            self._lanes[urgent].setdefault(key, since or time.monotonic())
            self._filled.set()

    def discard(self, key: Key) -> None:
        for lane in self._lanes.values():
            lane.pop(key, None)

    async def take(self) -> Item[Key]:
        while not (self._lanes[True] or self._lanes[False]):
            self._filled.clear()
            await self._filled.wait()
        contested = bool(self._lanes[True] and self._lanes[False])
        urgent = self._urgent_turns < URGENT_TURNS if contested else bool(self._lanes[True])
        self._urgent_turns = self._urgent_turns + 1 if contested and urgent else 0
        key, since = self._lanes[urgent].popitem(last=False)
        self._active.add(key)
        return Item(key, urgent, time.monotonic() - since)

    def done(self, key: Key, again_in: float | None = None, urgent: bool = False) -> None:
        """`again_in` replaces whatever was asked for the last time."""
        self._active.remove(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        if key in self._again:
            self.add(key, self._again.pop(key))
        if again_in is not None and again_in <= 0:
            self.add(key, urgent)
        elif again_in is not None:
            loop = asyncio.get_running_loop()
            self._timers[key] = loop.call_later(again_in, self.add, key, urgent)
