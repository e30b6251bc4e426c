"""Reads a stream of YAML and JSON documents as the JSON values that kubectl would see.

No error quotes a value, because a manifest may hold Secrets.
"""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from .sync_failure import Refusal

_DEEPEST = 100
_MOST_VALUES = 500_000
_MOST_TEXT = 16 * 1024 * 1024

_Loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
_SEPARATOR = re.compile(r"^(?:---|\.\.\.)(?=\s|\Z)", re.MULTILINE)
_FILLER = re.compile(r"(?:\s+|#.*|^%.*)*", re.MULTILINE)
"""Space, comments and directives."""
_HINTS = {
    "\t": "Indent with spaces, not tabs",
    "\u00a0": "There is a no-break space on or above that line",
    "```": "Remove the Markdown fence",
}


@dataclass(frozen=True)
class Document:
    number: int
    line: int
    value: Any

    def __str__(self) -> str:
        return f"document {self.number}, line {self.line}"


class _Mistake(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line
        """Counted from zero, within one part of the stream."""


def read_documents(text: str) -> list[Document]:
    """Empty documents are left out, and are not counted."""
    documents: list[Document] = []
    first_line, converter = 1, _Converter()
    for part in _parts(text):
        try:
            for line, value in _read_part(part, converter):
                if value is not None:
                    documents.append(Document(len(documents) + 1, first_line + line, value))
        except _Mistake as mistake:
            place = Document(len(documents) + 1, first_line + mistake.line, None)
            raise Refusal(f"{place}: {mistake}") from None
        first_line += part.count("\n")
    return documents


def _parts(text: str) -> list[str]:
    """Each is read by itself, since JSON with tabs or surrogate pairs is not YAML."""
    text = re.sub("(?m)^\ufeff", "", re.sub(r"\r\n?", "\n", text))
    return _SEPARATOR.split(text)


def _skip(part: str, position: int) -> int:
    filler = _FILLER.match(part, position)
    assert filler
    return filler.end()


def _read_part(part: str, converter: "_Converter") -> Iterator[tuple[int, Any]]:
    start = _skip(part, 0)
    if start == len(part):
        return
    if not re.match(r'\[?\s*\{\s*"', part[start : start + 200]):
        yield _read_yaml(part, converter)
        return
    try:
        values = list(_read_json(part, start))
    except _Mistake as mistake:
        try:
            values = [_read_yaml(part, converter)]  # YAML's flow style looks the same at first
        except _Mistake:
            raise mistake from None
    yield from values


def _read_json(part: str, position: int) -> Iterator[tuple[int, Any]]:
    """Values may follow each other without a separator, as jq prints them."""
    decoder = json.JSONDecoder(object_pairs_hook=_unique, parse_constant=int)
    while position < len(part):
        line = part.count("\n", 0, position)
        try:
            value, end = decoder.raw_decode(part, position)
        except json.JSONDecodeError as error:
            raise _Mistake(error.lineno - 1, error.msg) from None
        except (ValueError, RecursionError):
            raise _Mistake(
                line, "it has a duplicate key, a bad number or too many levels"
            ) from None
        yield line, value
        position = _skip(part, end)


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(mapping := dict(pairs)) < len(pairs):
        raise ValueError
    return mapping


def _read_yaml(part: str, converter: "_Converter") -> tuple[int, Any]:
    try:
        depth = 0
        for event in yaml.parse(part, _Loader):  # composing recurses in C, where depth is fatal
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if depth > _DEEPEST and event.start_mark:
                raise _Mistake(event.start_mark.line, f"it is nested over {_DEEPEST} levels deep")
        node = yaml.compose(part, _Loader)
    except yaml.MarkedYAMLError as error:
        mark, opened = error.problem_mark, error.context_mark
        if opened and re.search("end of stream|expected ':'", error.problem or ""):
            mark = opened
        problem = ", ".join(filter(None, (error.context, error.problem)))
        line = mark.line if mark else 0
        near = "".join(part.split("\n")[max(line - 1, 0) : line + 1])
        hint = next((f". {hint}" for sign, hint in _HINTS.items() if sign in near), "")
        raise _Mistake(line, problem + hint) from None
    except (yaml.YAMLError, UnicodeError):
        bad = yaml.reader.Reader.NON_PRINTABLE.search(part)
        line = part.count("\n", 0, bad.start() if bad else 0)
        raise _Mistake(line, "it has a control character") from None
    return (node.start_mark.line, converter.convert(node)) if node else (0, None)


class _Converter:
    """Counts across the whole stream, because aliases can multiply a small text without end."""

    def __init__(self) -> None:
        self._values = self._text = 0
        self._scalars = yaml.constructor.SafeConstructor()

    def convert(self, node: yaml.Node, depth: int = 0) -> Any:
        self._values += 1
        line, tag = node.start_mark.line, node.tag.removeprefix(_TAG)
        if depth > _DEEPEST or self._values > _MOST_VALUES or self._text > _MOST_TEXT:
            raise _Mistake(line, "its aliases make it too large or too deep")
        if isinstance(node, yaml.MappingNode) and tag == "map":
            return self._mapping(node, depth)
        if isinstance(node, yaml.SequenceNode) and tag == "seq":
            return [self.convert(item, depth + 1) for item in node.value]
        if isinstance(node, yaml.ScalarNode):
            self._text += len(node.value)
            # To Kubernetes a date is text, and 22:22 is no number in base 60.
            if tag in ("str", "timestamp", "value", "merge") or (
                tag in ("int", "float") and ":" in node.value
            ):
                return node.value
            if tag in ("null", "bool", "int", "float"):
                return self._scalar(node, tag)
        raise _Mistake(line, "tags are not supported; put text that starts with ! in quotes")

    def _scalar(self, node: yaml.ScalarNode, tag: str) -> Any:
        try:
            value = getattr(self._scalars, f"construct_yaml_{tag}")(node)
            if tag != "float" or math.isfinite(value):
                return value
        except (LookupError, ValueError):
            pass
        raise _Mistake(node.start_mark.line, f"JSON has no such {tag}; put it in quotes")

    def _mapping(self, node: yaml.MappingNode, depth: int) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key, item in node.value:
            line, value = key.start_mark.line, self.convert(item, depth + 1)
            if not isinstance(key, yaml.ScalarNode):
                raise _Mistake(line, "a key must be text. Is {{ ... }} left from a template?")
            self._text += len(key.value)
            if key.tag == f"{_TAG}merge":
                for source in value if isinstance(value, list) else [value]:
                    if not isinstance(source, dict):
                        raise _Mistake(line, "<< takes a mapping, or a list of them")
                    merged = source | merged
            elif key.value in own:
                raise _Mistake(line, f'the key "{key.value}" appears twice. Is a --- missing?')
            else:
                own[key.value] = value
        return merged | own
