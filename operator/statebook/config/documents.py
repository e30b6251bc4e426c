"""The one reader of users' YAML and JSON files.

Values are built from the parser's events, not by a YAML loader, for three things that a loader
does not give: the line of each value, duplicate keys, and limits that hold before a file's nesting
or aliases have cost any stack or memory.
"""

import codecs
import copy
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from statebook.config.mistakes import Mistakes, Place, Steps, quoted, shown
from statebook.config.scalars import scalar_value
from statebook.errors import ConfigError

MAX_BYTES = 16 * 2**20
MAX_VALUES = 500_000
MAX_DEPTH = 100

_PARSER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_ENCODINGS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


@dataclass(frozen=True)
class Document:
    value: Any
    place: Place


def read_documents(path: Path) -> list[Any]:
    """The file's documents as plain JSON values, without the empty ones."""
    mistakes = Mistakes(path)
    documents = read_located(mistakes)
    mistakes.raise_any()
    return [document.value for document in documents]


def read_located(mistakes: Mistakes) -> list[Document]:
    """Reads `mistakes.file`. A mistake that can be read past is only added to `mistakes`."""
    text = read_text(mistakes.file)
    if mistakes.file.suffix.lower() == ".json":
        text = _json_as_yaml(text)
    return parse_located(text, mistakes)


def parse_located(text: str, mistakes: Mistakes) -> list[Document]:
    try:
        return list(_Builder(text, mistakes).documents())
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mistakes.add(line, f"not valid YAML: {_explained(error, text, line)}")
    except yaml.reader.ReaderError as error:
        line = text.encode()[: error.position].count(b"\n") + 1
        mistakes.add(line, "not valid YAML: it holds a control character; remove it")
    raise mistakes.error()


def read_text(path: Path) -> str:
    """UTF-8, or what a byte order mark says, with Unix line ends."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise ConfigError(f"{shown(path)}: cannot be read: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ConfigError(f"{shown(path)}: larger than the limit of {MAX_BYTES >> 20} MiB")
    encoding = next((name for mark, name in _ENCODINGS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].count(b"\n") + 1
        raise ConfigError(f"{shown(path)}:{line}: not UTF-8 text; save the file as UTF-8") from None
    if "\0" in text:
        raise ConfigError(f"{shown(path)}: not UTF-8 text; save the file as UTF-8")
    # Files joined with `cat` carry a byte order mark at the start of each part.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n\ufeff", "\n")


def _json_as_yaml(text: str) -> str:
    """JSON is YAML but for its tabs, exponents and surrogate pairs. Lines keep their numbers."""

    def respell(match: re.Match[str]) -> str:
        token = match[0]
        try:
            if token[0] == '"':
                return json.dumps(json.loads(token), ensure_ascii=False).encode().decode()
            return " " if token == "\t" else f"!!float {token}"
        except ValueError:
            return token

    return re.sub(r'"(?:[^"\\\n]|\\.)*+"?|\t|(?<![\w.])-?[0-9.]++[eE][-+]?[0-9]+', respell, text)


def _explained(error: yaml.MarkedYAMLError, text: str, line: int) -> str:
    source = "".join(text.split("\n")[line - 1 : line])
    indentation = source[: len(source) - len(source.lstrip())]
    if indentation.strip(" "):
        return "it is indented with a tab or an unusual space; use plain spaces"
    if source.lstrip().startswith("```"):
        return "remove the Markdown fence around it"
    if any(space in "".join(text.split("\n")[max(line - 2, 0) : line]) for space in "\xa0\u3000"):
        return "this line or the one above has a non-breaking space; use plain spaces"
    if re.search(r"^\s*//", text, re.MULTILINE):
        return "a comment starts with #, not with //"
    if error.context and error.context_mark:
        return f"{error.problem}, {error.context} from line {error.context_mark.line + 1}"
    return f"{error.problem}; check the indentation, and quote text that holds a colon"


@dataclass(frozen=True)
class _Anchored:
    value: Any
    values: int
    characters: int
    height: int


class _Builder:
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
