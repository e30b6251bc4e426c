"""A run as it crosses from the operator to the run's own process."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

FILES_VARIABLE = "STATEBOOK_FILES"


@dataclass(frozen=True)
class Job:
    """Holds built-in types only, so that reading it imports nothing of the operator."""

    source: Path | str
    """A playbook's path or a role's name."""
    tasks_from: str | None
    inputs: dict[str, Any]
    vars: dict[str, Any]
    kubeconfig: dict[str, Any] | None
    environment: dict[str, str]
    """The operator's, with the run's own on top."""
    arguments: tuple[str, ...]
    files: dict[str, bytes]
    gathers: bool = False
    """The play around a role gathers facts, unless ANSIBLE_GATHERING is `explicit`."""
    as_sdk: bool = False
    workspace: Path | None = None
    """Where a role works. None is the run's own folder."""
