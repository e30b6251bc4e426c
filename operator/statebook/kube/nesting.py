"""Reads JSON that may be nested too deeply for Python.

The API server stores objects up to 10,000 levels deep. Python's decoder gives up at about 1,000,
and whatever copies, compares or hashes the result gives up sooner. So each subtree below a given
level is left unparsed, as a string of its JSON. It still changes when its content does.
"""

import json
import re
import secrets
from collections.abc import Callable
from typing import Any

DEEPEST_READ = 500
"""Well within Python's recursion limit, so what is read can be hashed and written again."""

_NESTING = (dict, list)
_TOKEN = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"?|([\[{])|([\]}])', re.DOTALL)


def decode(
    body: bytes | str, deepest: int = DEEPEST_READ, stand_in: Callable[[str], str] = str
) -> Any:
    """Like `json.loads`. `stand_in` makes the string for a subtree, from its JSON."""
    text = body if isinstance(body, str) else body.decode()
    try:
        value = json.loads(text)
        if text.count("{") + text.count("[") <= deepest or not deeper_than(value, deepest):
            return value
    except RecursionError:
        pass
    try:
        return json.loads(_flattened(text, deepest, stand_in))
    except RecursionError:
        raise json.JSONDecodeError("its brackets do not match", "", 0) from None


def deeper_than(value: object, levels: int) -> bool:
    """A mapping of scalars is one level."""
    level = [value]
    for _ in range(levels + 1):
        if not (nested := [each for each in level if isinstance(each, _NESTING)]):
            return False
        level = [v for each in nested for v in (each.values() if isinstance(each, dict) else each)]
    return True


def may_be_partial(obj: object) -> bool:
    """Whether `decode` may have left a subtree of it as a string, also in a list's item."""
    return deeper_than(obj, DEEPEST_READ - 3)


class SetAside:
    """For JSON that is passed on: `keep` is a `stand_in`, and `put_back` undoes it."""

    def __init__(self) -> None:
        self._prefix, self._subtrees = secrets.token_hex(16), list[str]()

    def keep(self, subtree: str) -> str:
        self._subtrees.append(subtree)
        return f"{self._prefix}-{len(self._subtrees) - 1}"

    def put_back(self, text: str) -> str:
        return re.sub(
            f'"{self._prefix}-([0-9]+)"', lambda found: self._subtrees[int(found[1])], text
        )


def _flattened(text: str, deepest: int, stand_in: Callable[[str], str]) -> str:
    parts, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        if token[1]:
            depth += 1
            if depth == deepest + 1:
                parts.append(text[start : token.start()])
                start = token.start()
        elif token[2]:
            depth -= 1
            if depth == deepest:
                parts.append(json.dumps(stand_in(text[start : token.end()])))
                start = token.end()
    return "".join(parts) + text[start:]
