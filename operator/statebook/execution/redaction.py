"""Masks the values of Secrets in text, in the spellings that playbooks tend to give them."""

import base64
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

MASK = "********"

SHORT = 6
"""A spelling shorter than this is masked only as a whole word: "app" leaves "apply" readable."""


class Redactor:
    def __init__(self, secrets: Iterable[str]) -> None:
        spellings = {spelling for secret in secrets for spelling in _spellings(secret)}
        self._spellings = [spelling for spelling in spellings if spelling.strip()]

    def mask(self, text: str) -> str:
        # Every match is found before any is replaced, so secrets that overlap leave no remnant.
        spans = sorted(span for spelling in self._spellings for span in _find(spelling, text))
        pieces: list[str] = []
        position = 0
        for start, end in spans:
            if start >= position:
                pieces += (text[position:start], MASK)
            position = max(position, end)
        return "".join(pieces) + text[position:]


def _find(spelling: str, text: str) -> Iterator[tuple[int, int]]:
    start = text.find(spelling)
    while start >= 0:
        end = start + len(spelling)
        if len(spelling) >= SHORT or _is_whole_word(text, start, end):
            yield start, end
        start = text.find(spelling, start + 1)


def _is_whole_word(text: str, start: int, end: int) -> bool:
    before = text[max(start - 2, 0) : start]
    begins = not before[-1:].isalnum() or before in (r"\n", r"\r", r"\t")
    return begins and not text[end : end + 1].isalnum()


def _spellings(secret: str) -> Iterator[str]:
    for value in {secret, secret.strip()}:
        yield from _escaped(value)
        yield from _base64(_encode(value))
    # Output is masked a line at a time. A line such as "}" or "---" gives nothing away.
    for line in secret.splitlines():
        if len(line.strip()) >= SHORT:
            yield from _escaped(line.strip())


def _escaped(value: str) -> set[str]:
    once = {value, shlex.quote(value).removeprefix("'").removesuffix("'")}
    once |= {value.replace("'", "''"), repr(_encode(value))[2:-1], *_quoted(value)}
    # Ansible prints results as JSON, which escapes again what a module has already escaped.
    twice = {again for spelling in once for again in _quoted(spelling)}
    raw = _encode(value)
    return once | twice | {quote(raw), quote(raw, safe=""), quote_plus(raw)}


def _quoted(value: str) -> set[str]:
    return {
        json.dumps(value)[1:-1],
        json.dumps(value, ensure_ascii=False)[1:-1],
        repr(value)[1:-1],
        repr(value + '"')[1:-2],  # as inside a longer string that holds both kinds of quote
    }


def _base64(raw: bytes) -> Iterator[str]:
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        whole = encode(raw).decode()
        yield whole
        if len(whole) > 76:  # as base64(1) and MIME wrap it
            yield from (line for line in re.findall(".{1,76}", whole) if len(line) >= SHORT)
        # Inside a longer text, as in "user:password", the value starts at one of three offsets.
        # The characters at either end also depend on its neighbours, so they are left out.
        for offset in range(3):
            first, last = -(-offset * 8 // 6), (offset + len(raw)) * 8 // 6
            if last - first >= SHORT - 2:
                yield encode(bytes(offset) + raw).decode()[first:last]


def _encode(value: str) -> bytes:
    try:
        return value.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        return value.encode(errors="surrogatepass")
