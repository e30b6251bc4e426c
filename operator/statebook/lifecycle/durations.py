"""Durations as Go writes them (`1h30m`, `500ms`) or in seconds, and times as Kubernetes does."""

import re
from datetime import UTC, datetime
from typing import Annotated

from pydantic import BeforeValidator, PlainSerializer

LONGEST = 10 * 366 * 86400.0

_UNITS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3}
_UNITS |= {"s": 1.0, "m": 60.0, "h": 3600.0}
_NUMBER = r"[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20}"
_PART = re.compile(f"({_NUMBER})({'|'.join(_UNITS)})")


def parse_duration(value: object) -> float:
    """Seconds, from zero to ten years. Anything else is a ValueError that says what is valid."""
    seconds = _seconds(value)
    if seconds is None or not 0 <= seconds <= LONGEST:
        raise ValueError(
            f"{str(value)[:40]!r} is not a duration; write one like 30s, 5m or 1h30m "
            "(hours are the largest unit), or a number of seconds, up to ten years"
        )
    return float(seconds)


def _seconds(value: object) -> float | None:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return value
    if not isinstance(value, str) or not 0 < len(text := value.strip()) <= 100:
        return None
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if _PART.sub("", text):
        return None
    return sum(float(number) * _UNITS[unit] for number, unit in _PART.findall(text))


def format_duration(seconds: float) -> str:
    if 0 < seconds < 0.9995:
        return f"{round(seconds * 1000)}ms"
    minutes, rest = divmod(round(seconds), 60)
    parts = zip((*divmod(minutes, 60), rest), "hms", strict=True)
    return "".join(f"{count}{unit}" for count, unit in parts if count) or "0s"


def format_time(seconds: float, precision: str = "milliseconds") -> str:
    # Rounded first: isoformat truncates, and a time must survive being read and written again.
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


def _parse_time(text: object) -> float:
    """Only one that can be written again, also with the longest duration added."""
    moment = datetime.fromisoformat(str(text))
    if not 1000 <= moment.year <= 9000:
        raise ValueError(f"the year {moment.year} is out of range")
    return moment.timestamp()


Time = Annotated[
    float,
    BeforeValidator(_parse_time),
    PlainSerializer(lambda seconds: format_time(seconds)),
]
"""Seconds since the epoch in memory, and RFC 3339 when stored."""
