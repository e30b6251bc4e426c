"""Makes diffs fit to be shown, before any callback prints them: each names what it is about, and
none has a Secret's values. In a recorded run, nor have the results and items that Ansible prints.

Masking knows only the Secrets that pass the proxy, and leaves short and ordinary values readable.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.plugins.action import ActionBase
from ansible.plugins.callback import CallbackBase

from statebook.execution.events import RECORDED_VARIABLE
from statebook.execution.hooks import around
from statebook.execution.hooks.object_diffs import diffs_of_objects
from statebook.execution.hooks.results import part

_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_SHOWN = {"before": "********", "after": "******** (new)"}
"""They differ, or a changed key would drop out of the diff."""
_DEEPEST = 20
_DIFF, _SUCCEEDED = "v2_on_file_diff", ("v2_runner_on_ok", "v2_runner_item_on_ok")


def install() -> None:
    around(TaskQueueManager, "send_callback")(_send_callback)
    around(ActionBase, "_get_diff_data")(_named_for_destination)
    if RECORDED_VARIABLE in os.environ:
        around(CallbackBase, "_dump_results")(_dump_results)
        around(CallbackBase, "_get_item_label")(lambda normal, *a: _without_secrets(normal(*a)))


def mask_with(mask: Callable[[str], str]) -> None:
    """Has each diff masked whole before it is printed. Later it is only lines among others."""

    @lru_cache(1)  # every callback asks for the same text
    def masked(*texts: str) -> str:
        return "".join(mask(text) for text in texts if text)

    @around(CallbackBase, "_get_diff")
    def _(normal: Any, callback: Any, diffs: Any) -> str:
        return masked(*(normal(callback, each) for each in _listed(diffs)))


def _listed(diffs: Any) -> list[Any]:
    return diffs if isinstance(diffs, list) else [diffs]


def _named_for_destination(normal: Any, action: Any, destination: str, *a: Any, **k: Any) -> Any:
    """Ansible names the source, which for a template is a temporary file."""
    diff = normal(action, destination, *a, **k)
    if "before" in diff and "after" in diff:
        diff["after_header"] = destination
    elif diff:  # it is binary or too large, and Ansible's note of that names no file
        diff["prepared"] = f"{destination} is written\n"
    return diff


def _send_callback(normal: Any, manager: Any, method: str, *args: Any, **kwargs: Any) -> Any:
    if method == _DIFF and not _lacks_diff(args[0]):
        with _shown_diff(args[0]):
            return normal(manager, method, *args, **kwargs)
    if method in _SUCCEEDED and part(args[0], "task").diff and _lacks_diff(args[0]):
        with _shown_diff(args[0]):
            normal(manager, _DIFF, args[0])
    return normal(manager, method, *args, **kwargs)


def _lacks_diff(result: Any) -> bool:
    """Ansible announces such a one's diff only sometimes, so we always do it in its place."""
    outcome = _outcome(result)
    return not outcome.get("diff") and bool(diffs_of_objects(outcome))


def _outcome(result: Any) -> Any:
    if unified := getattr(result, "utr", None):  # from 2.21, which sends each item by itself
        return {**unified.result_data, "changed": unified.changed, "diff": unified.diff}
    return result._return_data if hasattr(result, "_return_data") else result._result


@contextmanager
def _shown_diff(result: Any) -> Iterator[None]:
    """Only for a while, since a playbook may register the module's own."""
    outcome = _outcome(result)
    items = outcome.get("results")
    with ExitStack() as undo:
        if unified := getattr(result, "utr", None):
            undo.callback(setattr, unified, "diff", unified.diff)
            unified.diff = _to_show(outcome)
        else:
            for each in (outcome, *(items if isinstance(items, list) else ())):
                if isinstance(each, dict) and (shown := _to_show(each)) is not each.get("diff"):
                    if "diff" in each:
                        undo.callback(each.update, diff=each["diff"])
                    else:
                        undo.callback(each.pop, "diff")
                    each["diff"] = shown
        yield


def _to_show(outcome: Mapping[str, Any]) -> Any:
    if (of_objects := diffs_of_objects(outcome)) is not None:
        return [_hidden_diff(diff) if kind == "Secret" else diff for kind, diff in of_objects]
    return _hidden_diff(outcome["diff"]) if _has_diff_of_secret(outcome) else outcome.get("diff")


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
    headers = {key: diff[key] for key in ("before_header", "after_header") if key in diff}
    return headers | {side: _hidden(diff.get(side), text) or "" for side, text in _SHOWN.items()}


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
