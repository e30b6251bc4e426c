"""Label selectors, matched here and not by the server.

A server-side filter would hide an object that stops matching while it still has our finalizer.
"""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache

_TERMS = re.compile(r"(?:[^,(]|\([^)]*\))+")
_TERM = re.compile(r"(!?)([^\s!=]+)\s*(?:(==?|!=)\s*(.*)|\s(in|notin)\s*\((.*)\))?")

Selector = Callable[[Mapping[str, str]], bool]


@lru_cache(maxsize=256)
def parse_selector(text: str) -> Selector:
    terms = [_parse_term(term.strip()) for term in _TERMS.findall(text)]
    return lambda labels: all(term(labels) for term in terms)


def _parse_term(text: str) -> Selector:
    match = _TERM.fullmatch(text)
    if match is None:
        raise ValueError(f"not a label selector: {text!r}")
    absent, key, comparison, value, membership, members = match.groups()
    if not comparison and not membership:
        return lambda labels: (key in labels) != bool(absent)
    values = {value} if comparison else {member.strip() for member in members.split(",")}
    negated = (comparison or membership) in ("!=", "notin")
    return lambda labels: (labels.get(key) in values) != negated
