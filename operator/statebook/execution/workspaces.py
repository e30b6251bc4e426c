"""The folders in which roles work, each kept from one run to the next.

Ansible resolves a relative path against its playbook's folder. A role has no playbook, so the one
that is written around it goes here, and `lookup('password', 'secret')` finds its file again.

Guarantees
- A workspace is private to the operator's user, and goes with the operator's process.
- Between runs it holds at most `LIMIT` bytes. One in which a role left nothing does not exist.
"""

import os
from contextlib import suppress
from pathlib import Path

from statebook.execution.folders import remove

LIMIT = 64 * 1024 * 1024
PLAYBOOK = ".statebook-role.yml"

_BLOCK = 4096
"""The least that a file or folder counts for, which also bounds their number."""

_BESIDE_A_PLAYBOOK = ("library", "module_utils", "_plugins", "vars", "files", "templates")
"""The endings of the folders that Ansible looks for next to a playbook."""


def write_playbook(folder: Path, text: str, root: Path) -> Path:
    """It finds plugins and files as if it stood in the project's `root`."""
    folder.mkdir(mode=0o700, exist_ok=True)
    for entry in root.iterdir():
        if entry.name.endswith(_BESIDE_A_PLAYBOOK):
            with suppress(FileExistsError):  # left by a run that was cancelled
                (folder / entry.name).symlink_to(entry)
    (folder / PLAYBOOK).write_text(text, encoding="utf-8")
    return folder / PLAYBOOK


def tidy(folder: Path) -> list[str]:
    """After a run. Returns the names of what had to go to keep the limit.

    The largest entries go first, so a password outlives a download. Each goes whole, because half
    a checkout would be worse than none.
    """
    dropped = []
    with suppress(OSError):
        for entry in folder.iterdir():
            is_link = entry.is_symlink() and entry.name.endswith(_BESIDE_A_PLAYBOOK)
            if is_link or entry.name == PLAYBOOK:
                entry.unlink()
        sizes = sorted((_size(entry), entry) for entry in folder.iterdir())
        total = sum(size for size, _ in sizes)
        while total > LIMIT:
            size, entry = sizes.pop()
            if entry.is_dir() and not entry.is_symlink():
                remove(entry)
            else:
                entry.unlink()
            total -= size
            dropped.append(entry.name)
        if not sizes:
            folder.rmdir()
    return dropped


def _size(entry: Path) -> int:
    """Links are not followed."""
    paths = [entry]
    if not entry.is_symlink():
        paths += (Path(top, name) for top, dirs, files in os.walk(entry) for name in dirs + files)
    return sum(max(path.lstat().st_size, _BLOCK) for path in paths)
