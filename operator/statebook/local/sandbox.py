"""A private folder, loopback ports and programs that end together, however their owner ends."""

import contextlib
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from statebook.errors import StatebookError

START_TIMEOUT = 120.0


class Program:
    """A running program, and the file that collects what it prints."""

    def __init__(self, name: str, process: subprocess.Popen[bytes], log: Path) -> None:
        self.name = name
        self.process = process
        self.log = log

    @property
    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def stop(self, stop_signal: int = signal.SIGKILL, timeout: float = 10) -> int:
        """Signal it, kill it if it outlasts the timeout, and return its exit status."""
        self.process.send_signal(stop_signal)
        try:
            return self.process.wait(timeout)
        except subprocess.TimeoutExpired:
            self.process.kill()
            return self.process.wait()

    def wait_until(self, ready: Callable[[], object], *needs: "Program") -> None:
        """Fail as soon as this program, or one that it needs, has exited."""
        deadline = time.monotonic() + START_TIMEOUT
        while not ready():
            for program in (*needs, self):
                if (status := program.process.poll()) is not None:
                    raise program.failure(f"exited with status {status}")
            if time.monotonic() > deadline:
                raise self.failure(f"was not ready after {START_TIMEOUT:.0f} s")
            time.sleep(0.1)

    def failure(self, what: str) -> StatebookError:
        tail = "\n".join(self.output.splitlines()[-30:])
        return StatebookError(f"{self.name} {what}. Its last output:\n{tail}")


class Sandbox:
    """Its programs are outside the terminal's process group: Ctrl-C reaches only their owner."""

    def __init__(
        self, name: str, stop_signal: int = signal.SIGKILL, parent: Path | None = None
    ) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix=f"statebook-{name}-", dir=parent))
        self._stop_signal = stop_signal
        self._programs: list[Program] = []
        self._reserved: list[socket.socket] = []
        janitor = Path(__file__).with_name("janitor.py")
        self._janitor = subprocess.Popen(
            [sys.executable, "-I", "-S", janitor, self.folder, str(int(stop_signal))],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def reserve_port(self) -> int:
        """A loopback port that stays ours, also while the server on it restarts.

        Linux gives a bound port to nobody who asks for a free one, yet lets a server that names
        it listen there if both sockets have SO_REUSEADDR. Elsewhere it is merely free right now.
        """
        holder = socket.socket()
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        port: int = holder.getsockname()[1]
        self._reserved.append(holder)
        if sys.platform != "linux":
            holder.close()
        return port

    def start(self, name: str, command: Sequence[str | Path], **options: Any) -> Program:
        """Options are those of `Popen`. Programs of one name append to one log."""
        log = self.folder / f"{name}.log"
        with log.open("ab") as output:
            try:
                process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    process_group=self._janitor.pid,
                    **{"cwd": self.folder, **options},
                )
            except OSError as error:
                raise StatebookError(f"cannot start {name}: {error}") from error
        self._programs.append(Program(name, process, log))
        return self._programs[-1]

    def close(self) -> None:
        if self._janitor.returncode is not None:
            return
        while self._programs:
            self._programs.pop().stop(self._stop_signal)
        for holder in self._reserved:
            holder.close()
        shutil.rmtree(self.folder, ignore_errors=True)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self._janitor.pid, signal.SIGKILL)
        with self._janitor:  # closes the pipe and reaps it
            pass
