"""`statebook run` as a child process, on ports of its own."""

import http.client
import os
import signal
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Self

from statebook.local.sandbox import Program, Sandbox


class Operator:
    """Its output covers every start, and can still be read after `close`."""

    _program: Program

    def __init__(
        self,
        watches_file: Path,
        kubeconfig: Path,
        flags: Sequence[str] = (),
        env: Mapping[str, str] | None = None,
    ) -> None:
        self.watches_file = watches_file.absolute()
        self._sandbox = Sandbox("operator", signal.SIGTERM)
        self._last_output: str | None = None
        self.health_port = self._sandbox.reserve_port()
        self.metrics_port = self._sandbox.reserve_port()
        self._command = [
            *(sys.executable, "-P", "-m", "statebook", "run"),
            *("--watches-file", str(self.watches_file)),
            *("--health-probe-bind-address", f"127.0.0.1:{self.health_port}"),
            *("--metrics-bind-address", f"127.0.0.1:{self.metrics_port}"),
            *flags,
        ]
        temp = self._sandbox.folder / "tmp"  # so that a killed operator leaves nothing either
        temp.mkdir()
        self._env = {
            **{name: value for name, value in os.environ.items() if name != "WATCH_NAMESPACE"},
            "KUBECONFIG": str(kubeconfig),
            "PYTHONUNBUFFERED": "1",
            "TMPDIR": str(temp),
            **(env or {}),
        }

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        return self._program.process.pid

    @property
    def exit_status(self) -> int | None:
        """None while it runs."""
        return self._program.process.poll()

    @property
    def log(self) -> Path:
        return self._program.log

    @property
    def output(self) -> str:
        return self._program.output if self._last_output is None else self._last_output

    def start(self, wait: bool = True) -> None:
        """Unless told not to wait, return once it is ready, or raise with its output."""
        self._program = self._sandbox.start("operator", self._command, env=self._env, cwd=None)
        if wait:
            self._program.wait_until(self.is_ready)

    def stop(self, timeout: float = 60) -> int:
        """SIGTERM. Returns the exit status."""
        return self._program.stop(signal.SIGTERM, timeout)

    def kill(self) -> None:
        """SIGKILL, to the operator's own process only."""
        self._program.stop(signal.SIGKILL)

    def restart(self) -> None:
        """Stop it if it runs, and start it as before."""
        self.stop()
        self.start()

    def is_ready(self) -> bool:
        connection = http.client.HTTPConnection("127.0.0.1", self.health_port, timeout=5)
        try:
            connection.request("GET", "/readyz")
            return connection.getresponse().status == 200
        except (OSError, http.client.HTTPException):
            return False
        finally:
            connection.close()

    def wait_output(self, text: str, timeout: float = 60) -> None:
        __tracebackhide__ = True
        deadline = time.monotonic() + timeout
        while True:
            too_late = self.exit_status is not None or time.monotonic() > deadline
            if text in self.output:
                return
            if too_late:
                raise AssertionError(str(self._program.failure(f"did not print {text!r}")))
            time.sleep(0.1)

    def close(self) -> None:
        """Stop it, and remove its files."""
        if self._last_output is None and hasattr(self, "_program"):
            self.stop(timeout=5)
            self._last_output = self.output
        self._sandbox.close()
