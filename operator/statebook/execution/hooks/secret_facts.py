"""Sees the facts that hold secrets before any callback can print the task that sets them."""

from collections.abc import Callable, Mapping
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager

from statebook.execution.facts import SECRET
from statebook.execution.hooks import around


def install(on_fact: Callable[[str, Any], None]) -> None:
    @around(TaskQueueManager, "send_callback")
    def send_callback(normal: Any, manager: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        # An item of a loop is printed long before its facts are stored.
        if args and method.startswith("v2_runner_"):
            outcome = getattr(args[0], "_return_data", None) or getattr(args[0], "_result", None)
            facts = outcome.get("ansible_facts") if isinstance(outcome, Mapping) else None
            if unified := getattr(args[0], "utr", None):  # from 2.21
                facts = unified.ansible_facts
            for name in SECRET if isinstance(facts, Mapping) else ():
                if facts and name in facts:
                    with manager._callback_lock:  # items are reported by another thread
                        on_fact(name, facts[name])
        return normal(manager, method, *args, **kwargs)
