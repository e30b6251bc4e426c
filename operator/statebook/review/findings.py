"""What a check found, and where."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from statebook.config.files.mistakes import Place, shown
from statebook.errors import StatebookError


@dataclass(frozen=True)
class Finding:
    message: str
    where: str = ""
    """`file:line`, unless the message begins with its own."""
    warning: bool = False
    """The operator can work in spite of it."""

    def __str__(self) -> str:
        parts = (self.where, "warning" if self.warning else "", self.message)
        return ": ".join(filter(None, parts))


def at_line(file: Path | str, line: int = 0) -> str:
    return shown(Path(file)) + (f":{line}" if line else "")


def at(place: Place) -> str:
    return at_line(place.mistakes.file, place.line)


def findings_of(error: StatebookError) -> Iterator[Finding]:
    """The readers of a project's files report one mistake a line."""
    return map(Finding, str(error).splitlines())
