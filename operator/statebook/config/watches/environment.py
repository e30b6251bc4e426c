"""Replaces ${VAR} in watches.yaml with the environment's value.

A placeholder stands in while the file is parsed. So `{size: ${SIZE}}` is valid YAML, and a value
with a colon, a quote or a line break cannot change the file's structure.
"""

import os
import re
import secrets
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statebook.config.files.mistakes import Mistakes
from statebook.config.files.trees import parse_located
from statebook.errors import ConfigError

REFERENCE = re.compile(r"\$(?:\{([A-Za-z_][A-Za-z0-9_]*)\}|([A-Za-z_][A-Za-z0-9_]*))")


@dataclass(frozen=True)
class _Reference:
    written: str
    value: str
    """As written, if the variable is not set."""
    quoted: bool


class Placeholders:
    def __init__(self) -> None:
        self._mark = f"x{secrets.token_hex(6)}"
        self._placeholder = re.compile(f"{self._mark}([0-9]+)x")
        self._references: dict[_Reference, int] = {}

    def insert(self, text: str) -> str:
        def stand_in(match: re.Match[str]) -> str:
            value = os.environ.get(match[1] or match[2], match[0])
            quoted = text[match.start() - 1 : match.start()] in ('"', "'")
            reference = _Reference(match[0], value, quoted)
            return f"{self._mark}{self._references.setdefault(reference, len(self._references))}x"

        return REFERENCE.sub(stand_in, text)

    def restored(self, tree: Any) -> Any:
        return _mapped(tree, lambda text: self._replaced(text, lambda found: found.written))

    def filled(self, tree: Any) -> Any:
        return _mapped(tree, self._filled)

    def _filled(self, text: str) -> Any:
        filled = self._replaced(text, lambda found: found.value)
        whole = self._placeholder.fullmatch(text)
        return _typed(filled) if whole and not self._found(whole).quoted else filled

    def _replaced(self, text: str, by: Callable[[_Reference], str]) -> str:
        return self._placeholder.sub(lambda match: by(self._found(match)), text)

    def _found(self, match: re.Match[str]) -> _Reference:
        return list(self._references)[int(match[1])]


def _typed(text: str) -> Any:
    """A reference that is a whole unquoted value may give a number, a boolean or a [list]."""
    if not re.fullmatch(r"[-+.\w]*|\[.*\]|\{.*\}", text, re.DOTALL):
        return text
    mistakes = Mistakes(Path())
    try:
        (document,) = parse_located(f"value: {text}", mistakes)
    except (ConfigError, ValueError):
        return text
    return text if mistakes.found else document.value["value"]


def _mapped(tree: Any, change: Callable[[str], Any]) -> Any:
    if isinstance(tree, dict):
        return {str(change(key)): _mapped(value, change) for key, value in tree.items()}
    if isinstance(tree, list):
        return [_mapped(item, change) for item in tree]
    return change(tree) if isinstance(tree, str) else tree
