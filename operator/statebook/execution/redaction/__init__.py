"""Masks the values of Secrets in text, also when they are quoted, encoded, wrapped or cut short."""

import asyncio
import re
from collections import deque
from collections.abc import Iterable, Iterator
from weakref import WeakValueDictionary

from statebook.execution.pacing import Pacer
from statebook.execution.redaction.index import SHORT, Index, Span
from statebook.execution.redaction.ordinary import secrets_among
from statebook.execution.redaction.spellings import QUOTES, QUOTING

MASK = "********"

_LARGE = 4096
_THOROUGH = 128 * 1024
_COST_OF_ANY = 512
"""A run may list thousands of Secrets. About 250 short values get every spelling, and no more."""
_MAX_MESSAGE = 16 * 1024
_WINDOW = 8 * 1024
_OVERLAP = 1024
"""Long text is searched a window at a time. The overlap holds any pattern with its quoting."""

_QUOTING_ONLY = re.compile(r"""[ \t\r\n'"\\]""")
"""In DOMAIN\\tom the t may be a secret's first letter, and no escaped tab."""
_ESCAPE = re.compile(r"\\[nrt]")
_LINE_BREAK = re.compile(r"\n|\\n")

_indexes: WeakValueDictionary[frozenset[str], Index] = WeakValueDictionary()
_recent: deque[Index] = deque(maxlen=4)
"""Keeps an index alive from one run to the next, as when many objects share a large Secret."""


class Redactor:
    """Free to make: its index is built on first use, and shared by those with the same secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._indexes: list[Index] = []
        self._known: set[str] = set()
        """In every spelling."""
        self._in_bulk: set[str] = set()
        self._added: Index | None = None
        self._room = _THOROUGH
        self.public: set[str] = set()
        """Names that anyone who sees the output may know."""
        self.share(secrets)

    def share(self, secrets: Iterable[str]) -> None:
        """Mask these too. They are likely to be the same in other runs."""
        values = frozenset(secrets) - self._known
        self._known |= values
        # Objects often share a large value, such as a CA bundle, beside small ones of their own.
        large = frozenset(value for value in values if len(value) > _LARGE)
        self._indexes += [_shared_index(group) for group in (large, values - large) if group]

    def add(self, secrets: Iterable[str], in_any_number: bool = False) -> None:
        """Mask these too, without building the shared index again."""
        values = set(secrets) - self._known
        if in_any_number:
            values -= self._in_bulk
        if not values:
            return
        thorough, in_bulk = list[str](), list[str]()
        for value in sorted(values, key=len):
            cost = len(value) + _COST_OF_ANY if in_any_number else 0
            fits = cost <= self._room
            if in_any_number and len(value) > _LARGE:
                # It must leave room for passwords. One long line, such as a Helm release, has none.
                fits = cost <= self._room / 2 and "\n" in value.strip()
            (thorough if fits else in_bulk).append(value)
            self._room -= cost if fits else 0
        self._known.update(thorough)
        self._in_bulk.update(in_bulk)
        if self._added is None:
            self._added = Index(())
            self._indexes.append(self._added)
        self._added.extend(thorough, in_bulk)

    def add_entries(self, entries: Iterable[tuple[str, str]]) -> None:
        """Mask the values of a Secret's keys, but for the ordinary ones."""
        self.add(secrets_among(entries, self.public), in_any_number=True)

    async def prepare(self) -> None:
        """Build the index without holding up the event loop, as the first `mask` would."""
        pacer = Pacer()
        for index in self._indexes:
            while index.build_some():
                await pacer.pause()

    def mask(self, text: str) -> str:
        for index in self._indexes:
            while index.build_some():
                pass
        starts = range(0, len(text), _WINDOW)
        return _replace(text, [span for start in starts for span in self._find(text, start)])

    def mask_message(self, text: str) -> str:
        """For a text of which only the start will be shown. It is quick whatever the length."""
        return self.mask(text if len(text) <= _MAX_MESSAGE else f"{text[:_MAX_MESSAGE]}...")

    async def mask_long(self, text: str) -> str:
        """The same as `mask`, but lets the event loop run between windows."""
        await self.prepare()
        spans: list[Span] = []
        for start in range(0, len(text), _WINDOW):
            if start:
                await asyncio.sleep(0)
            spans += self._find(text, start)
        return _replace(text, spans)

    def _find(self, text: str, start: int) -> Iterator[Span]:
        if not self._indexes:
            return
        window = text[start : start + _WINDOW + _OVERLAP]
        for quoting in (QUOTING, _QUOTING_ONLY) if _ESCAPE.search(window) else (QUOTING,):
            for first, last in self._find_unquoted(window, quoting):
                yield start + first, start + last
        for index in self._indexes:
            yield from index.find_words(text, start, start + _WINDOW)

    def _find_unquoted(self, text: str, quoting: re.Pattern[str]) -> Iterator[Span]:
        bare = quoting.sub("", text)
        keys = [bare[at : at + SHORT] for at in range(len(bare) - SHORT + 1)]
        positions: list[int] = []
        for index in self._indexes:
            for first, last, spelling in index.find(bare, keys):
                positions = positions or _positions_outside(quoting, text)
                start, end = positions[first], positions[last - 1] + 1
                if spelling in index.quoted_ends:
                    start = len(text[:start].rstrip(QUOTES))
                    end = len(text) - len(text[end:].lstrip(QUOTES))
                # The user name "appuser" must not hide the words "app user".
                other_words = " " in text[start:end] and not _LINE_BREAK.search(text, start, end)
                if not (other_words and index.is_one_short_word(spelling)):
                    yield start, end


def _shared_index(values: frozenset[str]) -> Index:
    index = _indexes.setdefault(values, Index(values))
    if sum(map(len, values)) > _LARGE and index not in _recent:
        _recent.append(index)
    return index


def _positions_outside(quoting: re.Pattern[str], text: str) -> list[int]:
    positions, start = list[int](), 0
    for found in quoting.finditer(text):
        positions += range(start, found.start())
        start = found.end()
    return [*positions, *range(start, len(text))]


def _replace(text: str, spans: list[Span]) -> str:
    """Every match is found before any is replaced, so secrets that overlap leave no remnant."""
    pieces: list[str] = []
    position = 0
    for start, end in sorted(spans):
        if start >= position:
            pieces += (text[position:start], MASK)
        position = max(position, end)
    return "".join(pieces) + text[position:]
