"""Notices edits to a project by comparing its files' times and sizes."""

import contextlib
import os
from pathlib import Path

SKIPPED = {"__pycache__", "node_modules", "docs", "molecule", "tests"}


class Edits:
    def __init__(self, root: Path) -> None:
        self._root = root
        self._seen = self._scan()

    def since_last(self) -> set[Path]:
        """The files that changed, came or went."""
        before, self._seen = self._seen, self._scan()
        return {path for path, _ in before.items() ^ self._seen.items()}

    def _scan(self) -> dict[Path, tuple[int, int]]:
        found = {}
        for folder, folders, files in os.walk(self._root):
            if "pyvenv.cfg" in files and Path(folder) != self._root:
                folders.clear()
                continue
            folders[:] = [name for name in folders if name[0] != "." and name not in SKIPPED]
            for path in (Path(folder, name) for name in files if name[0] != "."):
                with contextlib.suppress(OSError):  # an editor's temporary file, gone again
                    status = path.stat()
                    found[path] = (status.st_mtime_ns, status.st_size)
        return found
