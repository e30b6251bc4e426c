"""A control plane that outlives the command which started it.

It is owned by `python -m statebook.local.background FOLDER`. That folder holds the process's id,
its log and, once the cluster is ready, a kubeconfig.
"""

import contextlib
import fcntl
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import platformdirs
import psutil

from statebook.errors import ConfigError, StatebookError
from statebook.local.binaries import kubernetes_programs
from statebook.local.control_plane import ControlPlane
from statebook.local.sandbox import Program

MODULE = "statebook.local.background"


class BackgroundCluster:
    def __init__(self, name: str) -> None:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,62}", name):
            raise ConfigError(f"{name!r} is no name for a cluster: use letters, digits, - and _")
        self.folder = platformdirs.user_state_path("statebook").absolute() / "clusters" / name
        self.kubeconfig = self.folder / "kubeconfig"

    def is_up(self) -> bool:
        return self._owner() is not None and self.kubeconfig.exists()

    def up(self) -> bool:
        """Start it, unless it is up already. Returns whether it was started."""
        kubernetes_programs()  # here, where the user sees the progress of a download
        with self._turn():
            if self.is_up():
                return False
            self._remove()
            self.folder.mkdir(mode=0o700)
            log = self.folder / "log"
            with log.open("wb") as output:
                process = subprocess.Popen(
                    [sys.executable, "-P", "-m", MODULE, self.folder],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
            try:
                (self.folder / "pid").write_text(str(process.pid))
                Program("The control plane", process, log).wait_until(self.kubeconfig.exists)
            except BaseException:
                self._remove()
                raise
            return True

    def down(self) -> bool:
        """Stop it and remove its files. Returns whether it was running."""
        with self._turn():
            return self._remove()

    def _remove(self) -> bool:
        if owner := self._owner():
            owner.terminate()
            deadline = time.monotonic() + 30
            while self._owner():
                if time.monotonic() > deadline:
                    owner.kill()
                time.sleep(0.05)
        shutil.rmtree(self.folder, ignore_errors=True)
        return owner is not None

    def _owner(self) -> psutil.Process | None:
        """After a reboot the recorded id may be a stranger's, so its command is checked."""
        with contextlib.suppress(OSError, ValueError, psutil.Error):
            process = psutil.Process(int((self.folder / "pid").read_text()))
            if process.cmdline()[-2:] == [MODULE, str(self.folder)]:
                return process
        return None

    @contextlib.contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            self.folder.parent.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StatebookError(
                f"{error}. Set XDG_STATE_HOME to a folder that you can write to."
            ) from error
        descriptor = os.open(self.folder.parent, os.O_RDONLY)
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)


def _serve(folder: Path) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        with ControlPlane() as control_plane:
            shutil.copy(control_plane.kubeconfig, folder / "partial")
            (folder / "partial").rename(folder / "kubeconfig")
            while True:
                time.sleep(3600)
    except StatebookError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
