"""The values in a Secret."""

import base64
from collections.abc import Mapping

MADE_FOR = "statebook.dev/connection-of"
"""On a connection Secret: its object, without the uid, so it outlasts `orphan` and a restore."""


def decoded(data: Mapping[str, str | None]) -> dict[str, str]:
    """A value that is no text stays in base64."""
    return {key: _text_or_base64(value or "") for key, value in data.items()}


def encoded(text: str) -> str:
    return base64.b64encode(text.encode(errors="replace")).decode()


def _text_or_base64(value: str) -> str:
    try:
        return base64.b64decode(value).decode()
    except ValueError:
        return value
