"""Lets the strategy sleep until there is something to do."""

import threading
import time
from collections import deque
from functools import wraps
from multiprocessing.connection import wait
from types import SimpleNamespace
from typing import Any

from ansible import constants
from ansible.plugins import strategy

from statebook.execution.warm.internals.speedups import speedup


@speedup(
    "waking on results",
    needs={
        "ansible.constants:DEFAULT_INTERNAL_POLL_INTERVAL": "",
        "ansible.plugins.strategy:StrategyBase.__init__": "tqm",
        "ansible.plugins.strategy:time.sleep": "",
    },
)
def wake_on_results() -> None:
    """The strategy polls for a result every millisecond, and for a free worker ten times as often.

    Both loops stay as they are, but each sleep now lasts until there is something to find.
    """
    arrived = threading.Event()
    workers: list[Any] = []
    initialize = strategy.StrategyBase.__init__

    class Results(deque[object]):
        def append(self, result: object) -> None:
            super().append(result)
            arrived.set()

    @wraps(initialize)
    def initializing(self: Any, tqm: Any) -> None:
        nonlocal workers
        initialize(self, tqm)
        self._results, workers = Results(self._results), self._workers

    def sleep(seconds: float) -> None:
        if seconds == constants.DEFAULT_INTERNAL_POLL_INTERVAL:
            arrived.wait(0.1)
            arrived.clear()
        else:
            wait([worker.sentinel for worker in workers if worker], 0.01)
            time.sleep(seconds)

    strategy.time = SimpleNamespace(**{**vars(strategy.time), "sleep": sleep})
    strategy.StrategyBase.__init__ = initializing
