"""The one reader of manifests: YAML and JSON documents, as the values that kubectl would send.

It refuses what kubectl would drop in silence: a tag such as `!vault`, and a duplicate key unless
the caller reads other people's manifests, which its user may be unable to mend.
No error quotes a value, because a manifest may hold Secrets.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import yaml

from .manifest_scalars import TAGS, key_of, value_of
from .sync_failure import Refusal
from .yaml_tree import PARSER, Dialect, Mistake, Steps, TreeBuilder, syntax_hint

_KUBECTL = Dialect(
    value_of,
    key_of,
    TAGS,
    merges_overwrite=True,
    wording={
        "tag": "tags are not supported; put text that starts with ! in quotes",
        "duplicate": 'the key "{}" appears twice. Is a --- missing?',
        "alias": "its aliases need an anchor that ends above them; quote text that starts with *",
        "depth": "it is nested over {} levels deep",
        "size": "its aliases or its length take it past the limit of {}",
    },
)
_KEYS_AS_WRITTEN = replace(_KUBECTL, key=lambda event: event.value)

_SEPARATOR = re.compile(r"^(?:---(?=[\s#])|\.\.\.(?=\s))", re.MULTILINE)
_FILLER = re.compile(r"(?:\s+|#.*|^%.*)*", re.MULTILINE)
"""Space, comments and directives."""
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")
_JSON_TOKEN = re.compile(r'"[^"\\]*(?:\\.[^"\\]*)*"|[][{}\n]|[^][{}\s,:]+')


@dataclass(frozen=True)
class Document:
    number: int
    value: Any
    lines: dict[Steps, int]

    def __str__(self) -> str:
        return f"document {self.number}, line {self.lines[()]}"


class Unreadable(Refusal):
    def __init__(self, number: int, mistake: Mistake) -> None:
        super().__init__(f"document {number}, line {mistake.line}: {mistake}")
        self.mistake = mistake


def read_documents(
    text: str, keys_as_written: bool = False, last_key_wins: bool = False
) -> list[Document]:
    """Empty documents are left out, and are not counted."""
    dialect = _KEYS_AS_WRITTEN if keys_as_written else _KUBECTL
    if last_key_wins:
        dialect = replace(dialect, may_repeat=_begins_no_object)
    builder = TreeBuilder(dialect, _stop)
    documents: list[Document] = []
    first_line = 1
    for part in _parts(text):
        try:
            for value, lines in _read_part(part, first_line, builder):
                documents.append(Document(len(documents) + 1, value, lines))
        except Mistake as mistake:
            raise Unreadable(len(documents) + 1, mistake) from None
        first_line += part.count("\n")
    return documents


def is_list(value: Any) -> bool:
    """An object with a name is none, even if its kind is AllowList."""
    if not isinstance(value, dict):
        return False
    metadata, kind = value.get("metadata"), str(value.get("kind"))
    named = isinstance(metadata, dict) and ("name" in metadata or "generateName" in metadata)
    holds_items = kind.endswith("List") or isinstance(value.get("items"), list)
    return kind == "List" or (holds_items and not named)


def open_lists(value: Any, steps: Steps = ()) -> Iterator[tuple[Any, Steps]]:
    """What arrays and Lists hold, at any depth. A List without items is left as it is."""
    if isinstance(value, list):
        for n, item in enumerate(value):
            yield from open_lists(item, (*steps, n))
    elif is_list(value) and isinstance(items := value.get("items", True) or [], list):
        if (kind := str(value.get("kind", "List"))) != "List":
            # The API server leaves these two out of the items of a ConfigMapList and its like.
            implied = {"apiVersion": value.get("apiVersion"), "kind": kind.removesuffix("List")}
            items = [implied | item if isinstance(item, dict) else item for item in items]
        yield from open_lists(items, (*steps, "items"))
    else:
        yield value, steps


def _begins_no_object(steps: Steps) -> bool:
    """Two objects that run together would read as the second, and the first would be pruned."""
    *above, key = steps
    in_object = all(step == "items" or isinstance(step, int) for step in above)
    return not (in_object and key in ("apiVersion", "kind"))


def _stop(line: int, problem: str) -> None:
    raise Mistake(line, problem)


def _parts(text: str) -> list[str]:
    """Each is read by itself, since JSON with tabs or surrogate pairs is not YAML."""
    text = re.sub("(?m)^\ufeff", "", re.sub(r"\r\n?", "\n", text))
    # kubectl ends every line, which shows when the last one belongs to a `|` block.
    return _SEPARATOR.split(text.removesuffix("\n") + "\n")


def _skip(part: str, position: int) -> int:
    filler = _FILLER.match(part, position)
    assert filler
    return filler.end()


def _read_part(
    part: str, first_line: int, builder: TreeBuilder
) -> Iterator[tuple[Any, dict[Steps, int]]]:
    start = _skip(part, 0)
    if start == len(part):
        return
    not_json = None
    if re.match(r'\[?\s*\{\s*"', part[start : start + 200]):
        try:
            spans = list(_json_spans(part, start))
        except json.JSONDecodeError as error:  # YAML's flow style looks the same at first
            hint = syntax_hint(part.replace("\t", " "), error.lineno)
            not_json = Mistake(first_line + error.lineno - 1, _hinted(error.msg, hint))
        except (ValueError, RecursionError):  # the builder will find the number or the depth
            pass
        else:
            yield from builder.documents(_json_events(part, spans), first_line)
            return
    try:
        yield from builder.documents(yaml.parse(part, PARSER), first_line)
    except (yaml.YAMLError, UnicodeError) as error:
        raise not_json or _syntax_mistake(error, part, first_line) from None


def _json_spans(part: str, position: int) -> Iterator[tuple[int, int]]:
    """Values may follow each other without a separator, as jq prints them."""
    decoder = json.JSONDecoder(parse_constant=int)
    while position < len(part):
        _, end = decoder.raw_decode(part, position)
        yield position, end
        position = _skip(part, end)


def _json_events(part: str, spans: list[tuple[int, int]]) -> Iterator[Any]:
    """Valid JSON as a YAML parser's events, so that its values have lines and limits too."""
    line = position = 0
    for start, end in spans:
        line += part.count("\n", position, start)
        position = end
        yield yaml.DocumentStartEvent()
        for token in _JSON_TOKEN.findall(part, start, end):
            mark: Any = yaml.Mark("", 0, line, 0, None, 0)
            if token == "\n":
                line += 1
            elif token in "{[":
                opening = yaml.MappingStartEvent if token == "{" else yaml.SequenceStartEvent
                yield opening(None, None, True, mark)
            elif token in "}]":
                yield yaml.CollectionEndEvent()
            elif token[0] == '"':
                text = _LONE_SURROGATE.sub("\ufffd", json.loads(token))
                yield yaml.ScalarEvent(None, None, (False, True), text, mark, style='"')
            else:
                yield yaml.ScalarEvent(None, None, (True, False), token, mark)


def _syntax_mistake(error: Exception, part: str, first_line: int) -> Mistake:
    if not isinstance(error, yaml.MarkedYAMLError):
        bad = yaml.reader.Reader.NON_PRINTABLE.search(part)
        line = part.count("\n", 0, bad.start() if bad else 0)
        return Mistake(first_line + line, "it has a control character; remove it")
    mark, opened = error.problem_mark, error.context_mark
    if opened and re.search("end of stream|expected ':'", error.problem or ""):
        mark = opened
    line = mark.line if mark else 0
    problem = ", ".join(filter(None, (error.context, error.problem)))
    return Mistake(first_line + line, _hinted(problem, syntax_hint(part, line + 1)))


def _hinted(problem: str, hint: str | None) -> str:
    return f"{problem}; {hint}" if hint else problem
