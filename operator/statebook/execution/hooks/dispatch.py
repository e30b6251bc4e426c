"""Accounts for every task that Ansible hands to a worker.

Ansible swallows the error when it cannot fork a worker, goes on without the task, and exits with 0.
It also waits for ever on a killed worker, under the free strategy or once it has reused the slot.
"""

from collections.abc import Callable
from typing import Any

from ansible.plugins.strategy import StrategyBase

from statebook.execution.hooks import around

_KILLED = "a worker process was killed"

usual_path = "cold"
"""How this process runs tasks. The warm executor makes it "forked"."""
path = usual_path
"""Of the task that is being dispatched. A worker that stays in place says so here."""


class Dispatches:
    def __init__(self, on_lost: Callable[[str, Any], None]) -> None:
        """`on_lost` gets what happened, and the task that will have no result."""
        self._on_lost = on_lost
        self._pending: dict[tuple[str, str], Any] = {}
        self._paths: dict[tuple[str, str], str] = {}
        around(StrategyBase, "_queue_task")(self._queue_task)
        around(StrategyBase, "_process_pending_results")(self._process_results)

    def ended(self, host: str, task: Any) -> str:
        """Returns the path that the task took."""
        self._pending.pop((host, task._uuid), None)
        return self._paths.pop((host, task._uuid), usual_path)

    def check_none_is_pending(self, how: str = "Ansible reported no result") -> None:
        if self._pending:
            self._on_lost(how, next(iter(self._pending.values())))

    def _queue_task(
        self, normal: Any, strategy: Any, host: Any, task: Any, *args: Any, **kwargs: Any
    ) -> None:
        global path
        path = usual_path
        self._pending[host.get_name(), task._uuid] = task
        queued = strategy._pending_results
        # A worker whose slot is reused is closed, and no longer tells its exit status.
        earlier = [getattr(worker, "_popen", None) for worker in strategy._workers]
        normal(strategy, host, task, *args, **kwargs)
        self._paths[host.get_name(), task._uuid] = path
        if strategy._pending_results == queued:
            self._on_lost("could not start a worker (out of processes, memory or files?)", task)
        if any(process and process.returncode for process in earlier):
            self.check_none_is_pending(_KILLED)

    def _process_results(self, normal: Any, strategy: Any, *args: Any, **kwargs: Any) -> Any:
        results = normal(strategy, *args, **kwargs)
        if not results and strategy._tqm.has_dead_workers():
            self.check_none_is_pending(_KILLED)
        return results
