"""What an entry says about credentials: those it publishes, unlocks its files with, and acts by."""

from dataclasses import dataclass
from pathlib import Path

from statebook.lifecycle.rules import FieldPath


@dataclass(frozen=True)
class ConnectionSecret:
    name_from: FieldPath | None = None
    suffix: str | None = None
    """Follows the object's name, where `name_from` gives none."""
    keep_for_deletion: bool = True


@dataclass(frozen=True)
class VaultPassword:
    dependency: str
    key: str
    files: tuple[Path, ...] = ()
    """Where its vaults may be: the project's folder, and the files that it uses outside that."""


@dataclass(frozen=True)
class ServiceAccount:
    name_from: FieldPath | None = None
    default: str | None = None
