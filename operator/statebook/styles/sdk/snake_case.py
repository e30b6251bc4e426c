"""Spells a spec's keys as ansible-operator does, oddities included: roles depend on the result."""

import re
from functools import lru_cache
from typing import Any

_ACRONYMS = ("HTTP", "URL", "IP")
_TWO_NUMBERS = re.compile(r"([A-Za-z])([0-9]+)([A-Za-z][0-9]+)")
_WORD = re.compile(r".+?(?:(?=[A-Z][a-z])|[a-z](?=[A-Z])|\Z)", re.DOTALL)
"""Ends before a capitalised word, or after a small letter that a capital follows."""


def snake_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {snake_case(key): snake_keys(item) for key, item in value.items()}
    return [snake_keys(item) for item in value] if isinstance(value, list) else value


def snake_case(key: str) -> str:
    """A long key is not cached, as it would stay in memory after its object has gone."""
    return _spelt(key) if len(key) <= 256 else _spelt.__wrapped__(key)


@lru_cache(maxsize=4096)
def _spelt(key: str) -> str:
    text = spaced = _TWO_NUMBERS.sub(r"\1 \2 \3", key).strip(" ")
    for acronym in _ACRONYMS:
        text = _set_apart(acronym, text)
    words = [word for part in re.split("[ _-]", text) for word in _WORD.findall(part) or [""]]
    capitalised = re.match("[A-Z]", spaced) and words[0].upper() not in _ACRONYMS
    return ("_" if capitalised else "") + "_".join(words).lower()


def _set_apart(acronym: str, text: str) -> str:
    """Its first occurrence becomes a word, together with a plural's s."""
    if not (match := re.search(f"{acronym}s?", text)):
        return text
    before, word, after = text[: match.start()], match[0].upper(), text[match.end() :]
    if not after:
        return f"{before}_{word}"
    return f"{before}_{word}_{after}" if before else f"{word}_{after}"
