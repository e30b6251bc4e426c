"""The folder that holds an executor's run folders, and the removal of both."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path

from statebook.execution import processes

PREFIX = "statebook-runs-"

_MAX_PARENT = 103 - len(f"/{PREFIX}12345678/1234567/tmp/pymp-12345678/listener-12345678")
"""From 2.21, ansible-core keeps a socket that deep, and a socket's path must fit in 103 bytes."""


@contextmanager
def runs_folder() -> Iterator[Path]:
    """A private folder, locked while in use: one that nobody has locked was left by a crash."""
    parent = _parent()
    _sweep(parent)
    while True:
        folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
        # Another operator's sweep may take the folder in the moment before it is locked.
        with suppress(FileNotFoundError, BlockingIOError):
            lock = _lock(folder)
            if folder.exists():
                break
            os.close(lock)
    try:
        yield folder
    finally:
        remove(folder)
        os.close(lock)


def end_orphaned_run(folder: Path) -> None:
    """Do what the run's supervisor would have, had it lived."""
    processes.kill_labelled(folder)
    remove(folder)


def remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():  # a playbook left a folder that is not writable
        with suppress(OSError):
            _open_up(folder)
        shutil.rmtree(folder, ignore_errors=True)


def _open_up(folder: Path) -> None:
    folder.chmod(0o700)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            _open_up(entry)


def _parent() -> Path:
    """TMPDIR, unless no playbook could start there, as is the case with macOS's own."""
    usual, short = Path(tempfile.gettempdir()).resolve(), Path("/tmp").resolve()
    if len(bytes(usual)) <= _MAX_PARENT or not os.access(short, os.W_OK):
        return usual
    release = tuple(map(int, version("ansible-core").split(".")[:2]))
    return short if release >= (2, 21) else usual


def _sweep(parent: Path) -> None:
    for folder in parent.glob(f"{PREFIX}*"):
        with suppress(OSError):
            if folder.lstat().st_uid == os.geteuid():
                lock = _lock(folder)
                for run in folder.glob("[0-9]*"):
                    end_orphaned_run(run)
                remove(folder)
                os.close(lock)


def _lock(folder: Path) -> int:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        os.close(descriptor)
        raise
    return descriptor
