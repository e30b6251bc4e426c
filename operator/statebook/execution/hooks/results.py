"""Reads tasks and their results, whose shape differs between releases of ansible-core."""

import json
import re
from collections.abc import Mapping
from typing import Any

MAX_TEXT = 8 * 1024

_TERMINAL_CLOSED = re.compile(r"(Shared c|C)onnection to \S+ closed\.")
_OF_PREVIEWS = re.compile(r"""\bansible_check_mode\b|\bstatebook(?:\.|\[\s*["'])preview\b""")


def part(result: Any, name: str) -> Any:
    """These attributes are public from ansible-core 2.19."""
    return getattr(result, name if hasattr(type(result), name) else f"_{name}")


def cut(text: object, limit: int = MAX_TEXT) -> str:
    """The dots let masking recognize a secret that was cut in two."""
    text = str(text)
    return text if len(text) <= limit else f"{text[:limit]}..."


def describe(task: Any) -> dict[str, str]:
    return {"name": cut(task.name or task.action), "place": str(task.get_path() or "")}


def items_of(task: Any, outcome: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The result of each item of a loop, or else the task's own."""
    items = outcome.get("results") if task.loop or task.loop_with else None
    return [item for item in items or () if isinstance(item, Mapping)] or [outcome]


def cannot_be_simulated(item: Mapping[str, Any], status: str) -> bool:
    """Modules word this as they like. Only a false `when` or an empty loop gives a reason."""
    if not item.get("skipped", status == "skipped"):
        return False
    unexplained = not {"skip_reason", "skipped_reason"} & item.keys()
    return unexplained or asks_about_previews(item.get("false_condition"))


def asks_about_previews(condition: object) -> bool:
    return bool(_OF_PREVIEWS.search(str(condition)))


def short_label(item: object) -> str:
    """An object or a registered result holds versions and times, so it is only named."""
    if not isinstance(item, Mapping):
        return item if isinstance(item, str) else json.dumps(item, default=str)
    if "kind" in item and isinstance(metadata := item.get("metadata"), Mapping):
        path = "/".join(str(metadata[key]) for key in ("namespace", "name") if key in metadata)
        return f"{item['kind']} {path}".strip()
    if "ansible_loop_var" in item:
        return short_label(item.get(item["ansible_loop_var"]))
    return (
        str(item["path"]) if "inode" in item and "path" in item else json.dumps(item, default=str)
    )


def cause(result: Mapping[str, Any]) -> str:
    if "censored" in result:
        return "the cause is hidden by no_log"
    if isinstance(failed := result.get("failed_modules"), Mapping):  # from gathering facts
        for inner in failed.values():
            if isinstance(inner, Mapping):
                return cause(inner)
    message = str(result.get("msg") or result.get("reason") or "").strip()
    crash = str(result.get("module_stderr") or "").strip()
    if _TERMINAL_CLOSED.fullmatch(crash):  # a terminal has only one stream
        crash = str(result.get("module_stdout") or "").strip()
    if crash:
        return f"the module crashed: {crash.splitlines()[-1]}"
    detail = str(result.get("stderr") or "").strip()
    if message and detail and detail not in message:
        return f"{message.rstrip('.')}: {detail}"
    if not message and result.get("failed_when_result"):
        message = "its failed_when condition is true"
    return message or detail or "no cause was given"
