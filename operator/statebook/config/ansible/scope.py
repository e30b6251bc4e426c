"""Where Ansible looks for a file that a task names by a relative path."""

import glob
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from statebook.config.ansible.layout import entries, is_folder, joined
from statebook.config.ansible.variables import PLAYBOOK_DIR, ROLE_PATH

_SUBFOLDERS = ("", "tasks", "templates", "files", "vars")


@dataclass(frozen=True)
class Scope:
    folder: Path
    """That of the file which holds the task."""
    playbook_folder: Path
    role: Path | None = None

    @cached_property
    def search_path(self) -> set[Path]:
        bases = {self.folder, self.playbook_folder, self.role or self.folder}
        return set(filter(is_folder, (base / part for base in bases for part in _SUBFOLDERS)))

    def matches(self, pattern: str, bases: Iterable[Path]) -> Iterator[Path]:
        """An absolute path has none, nor has a pattern so loose that it would fit anything."""
        start, _, rest = pattern.partition("/")
        if start in (PLAYBOOK_DIR, ROLE_PATH):
            own = self.playbook_folder if start == PLAYBOOK_DIR else self.role
            bases, pattern = [own] if own else [], f"./{rest}"
        elif start in ("", "*"):
            return
        if "\0" in pattern or "\n" in pattern or ("*" in pattern and not pattern.strip("*./")):
            return
        for base in bases:
            for match in glob.glob(pattern.replace("[", "[[]"), root_dir=base):  # noqa: PTH207
                path = joined(base, match)
                if "*" not in pattern or path in entries(path.parent):
                    yield path
