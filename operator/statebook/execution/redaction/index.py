"""Finds secrets in text by hash lookups, at a cost that does not grow with their size or number.

Each spelling loses its quoting and is cut into patterns, which are filed under their first SHORT
characters. Chunks cover a spelling from end to end, so a whole value is always found. Smaller
pieces find a value that was cut, and a match then grows for as long as the text agrees.
"""

import base64
import re
import threading
from bisect import bisect_left
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import compress

from statebook.execution.redaction.spellings import (
    QUOTES,
    QUOTING,
    escaped,
    in_base64,
    in_urls,
    passwords_in,
    quoted,
)

Span = tuple[int, int]

SHORT = 6
"""A spelling shorter than this is masked only as a whole word: "app" leaves "apply" readable."""

_CHUNK = 128
_PIECE = 16
_ENCODED_PIECES = 4096
"""A value has a dozen encodings. To save memory, only this much of each is cut into pieces."""
_DEFERRED_FROM = 4096
"""A longer value in bulk has only its first chunk filed, until a text shows that. Few ever do."""

_ADDRESS = re.compile(r"(?=.*(\.|://))[a-z0-9.:/-]+")
"""The host in a connection string or known_hosts is no secret, and messages need to name it."""
_ELLIPSIS = re.compile(r"\[?\.\.\.|…")


class Index:
    def __init__(self, secrets: Iterable[str]) -> None:
        self._lengths: dict[str, tuple[int, ...]] = {}
        """Of the patterns that start with each key."""
        self._patterns: dict[str, tuple[str, int]] = {}
        """The spelling that each was cut from, and where."""
        self._deferred: dict[str, str] = {}
        """Spellings by their first chunk."""
        self._beginnings: list[str] = []
        self._words: set[str] = set()
        self._word_lengths: dict[str, set[int]] = {}
        """Of the words that start with each character."""
        self._spaced: set[str] = set()
        """Short patterns of values that have white space in them."""
        self.quoted_ends: set[str] = set()
        """Spellings of values that begin or end with a quote, which is part of the secret."""
        self._building = deque([self._build(secrets)])
        self._lock = threading.Lock()

    def build_some(self) -> bool:
        """Does a few milliseconds of the work. Returns whether any is left."""
        with self._lock:
            while self._building:
                if next(self._building[0], False):
                    return True
                self._building.popleft()
            return False

    def extend(self, secrets: Iterable[str], in_bulk: Iterable[str]) -> None:
        """Those `in_bulk` are found only plain or in base64, which is far cheaper to prepare."""
        with self._lock:
            self._building += (self._build_in_bulk(in_bulk), self._build(secrets))

    def find(self, text: str, keys: list[str]) -> Iterator[tuple[int, int, str]]:
        """Each match and its spelling. `text` has no quoting, and `keys` start at each position."""
        covered = 0
        # Few positions start a pattern, so they are picked out without a loop in Python.
        for start in compress(range(len(keys)), map(self._lengths.__contains__, keys)):
            for length in self._lengths[keys[start]]:
                end = start + length
                if self._deferred:
                    self._file_the_rest(text[start:end])
                if covered < end <= len(text) and (found := self._patterns.get(text[start:end])):
                    spelling, offset = found
                    before = _agree(_behind(text, start), _behind(spelling, offset))
                    after = _agree(_ahead(text, end), _ahead(spelling, offset + length))
                    if length >= _PIECE:  # the caller may yet turn a shorter one down
                        covered = end + after
                    yield start - before, end + after, spelling
            dots = _ELLIPSIS.search(text, start + SHORT, start + 2 * _PIECE)
            if dots and (beginning := self._value_that_begins(text[start : dots.start()])):
                yield start, dots.start(), beginning

    def find_words(self, text: str, start: int, end: int) -> Iterator[Span]:
        """Values too short for a pattern, in `text` as it is."""
        if not self._words:
            return
        for position in range(start, min(end, len(text))):
            for length in self._word_lengths.get(text[position], ()):
                word = text[position : position + length]
                span = position, position + len(word)
                if word in self._words and (len(word) >= SHORT or _is_whole_word(text, *span)):
                    yield span

    def is_one_short_word(self, spelling: str) -> bool:
        return len(spelling) < _PIECE and spelling not in self._spaced

    def _value_that_begins(self, text: str) -> str | None:
        at = bisect_left(self._beginnings, text)
        return next((one for one in self._beginnings[at : at + 1] if one.startswith(text)), None)

    def _build(self, secrets: Iterable[str]) -> Iterator[bool]:
        for secret in secrets:
            for value in {secret, secret.strip(), *passwords_in(secret)}:
                for spelling in escaped(value):
                    yield from self._add(spelling, len(spelling))
                for encode in (in_urls, in_base64):
                    for spelling in encode(value):
                        yield from self._add(spelling, _ENCODED_PIECES)
            # Lines get separated, as in a diff. One such as "}" or "---" gives nothing away.
            for line in {line.strip() for line in secret.splitlines()} - {secret.strip()}:
                if len(line) >= SHORT:
                    urls = in_urls(line) if len(secret) <= _ENCODED_PIECES else ()
                    for spelling in {*escaped(line), *urls}:
                        yield from self._add(spelling, 0)
        self._beginnings.sort()

    def _build_in_bulk(self, secrets: Iterable[str]) -> Iterator[bool]:
        for secret in secrets:
            for spelling in (secret, base64.b64encode(secret.encode(errors="replace")).decode()):
                bare = QUOTING.sub("", spelling)
                first = bare[:_CHUNK]
                defers = len(bare) > _DEFERRED_FROM and first not in self._patterns
                if defers:
                    self._deferred[first] = spelling
                yield from self._add(first if defers else spelling, 0)

    def _file_the_rest(self, first: str) -> None:
        if spelling := self._deferred.pop(first, None):
            del self._patterns[first]  # it names only itself as its spelling
            for _ in self._add(spelling, 0):
                pass
            self._beginnings.sort()

    def _add(self, spelling: str, pieces_until: int) -> Iterator[bool]:
        bare = QUOTING.sub("", spelling)
        if len(bare) < SHORT:
            for word in quoted(spelling) if spelling.strip() else ():
                self._words.add(word)
                self._word_lengths.setdefault(word[0], set()).add(len(word))
            yield True
            return
        if len(bare) < _PIECE and len(spelling.split()) > 1:
            self._spaced.add(bare)
        if spelling.strip() != spelling.strip().strip(QUOTES):
            self.quoted_ends.add(bare)
        self._beginnings.append(bare[: 2 * _PIECE])
        # Chunks overlap, so that one value becomes one mask.
        chunks = [*range(0, len(bare) - _CHUNK, _CHUNK - 1), max(len(bare) - _CHUNK, 0)]
        pieces = range(0, min(len(bare), pieces_until) - _PIECE + 1, _PIECE)
        for size, offsets in ((_CHUNK, chunks), (_PIECE, pieces)):
            for count, offset in enumerate(offsets):
                pattern = bare[offset : offset + size]
                if size == _CHUNK or not _ADDRESS.fullmatch(pattern):
                    self._patterns.setdefault(pattern, (bare, offset))
                    lengths = self._lengths.get(pattern[:SHORT], ())
                    if len(pattern) not in lengths:
                        self._lengths[pattern[:SHORT]] = (*lengths, len(pattern))
                if count % 500 == 0:
                    yield True


def _ahead(text: str, position: int) -> str:
    return text[position : position + _CHUNK]


def _behind(text: str, position: int) -> str:
    return text[max(position - _CHUNK, 0) : position][::-1]


def _agree(one: str, other: str) -> int:
    """How many characters both begin with."""
    if one == other:
        return len(one)
    differences = (at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b)
    return next(differences, min(len(one), len(other)))


def _is_whole_word(text: str, start: int, end: int) -> bool:
    before = text[max(start - 2, 0) : start]
    begins = not before[-1:].isalnum() or before in (r"\n", r"\r", r"\t")
    return begins and not text[end : end + 1].isalnum()
