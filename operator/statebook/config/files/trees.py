"""Builds plain values from a YAML parser's events.

A YAML loader would not give three things: the line of each value, duplicate keys, and limits that
hold before a file's nesting or aliases have cost any stack or memory.
"""

import copy
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from statebook.config.files.mistakes import Mistakes, Place, Steps, quoted
from statebook.config.files.scalars import PLAIN_TAGS, TAG, scalar_value
from statebook.errors import ConfigError

MAX_BYTES = 16 * 2**20
MAX_VALUES = 500_000
MAX_DEPTH = 100

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


@dataclass(frozen=True)
class Document:
    value: Any
    place: Place


@dataclass(frozen=True)
class _Anchored:
    value: Any
    values: int
    characters: int
    height: int


class TreeBuilder:
    def __init__(self, text: str, mistakes: Mistakes) -> None:
        self._events: Iterator[Any] = yaml.parse(text, _PARSER)
        self._mistakes = mistakes
        self._lines: dict[Steps, int] = {}
        self._anchors: dict[str, _Anchored] = {}
        self._values = self._characters = self._deepest = 0

    def documents(self) -> Iterator[Document]:
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._lines, self._anchors = {}, {}
                if (value := self._value(next(self._events), ())) is not None:
                    yield Document(value, Place(self._mistakes, self._lines))

    def _value(self, event: Any, steps: Steps) -> Any:
        line = event.start_mark.line + 1
        self._lines.setdefault(steps, line)
        if isinstance(event, yaml.AliasEvent):
            if (anchored := self._anchors.get(str(event.anchor))) is None:
                raise self._fatal(line, f"*{event.anchor} names no anchor that ends above it")
            self._count(line, anchored.values, anchored.characters, len(steps) + anchored.height)
            return copy.deepcopy(anchored.value)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(line, 1, len(getattr(event, "value", "")), len(steps))
        if event.tag and event.tag.removeprefix(TAG) not in PLAIN_TAGS:
            self._mistakes.add(line, f"the tag {event.tag} is not supported; write a plain value")
        if isinstance(event, yaml.MappingStartEvent):
            value: Any = self._mapping(steps)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*steps, n)) for n, item in enumerate(self._until_end())]
        else:
            value = self._scalar(event, line)
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = _Anchored(value, *size, self._deepest - len(steps))
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, event: yaml.ScalarEvent, line: int) -> Any:
        try:
            return scalar_value(event)
        except ValueError as error:
            self._mistakes.add(line, str(error))
            return event.value

    def _mapping(self, steps: Steps) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until_end():
            line = event.start_mark.line + 1
            key = self._key(event, line)
            if key in own:
                first = self._lines[(*steps, key)]
                self._mistakes.add(line, f"duplicate key {quoted(key)}, first on line {first}")
            self._lines.setdefault((*steps, key), line)
            value = self._value(next(self._events), (*steps, key))
            if key != "<<" or getattr(event, "style", None):
                own.setdefault(key, value)
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise self._fatal(line, "<< merges a mapping or a list of mappings")
                merged = source | merged
        return merged | own

    def _key(self, event: Any, line: int) -> str:
        """Keys are text as written, as in JSON: `on` and `80` are not a boolean and a number."""
        key = getattr(event, "value", None)
        if isinstance(event, yaml.AliasEvent) and event.anchor in self._anchors:
            key = self._anchors[event.anchor].value
        if not isinstance(key, str):
            raise self._fatal(line, 'a key must be text; quote a value that starts with "{{"')
        self._count(line, 0, len(key), 0)
        if event.anchor:
            self._anchors[event.anchor] = _Anchored(key, 1, len(key), 0)
        return key

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise self._fatal(line, f"nested deeper than the limit of {MAX_DEPTH} levels")
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            limit = f"{MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"
            raise self._fatal(line, f"past the limit of {limit}, counting what aliases repeat")

    def _fatal(self, line: int, message: str) -> ConfigError:
        self._mistakes.add(line, message)
        return self._mistakes.error()
