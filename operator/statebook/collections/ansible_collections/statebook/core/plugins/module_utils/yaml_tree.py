"""Builds plain values from a YAML parser's events.

A YAML loader would not give three things: the line of each value, duplicate keys, and limits that
hold before a file's nesting or aliases have cost any stack or memory.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import yaml

MAX_BYTES = 16 * 2**20
MAX_VALUES = 500_000
MAX_DEPTH = 100
SIZE_LIMIT = f"{MAX_VALUES:,} values or {MAX_BYTES >> 20} MiB"

PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
TAG = "tag:yaml.org,2002:"

Steps = tuple[str | int, ...]
"""The keys and indexes that lead from a document's root to a value."""


@dataclass(frozen=True)
class Dialect:
    """What YAML's readers disagree on, and the words for a mistake."""

    scalar: Callable[[Any], Any]
    key: Callable[[Any], str]
    """Both take a scalar's event, and raise ValueError with the words for the author."""
    tags: Collection[str]
    merges_overwrite: bool
    """Whether `<<` replaces the keys that stand above it."""
    wording: Mapping[str, str]
    may_repeat: Callable[[Steps], bool] = lambda steps: False
    """Whether the key at the end of these steps may appear again. The last value then counts."""


class Mistake(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


@dataclass(frozen=True)
class _Anchored:
    event: Any
    value: Any
    values: int
    characters: int
    height: int


class TreeBuilder:
    """The limits hold for all the documents that one builder reads.

    A mistake that can be read past goes to `report`, and any other is raised.
    """

    def __init__(self, dialect: Dialect, report: Callable[[int, str], None]) -> None:
        self._dialect, self._report = dialect, report
        self._values = self._characters = self._deepest = 0

    def documents(
        self, events: Iterable[Any], first_line: int = 1
    ) -> Iterator[tuple[Any, dict[Steps, int]]]:
        """Each one that is not empty, with the line of each of its values."""
        self._events, self._first_line = iter(events), first_line
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                self._lines: dict[Steps, int] = {}
                self._anchors: dict[str, _Anchored] = {}
                if (value := self._value(next(self._events), ())) is not None:
                    yield value, self._lines

    def _value(self, event: Any, steps: Steps) -> Any:
        line = event.start_mark.line + self._first_line
        self._lines.setdefault(steps, line)
        if isinstance(event, yaml.AliasEvent):
            anchored = self._anchored(event, line)
            self._count(line, anchored.values, anchored.characters, len(steps) + anchored.height)
            return _copied(anchored.value)
        values, characters, deepest = self._values, self._characters, self._deepest
        self._deepest = 0
        self._count(line, 1, len(getattr(event, "value", "")), len(steps))
        if event.tag and event.tag.removeprefix(TAG) not in self._dialect.tags:
            self._report(line, self._words("tag", event.tag))
        if isinstance(event, yaml.MappingStartEvent):
            value: Any = self._mapping(steps)
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(item, (*steps, n)) for n, item in enumerate(self._until_end())]
        else:
            value = self._scalar(self._dialect.scalar, event, line)
        if event.anchor:
            size = self._values - values, self._characters - characters
            self._anchors[event.anchor] = _Anchored(event, value, *size, self._deepest - len(steps))
        self._deepest = max(self._deepest, deepest)
        return value

    def _scalar(self, read: Callable[[Any], Any], event: Any, line: int) -> Any:
        try:
            return read(event)
        except ValueError as error:
            self._report(line, str(error))
            return event.value

    def _mapping(self, steps: Steps) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for event in self._until_end():
            line = event.start_mark.line + self._first_line
            key = self._key(event, line)
            if key in own and self._dialect.may_repeat((*steps, key)):
                del own[key]
            elif key in own:
                self._report(line, self._words("duplicate", key, self._lines[(*steps, key)]))
            self._lines.setdefault((*steps, key), line)
            value = self._value(next(self._events), (*steps, key))
            if key != "<<" or getattr(event, "style", None):
                own.setdefault(key, value)
                continue
            sources = value if isinstance(value, list) else [value]
            if not all(isinstance(source, dict) for source in sources):
                raise Mistake(line, "<< merges a mapping or a list of mappings")
            brought = {name: item for source in reversed(sources) for name, item in source.items()}
            if self._dialect.merges_overwrite:
                merged |= brought
                own |= {name: brought[name] for name in own.keys() & brought.keys()}
            else:
                merged = brought | merged
        return merged | own

    def _key(self, event: Any, line: int) -> str:
        if isinstance(event, yaml.AliasEvent):
            event = self._anchored(event, line).event
        if not isinstance(event, yaml.ScalarEvent):
            raise Mistake(line, 'a key must be text; quote a value that starts with "{{"')
        self._count(line, 0, len(event.value), 0)
        if event.anchor:
            value = self._scalar(self._dialect.scalar, event, line)
            self._anchors[event.anchor] = _Anchored(event, value, 1, len(event.value), 0)
        return str(self._scalar(self._dialect.key, event, line))

    def _anchored(self, alias: Any, line: int) -> _Anchored:
        if alias.anchor not in self._anchors:
            raise Mistake(line, self._words("alias", alias.anchor))
        return self._anchors[alias.anchor]

    def _until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _count(self, line: int, values: int, characters: int, depth: int) -> None:
        self._values += values
        self._characters += characters
        self._deepest = max(self._deepest, depth)
        if depth > MAX_DEPTH:
            raise Mistake(line, self._words("depth", MAX_DEPTH))
        if self._values > MAX_VALUES or self._characters > MAX_BYTES:
            raise Mistake(line, self._words("size", SIZE_LIMIT))

    def _words(self, mistake: str, *details: object) -> str:
        return self._dialect.wording[mistake].format(*(str(each)[:120] for each in details))


def _copied(value: Any) -> Any:
    """Several times faster than deepcopy, and aliases can repeat half a million values."""
    if isinstance(value, list):
        return list(map(_copied, value))
    return {key: _copied(each) for key, each in value.items()} if isinstance(value, dict) else value


def syntax_hint(text: str, line: int) -> str | None:
    """The likely cause of a syntax error on that line, if it is a common one."""
    above, source = ["", *text.split("\n"), "", ""][line - 1 : line + 1]
    if source[: len(source) - len(source.lstrip())].strip(" "):
        return "use plain spaces to indent, not tabs or unusual spaces"
    if "```" in (above.lstrip()[:3], source.lstrip()[:3]):
        return "remove the Markdown fence around it"
    if any(space in above + source for space in "\xa0\u3000"):
        return "this line or the one above has a non-breaking space; use plain spaces"
    if any(each.lstrip().startswith("//") for each in text.split("\n")):
        return "a comment starts with #, not with //"
    return None
