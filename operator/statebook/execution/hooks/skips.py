"""Tells a task that check mode skipped from one whose `when` was false.

A callback cannot: under `no_log` its copy of the result has no reason, and from ansible-core 2.21
it does not say which items of a loop were skipped.
"""

from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager

from statebook.execution.hooks import around
from statebook.execution.hooks.results import cannot_be_simulated, items_of, part

_STATUSES = {"v2_runner_on_ok": "ok", "v2_runner_on_skipped": "skipped"}


class Skips:
    def __init__(self) -> None:
        self.unchecked = False
        """Of the result that callbacks are being given."""
        around(TaskQueueManager, "send_callback")(self._send_callback)

    def _send_callback(self, normal: Any, manager: Any, method: str, *a: Any, **k: Any) -> Any:
        if method not in _STATUSES or not (task := part(a[0], "task")).check_mode:
            return normal(manager, method, *a, **k)
        items = items_of(task, _whole(a[0]))
        self.unchecked = any(cannot_be_simulated(item, _STATUSES[method]) for item in items)
        try:
            return normal(manager, method, *a, **k)
        finally:
            self.unchecked = False


def _whole(result: Any) -> Any:
    if unified := getattr(result, "utr", None):  # from 2.21
        return unified.as_result_dict()
    return result._return_data if hasattr(result, "_return_data") else result._result
