"""The project that a person's command is about."""

from pathlib import Path

from statebook.config.load import load_project
from statebook.config.watch import Project


def project_at_hand(watches_file: Path | None) -> Project | None:
    """Whoever looks after a cluster need not have the operator's source."""
    path = watches_file or Path("watches.yaml")
    return load_project(path) if watches_file or path.exists() else None
