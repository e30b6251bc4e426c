"""Collects the mistakes in a file, so that its author sees them all at once."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from statebook.errors import ConfigError

Steps = tuple[str | int, ...]
"""The keys and indexes that lead from a document's root to a value."""

MOST_SHOWN = 50


@dataclass
class Mistakes:
    file: Path
    found: list[tuple[int, str]] = field(default_factory=list)

    def add(self, line: int, message: str) -> None:
        self.found.append((line, message))

    def error(self) -> ConfigError:
        found = sorted(dict.fromkeys(self.found), key=lambda mistake: mistake[0])
        lines = [f"{shown(self.file)}:{line}: {message}" for line, message in found[:MOST_SHOWN]]
        if len(found) > MOST_SHOWN:
            lines.append(f"... and {len(found) - MOST_SHOWN} more")
        return ConfigError("\n".join(lines))

    def raise_any(self) -> None:
        if self.found:
            raise self.error()


@dataclass(frozen=True)
class Place:
    """A spot in a document where a mistake can be reported. `place / "key"` is one step in."""

    mistakes: Mistakes
    lines: Mapping[Steps, int]
    steps: Steps = ()

    def __truediv__(self, step: str | int) -> "Place":
        return replace(self, steps=(*self.steps, step))

    @property
    def line(self) -> int:
        """Of this value, or of the nearest one around it if it is missing or came by an alias."""
        outwards = (self.steps[:length] for length in range(len(self.steps), -1, -1))
        return next((self.lines[steps] for steps in outwards if steps in self.lines), 1)

    def report(self, message: str) -> None:
        self.mistakes.add(self.line, message)


def shown(path: Path) -> str:
    """As short as it can be while an editor or a terminal still finds it."""
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def quoted(text: object) -> str:
    whole = str(text)
    return f'"{whole}"' if len(whole) <= 120 else f'"{whole[:120]}..."'


def fold(word: str) -> str:
    """What `ImportRequested`, `import_requested` and `IMPORT-REQUESTED` have in common."""
    return word.casefold().replace("_", "").replace("-", "").replace(" ", "")


def nearest(word: str, valid: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_fold = {fold(choice): choice for choice in valid}
    close = difflib.get_close_matches(fold(word[:200]), by_fold, n=1, cutoff=cutoff)
    return by_fold[close[0]] if close else None


def hint(word: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown word: the nearest valid one, else all of them."""
    choices = list(valid)
    if close := nearest(word, choices):
        return f'; did you mean "{close}"?'
    return f"; choose from {', '.join(choices[:20])}" if choices else ""
