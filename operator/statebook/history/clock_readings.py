"""Finds the present time in a diff, as in a `last-updated` annotation or a template's header.

It differs in each preview and again in the real run, so a plan that covered it could never be
applied. Any other time, such as that of a snapshot to restore, is a part of the change.
"""

import re
from contextlib import suppress
from datetime import UTC, datetime

_TIME = re.compile(
    r"(?P<iso>\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?)"
    r"|\b[A-Z][a-z]{2} (?P<day>[A-Z][a-z]{2} +\d\d? \d\d:\d\d:\d\d)(?: \S{1,5})? (?P<year>\d{4})"
    r"|\b(?P<epoch>\d{10})(?:\.\d+)?\b"
)
"""ISO 8601, the output of `date`, and seconds since 1970."""
_ADDED_LINE = re.compile(r"^\+.*", re.MULTILINE)


def without_clock_readings(diff: str, since: float, until: float) -> str:
    """Blanks the times from `since` to `until` in the lines that it adds."""

    def blanked(found: re.Match[str]) -> str:
        is_now = any(int(since) <= each <= until for each in _meanings(found))
        return "(now)" if is_now else found[0]

    return _ADDED_LINE.sub(lambda line: _TIME.sub(blanked, line[0]), diff)


def _meanings(found: re.Match[str]) -> list[float]:
    """A time without an offset may be in UTC or in the operator's own zone."""
    if found["epoch"]:
        return [float(found["epoch"])]
    with suppress(ValueError, OverflowError):
        if found["iso"]:
            moment = datetime.fromisoformat(found["iso"])
        else:
            moment = datetime.strptime(f"{found['day']} {found['year']}", "%b %d %H:%M:%S %Y")
        return [moment.timestamp(), moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()]
    return []
