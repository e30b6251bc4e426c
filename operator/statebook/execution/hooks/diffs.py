"""Takes the values of Secrets out of diffs, before any callback prints them.

Masking knows only the Secrets that pass the proxy, and cannot find a value of a letter or two.
"""

from collections.abc import Mapping
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager

from statebook.execution.hooks import around

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SHOWN = {"before": "********", "after": "******** (new)"}
"""They differ, or a changed key would drop out of the diff."""


def install() -> None:
    around(TaskQueueManager, "send_callback")(_send_callback)


def _send_callback(normal: Any, manager: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    if method != "v2_on_file_diff":
        return normal(manager, method, *args, **kwargs)
    outcome = args[0]._return_data if hasattr(args[0], "_return_data") else args[0]._result
    items = outcome.get("results")
    outcomes = [outcome, *(items if isinstance(items, list) else ())]
    diffs = [(each, each["diff"]) for each in outcomes if _has_diff_of_secret(each)]
    try:
        for each, diff in diffs:
            each["diff"] = {side: _hidden(diff.get(side), text) for side, text in _SHOWN.items()}
        return normal(manager, method, *args, **kwargs)
    finally:
        for each, diff in diffs:  # a playbook may register it
            each["diff"] = diff


def _has_diff_of_secret(outcome: object) -> bool:
    """The diff of an edit holds only what differs, so the kind is in the module's `result`."""
    if not isinstance(outcome, dict) or not isinstance(diff := outcome.get("diff"), Mapping):
        return False
    objects = (outcome.get("result"), diff.get("before"), diff.get("after"))
    return any(isinstance(each, Mapping) and each.get("kind") == "Secret" for each in objects)


def _hidden(side: object, text: str) -> dict[str, Any]:
    shown = dict(side) if isinstance(side, Mapping) else {}
    for key, value in shown.items():
        if key == _LAST_APPLIED:
            shown[key] = text
        elif key in ("data", "stringData"):
            shown[key] = dict.fromkeys(value, text) if isinstance(value, Mapping) else text
        elif isinstance(value, Mapping):
            shown[key] = _hidden(value, text)
    return shown
