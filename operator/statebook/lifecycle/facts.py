"""Checks the facts that a playbook set, and gives them types."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from typing import Any

from statebook.lifecycle.durations import parse_duration
from statebook.lifecycle.secret_facts import read_connection, read_secrets

PREFIX = "statebook_"
OUR_CONDITIONS = ("State", "Ready", "Stalled")
OUR_FIELDS = ("conditions", "observedGeneration", "checksums", "statebook")
LONGEST_ID = 1024
LONGEST_MESSAGE = 2000
MOST_CONDITIONS = 32


@dataclass(frozen=True)
class Condition:
    type: str
    status: str
    reason: str
    message: str = ""


@dataclass(frozen=True)
class Facts:
    next_state: str | None = None
    message: str | None = None
    requeue_after: float | None = None
    checksums: Mapping[str, str] | None = None
    conditions: tuple[Condition, ...] = ()
    permanent_error: bool = False
    external_id: str | None = None
    status: Mapping[str, Any] = field(default_factory=dict)
    connection: Mapping[str, str | None] = field(default_factory=dict, repr=False)
    secrets: tuple[str, ...] = field(default=(), repr=False)
    problem: str | None = None
    """What was wrong with the facts that are left out here."""


def read_facts(raw: Mapping[str, Any], mask: Callable[[str], str] = str) -> Facts:
    """A fact set to null is not set. `mask` hides Secrets in what becomes a message."""
    values, problems = {}, []
    for name, value in raw.items():
        if name not in FACT_NAMES:
            near = get_close_matches(name.removeprefix(PREFIX), _READERS, n=1)
            hint = f'did you mean "{PREFIX}{near[0]}"?' if near else f"{PREFIX} is reserved"
            problems.append(f'unknown fact "{name}"; {hint}')
        elif value is not None:
            key = name.removeprefix(PREFIX)
            try:
                values[key] = _READERS[key](_masked(key, value, mask))
            except ValueError as error:
                problems.append(f"fact {name}: {error}")
    return Facts(**values, problem=shorten(mask("; ".join(problems))) or None)


def without_conditions(facts: Facts, reserved: Collection[str]) -> Facts:
    """For the types that only some kinds reserve."""
    if (taken := next((c.type for c in facts.conditions if c.type in reserved), None)) is None:
        return facts
    others = tuple(each for each in facts.conditions if each.type not in reserved)
    problem = facts.problem or f"the condition {taken} is written by Statebook itself"
    return replace(facts, conditions=others, problem=problem)


def shorten(message: str) -> str:
    return message if len(message) <= LONGEST_MESSAGE else f"{message[: LONGEST_MESSAGE - 3]}..."


def _masked(key: str, value: Any, mask: Callable[[str], str]) -> Any:
    """Before anything is cut short or quoted, because half a Secret would not be recognised."""
    if key == "message" and type(value) in (str, int, float):
        return mask(str(value))
    if key == "conditions" and isinstance(value, list):
        return [
            {**item, "message": _masked("message", item["message"], mask)}
            if isinstance(item, dict) and "message" in item
            else item
            for item in value
        ]
    return value


def _text(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        raise ValueError(f"must be text, not {_kind_of(value)}")
    return str(value)


def _kind_of(value: object) -> str:
    kinds = {dict: "a mapping", list: "a list", bool: "true or false", str: "text"}
    return "null" if value is None else kinds.get(type(value), "a number")


def _mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"must be a mapping, not {_kind_of(value)}")
    return value


def _duration(value: object) -> float:
    try:
        return parse_duration(value)
    except ValueError:  # its message quotes the value, which may be a Secret's
        raise ValueError("must be a duration like 30s or 1h30m, or a number of seconds") from None


def _flag(value: object) -> bool:
    if str(value).lower() not in ("true", "false"):
        raise ValueError("must be true or false")
    return str(value).lower() == "true"


def _id(value: object) -> str:
    if not 0 < len(text := _text(value)) <= LONGEST_ID:
        raise ValueError(f"must have from 1 to {LONGEST_ID} characters")
    return text


def _checksums(value: object) -> dict[str, str]:
    items = _mapping(value).items()
    try:
        return {name: _text(checksum) for name, checksum in items}
    except ValueError as error:
        raise ValueError(f"each checksum {error}") from None


def _status(value: object) -> dict[str, Any]:
    if reserved := [key for key in _mapping(value) if key in OUR_FIELDS]:
        raise ValueError(f'"{reserved[0]}" is written by Statebook itself')
    return {key: _without_nulls(item) for key, item in _mapping(value).items()}


def _without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def _conditions(value: object) -> tuple[Condition, ...]:
    if not isinstance(value, list) or len(value) > MOST_CONDITIONS:
        raise ValueError(f"must be a list of at most {MOST_CONDITIONS} conditions")
    return tuple({condition.type: condition for condition in map(_condition, value)}.values())


def _condition(value: object) -> Condition:
    keys = {"type", "status", "reason", "message"}
    if not isinstance(value, dict) or not keys - {"message"} <= value.keys() <= keys:
        raise ValueError("each condition needs type, status and reason, and may have a message")
    name, status = value["type"], str(value["status"]).capitalize()
    for key, word in (("type", r"[A-Za-z0-9][\w./-]{0,315}"), ("reason", r"[A-Za-z][\w,:]{0,255}")):
        if not isinstance(value[key], str) or not re.fullmatch(word, value[key], re.ASCII):
            raise ValueError(f"a condition's {key} must be one word, like BackupDone")
    if name in OUR_CONDITIONS:
        raise ValueError(f"the condition {name} is written by Statebook itself")
    if status not in ("True", "False", "Unknown"):
        raise ValueError(f"the status of {name} must be True, False or Unknown")
    return Condition(name, status, value["reason"], shorten(_text(value.get("message") or "")))


_READERS: dict[str, Callable[[Any], Any]] = {
    "next_state": _text,
    "message": lambda value: shorten(_text(value)),
    "requeue_after": _duration,
    "checksums": _checksums,
    "conditions": _conditions,
    "permanent_error": _flag,
    "external_id": _id,
    "status": _status,
    "connection": read_connection,
    "secrets": read_secrets,
}
FACT_NAMES = tuple(PREFIX + key for key in _READERS)
