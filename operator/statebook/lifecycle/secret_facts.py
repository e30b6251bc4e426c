"""Reads the facts that hold secrets. No error here quotes a value."""

import re

_KEY = re.compile(r"(?!\.\Z|\.\.)[\w.-]{1,253}", re.ASCII)


def read_connection(value: object) -> dict[str, str | None]:
    """None removes a key."""
    if not isinstance(value, dict):
        raise ValueError("must be a mapping")
    if not all(_KEY.fullmatch(key) for key in value):
        raise ValueError('a Secret\'s keys have only letters, digits, "-", "_" and "."')
    for key, item in value.items():
        if isinstance(item, dict | list):
            raise ValueError(f"{key} must be text, a number, true, false or null; try to_json")
    return {key: None if item is None else _as_text(item) for key, item in value.items()}


def read_secrets(value: object) -> tuple[str, ...]:
    if not isinstance(value, list) or any(isinstance(item, dict | list) for item in value):
        raise ValueError("must be a list of texts")
    return tuple(_as_text(item) for item in value if item is not None)


def _as_text(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
