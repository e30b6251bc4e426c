"""Takes the values of Secrets out of diffs, before any callback prints them. In a run that is
recorded, it does the same for the results and loop items that Ansible prints.

Masking knows only the Secrets that pass the proxy, and leaves short and ordinary values readable.
"""

import os
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins.callback import CallbackBase

from statebook.execution.events import RECORDED_VARIABLE
from statebook.execution.hooks import around

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SHOWN = {"before": "********", "after": "******** (new)"}
"""They differ, or a changed key would drop out of the diff."""
_DEEPEST = 20


def install() -> None:
    around(TaskQueueManager, "send_callback")(_send_callback)
    if RECORDED_VARIABLE in os.environ:
        around(CallbackBase, "_dump_results")(_dump_results)
        around(CallbackBase, "_get_item_label")(lambda normal, *a: _without_secrets(normal(*a)))


def mask_with(mask: Callable[[str], str]) -> None:
    """Has each diff masked whole before it is printed. Later it is only lines among others."""
    once = lru_cache(1)(mask)  # every callback asks for the same text
    around(CallbackBase, "_get_diff")(lambda normal, *a: (text := normal(*a)) and once(text))


def _send_callback(normal: Any, manager: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    if method != "v2_on_file_diff":
        return normal(manager, method, *args, **kwargs)
    if unified := getattr(args[0], "utr", None):  # from 2.21, which sends each item by itself
        diff = unified.diff
        if _has_diff_of_secret({**unified.result_data, "diff": diff}):
            unified.diff = _hidden_diff(diff)
        try:
            return normal(manager, method, *args, **kwargs)
        finally:
            unified.diff = diff
    outcome = args[0]._return_data if hasattr(args[0], "_return_data") else args[0]._result
    items = outcome.get("results")
    outcomes = [outcome, *(items if isinstance(items, list) else ())]
    diffs = [(each, each["diff"]) for each in outcomes if _has_diff_of_secret(each)]
    try:
        for each, diff in diffs:
            each["diff"] = _hidden_diff(diff)
        return normal(manager, method, *args, **kwargs)
    finally:
        for each, diff in diffs:  # a playbook may register it
            each["diff"] = diff


def _dump_results(normal: Any, callback: Any, result: Any, *args: Any, **kwargs: Any) -> Any:
    return normal(callback, _without_secrets(result), *args, **kwargs)


def _without_secrets(value: Any, depth: int = 0) -> Any:
    if depth > _DEEPEST:
        return value
    if isinstance(value, list):
        return [_without_secrets(item, depth + 1) for item in value]
    if not isinstance(value, Mapping):
        return value
    if _is_secret(value):
        return _hidden(value, _SHOWN["before"])
    shown = {key: _without_secrets(item, depth + 1) for key, item in value.items()}
    if "before" in value and "after" in value and isinstance(value["before"], str | Mapping):
        shown["before"] = _SHOWN["before"]  # a diff, which may hold a Secret's former value
    return shown | {"diff": _hidden_diff(value["diff"])} if _has_diff_of_secret(value) else shown


def _is_secret(value: object) -> bool:
    return isinstance(value, Mapping) and value.get("kind") == "Secret"


def _has_diff_of_secret(outcome: object) -> bool:
    """The diff of an edit holds only what differs, so the kind is in the module's `result`."""
    if not isinstance(outcome, dict) or not isinstance(diff := outcome.get("diff"), Mapping):
        return False
    return any(map(_is_secret, (outcome.get("result"), diff.get("before"), diff.get("after"))))


def _hidden_diff(diff: Mapping[str, Any]) -> dict[str, Any]:
    return {side: _hidden(diff.get(side), text) for side, text in _SHOWN.items()}


def _hidden(secret: object, text: str) -> dict[str, Any]:
    shown = dict(secret) if isinstance(secret, Mapping) else {}
    for key, value in shown.items():
        if key == _LAST_APPLIED:
            shown[key] = text
        elif key in ("data", "stringData"):
            shown[key] = dict.fromkeys(value, text) if isinstance(value, Mapping) else text
        elif isinstance(value, Mapping):
            shown[key] = _hidden(value, text)
    return shown
