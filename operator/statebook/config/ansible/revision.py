"""A hash that changes when what a kind's playbooks do may have changed, and only then."""

import hashlib
import json
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from statebook.config.watch import Playbook, Role


def revision(
    playbooks: Mapping[str, Playbook],
    variables: Mapping[str, Any],
    sources: Collection[Path],
    root: Path,
) -> str:
    """Nothing about the checkout goes in: not its place, its times, its modes or its line ends."""

    def label(source: Path | Role) -> str:
        if isinstance(source, Role):
            return f"{label(Path(source.name))}:{source.tasks_from or ''}"
        return source.relative_to(root).as_posix() if source.is_relative_to(root) else source.name

    content = {
        "states": {state: label(playbook.source) for state, playbook in playbooks.items()},
        "vars": variables,
        "files": sorted((label(path), _digest(path)) for path in sources),
    }
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def _digest(path: Path) -> str:
    digest = hashlib.sha256()
    try:
        with path.open("rb") as file:
            while block := file.read(2**20):
                digest.update(block.replace(b"\r", b""))
    except OSError:
        return "unreadable"  # The run that needs it will say so, with the task.
    return digest.hexdigest()
