"""How the sync modules say that something went wrong."""

from collections.abc import Sequence

_MOST_SHOWN = 5


class Failure(Exception):
    """Its text is for the user. Trying again may help."""


class Refusal(Failure):
    """Trying again cannot help until the spec or a Secret changes."""


def summary(problems: Sequence[str]) -> str:
    """Short enough for a condition's message."""
    shown = [f"{problem.rstrip('. ')}." for problem in problems[:_MOST_SHOWN]]
    hidden = len(problems) - len(shown)
    return " ".join([*shown, f"And {hidden} more."] if hidden else shown)
