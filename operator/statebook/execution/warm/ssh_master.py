"""Runs a command through an ssh master connection, as `ssh -S SOCKET` would, with no new process.

That client only hands its standard streams to the master and waits for the exit status. The
messages are those of PROTOCOL.mux in OpenSSH's source, version 4.
"""

import os
import socket
import struct
from contextlib import ExitStack
from typing import IO

_HELLO, _VERSION = 1, 4
_NEW_SESSION, _OPENED, _EXITED = 0x10000002, 0x80000006, 0x80000004
_NO_ESCAPE_CHARACTER = 0xFFFFFFFF
_LOST = 255
"""What ssh exits with when it learns no exit status."""


class NotOpenedError(Exception):
    """The command has not been started, so ssh can be asked instead."""


class Session:
    """The part of `subprocess.Popen` that Ansible uses, with pipes for both outputs."""

    stdin: IO[bytes] | None = None
    returncode: int | None = None

    def __init__(self, path: bytes, command: bytes, stdin: int | None, timeout: float) -> None:
        """`stdin` is a descriptor, or None for a pipe."""
        self._status, self._received = _LOST, b""
        with ExitStack() as on_failure, ExitStack() as masters_ends:
            self._master = on_failure.enter_context(socket.socket(socket.AF_UNIX))

            def pipe(mode: str) -> tuple[IO[bytes], int]:
                ours, theirs = os.pipe()[:: 1 if mode == "rb" else -1]
                masters_ends.callback(os.close, theirs)
                return on_failure.enter_context(os.fdopen(ours, mode)), theirs

            (self.stdout, out), (self.stderr, err) = pipe("rb"), pipe("rb")
            if stdin is None:
                self.stdin, stdin = pipe("wb")
            self._master.settimeout(timeout)
            self._open(path, command, (stdin, out, err))
            on_failure.pop_all()

    def poll(self) -> int | None:
        return self._follow(timeout=0)

    def wait(self) -> int | None:
        return self._follow(timeout=None)

    def terminate(self) -> None:
        self._master.close()
        self.returncode = self._status

    def _open(self, path: bytes, command: bytes, streams: tuple[int, int, int]) -> None:
        try:
            self._master.connect(path)
            self._send(struct.pack("!II", _HELLO, _VERSION))
            if self._receive()[:8] != struct.pack("!II", _HELLO, _VERSION):
                raise NotOpenedError
            # A request id, an empty string, and no terminal, X11, agent or subsystem.
            request = struct.pack("!8I", _NEW_SESSION, 0, 0, 0, 0, 0, 0, _NO_ESCAPE_CHARACTER)
            self._send(request + _string(b"") + _string(command))
            for stream in streams:
                socket.send_fds(self._master, [b"\0"], [stream])
        except OSError as error:
            raise NotOpenedError from error
        # From here on only a refusal proves that the command did not start.
        self._master.settimeout(None)
        if (answer := self._receive()) and answer[:4] != struct.pack("!I", _OPENED):
            raise NotOpenedError

    def _follow(self, timeout: float | None) -> int | None:
        """The master closes the socket once it has written all of the output."""
        while self.returncode is None:
            self._master.settimeout(timeout)
            try:
                message = self._receive()
            except BlockingIOError:
                break
            if not message:
                self.terminate()
            elif message[:4] == struct.pack("!I", _EXITED):
                self._status = int.from_bytes(message[8:12]) & 0xFF
        return self.returncode

    def _send(self, message: bytes) -> None:
        self._master.sendall(_string(message))

    def _receive(self) -> bytes:
        """The next whole message, or nothing if the master has hung up."""
        while len(self._received) < (end := 4 + int.from_bytes(self._received[:4])):
            try:
                chunk = self._master.recv(4096)
            except ConnectionError:
                chunk = b""
            if not chunk:
                return b""
            self._received += chunk
        message, self._received = self._received[4:end], self._received[end:]
        return message


def _string(data: bytes) -> bytes:
    return struct.pack("!I", len(data)) + data
