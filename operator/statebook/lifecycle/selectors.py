"""Label selectors, matched here and not by the server.

A server-side filter would hide an object that stops matching while it still has our finalizer.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import NamedTuple

_TERMS = re.compile(r"(?:[^,(]|\([^)]*\))+")
_TERM = re.compile(r"(!?)([^\s!=]+)\s*(?:(==?|!=)\s*(.*)|\s(in|notin)\s*\((.*)\))?")

Selector = Callable[[Mapping[str, str]], bool]


class Requirement(NamedTuple):
    key: str
    values: frozenset[str] | None
    """None is any value."""
    negated: bool

    def holds(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


@lru_cache(maxsize=256)
def parse_selector(text: str) -> Selector:
    terms = requirements_of(text)
    return lambda labels: all(term.holds(labels) for term in terms)


def requirements_of(text: str) -> list[Requirement]:
    return [_parse_term(term.strip()) for term in _TERMS.findall(text)]


def _parse_term(text: str) -> Requirement:
    match = _TERM.fullmatch(text)
    if match is None:
        raise ValueError(f"not a label selector: {text!r}")
    absent, key, comparison, value, membership, members = match.groups()
    if not comparison and not membership:
        return Requirement(key, None, bool(absent))
    values = {value} if comparison else {member.strip() for member in members.split(",")}
    return Requirement(key, frozenset(values), (comparison or membership) in ("!=", "notin"))
