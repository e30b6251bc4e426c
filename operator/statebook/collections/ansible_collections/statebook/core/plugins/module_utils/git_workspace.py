"""A private folder in which git and kustomize run, within limits on time and disk."""

import os
import resource
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

from .sync_failure import Failure

_MIB = 1024 * 1024


class Exited(Failure):
    """A program has failed. The text is what it printed, on one line."""


class Workspace:
    def __init__(self, folder: Path, timeout: float, limit_mib: int) -> None:
        self.folder, self._timeout, self._limit_mib = folder, timeout, limit_mib

    def run(
        self,
        command: Sequence[str],
        environment: Mapping[str, str],
        given: bytes = b"",
        bounded: bool = True,
    ) -> bytes:
        """Returns the output. The kernel stops a `bounded` program at the room that is left.

        That covers its output, which goes through a file, and so bounds our memory as well.
        """
        name = f"{Path(command[0]).name} {command[1]}"
        room = self.room() if bounded else None
        with tempfile.TemporaryFile(dir=self.folder) as output:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.PIPE,
                    stdout=output if bounded else subprocess.PIPE,
                    stderr=subprocess.PIPE,
                    cwd=self.folder,
                    env={"HOME": str(self.folder), "LC_ALL": "C", **environment},
                    start_new_session=True,
                    preexec_fn=partial(_limit_files, room) if room else None,
                )
            except FileNotFoundError:
                raise Failure(f"{command[0]} is not installed where the operator runs") from None
            with process:
                try:
                    printed, complaint = process.communicate(given, self._timeout)
                except subprocess.TimeoutExpired:
                    os.killpg(process.pid, signal.SIGKILL)  # also ssh, or git's helper for HTTP
                    raise Failure(f"{name} took longer than {self._timeout:g}s") from None
            if bounded:
                output.seek(0)
                printed = output.read()
                self.room(needed=len(printed))
        if process.returncode:
            raise Exited(" ".join(complaint.decode(errors="replace").split()))
        return printed

    def room(self, needed: int = 0) -> int:
        """The bytes that are left. Fails unless they are more than `needed`."""
        used = sum(
            Path(folder, name).lstat().st_size
            for folder, _, names in os.walk(self.folder)
            for name in names
        )
        if (left := self._limit_mib * _MIB - used) <= needed:
            raise Failure(
                f"the repository needs more than the limit of {self._limit_mib} MiB on disk. "
                "Narrow path, let the server send partial clones (uploadpack.allowFilter), "
                "or raise the operator's disk_limit_mib"
            )
        return left


def _limit_files(size: int) -> None:
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # passing the limit would dump one
