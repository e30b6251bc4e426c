"""Lets the event loop serve others during long work, such as a run's flood of output."""

import asyncio
import time

_SLICE = 0.005


class Pacer:
    """An `await` that finds its data ready does not yield, so a busy reader never would."""

    def __init__(self) -> None:
        self._since = time.monotonic()

    async def pause(self) -> None:
        if time.monotonic() - self._since > _SLICE:
            await asyncio.sleep(0)
            self._since = time.monotonic()
