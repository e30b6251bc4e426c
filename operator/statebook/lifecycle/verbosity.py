"""The annotation `statebook.dev/verbosity`, which both styles of watch read."""

import re
from collections.abc import Mapping

VERBOSITY = "statebook.dev/verbosity"


def read_verbosity(annotations: Mapping[str, str], most: int) -> tuple[int, str | None]:
    """How many times -v, and a warning. Verbose output shows much, so the author sets `most`."""
    text = annotations.get(VERBOSITY, "").strip() or "0"
    if not re.fullmatch(r"[0-9]{1,9}", text):
        return 0, f"The annotation {VERBOSITY} is ignored: {text[:40]!r} is not a whole number."
    if int(text) > most:
        return most, f"The annotation {VERBOSITY} counts as {most}, the watch's maxVerbosity."
    return int(text), None
