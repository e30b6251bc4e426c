"""The operator's hold on the launcher process: starts it, replaces it, and asks it for runs."""

import asyncio
import logging
import os
import socket
import sys
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from statebook.errors import StatebookError
from statebook.execution.warm.notes import Speedups

logger = logging.getLogger(__name__)

READ_SIZE = 64 * 1024
"""A stream buffers about this much. A run that prints faster than it is read has to wait."""


@dataclass(frozen=True)
class Stream:
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


@dataclass(frozen=True)
class Streams:
    """To one run's processes."""

    lifeline: Stream
    reports: Stream
    output: Stream
    supervisor: int
    folder: Path


class Launcher:
    def __init__(self, kind: str, root: Path, runs: Path, in_place: bool = True) -> None:
        self.speedups = Speedups()
        self._kind = kind
        self._tasks = "in-place" if in_place else "forked"
        self._root = root
        self._runs = runs
        self._lock = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._socket: socket.socket | None = None
        self._started_in: os.stat_result | None = None

    async def start(self) -> None:
        """Returns once runs can start."""
        if refusal := await self._spawn():
            logger.warning("Using the cold executor, which is slower: %s", refusal)
            self._kind = "cold"
            if refusal := await self._spawn():
                raise StatebookError(f"cannot start Ansible: {refusal}")

    async def close(self) -> None:
        try:
            await self._end_process()
        finally:
            self.speedups.close()

    async def _end_process(self) -> None:
        if self._socket:
            self._socket.close()
        if self._process:
            await self._process.wait()

    @asynccontextmanager
    async def connect(self) -> AsyncIterator[Streams]:
        """Fork a supervisor, from a new launcher if this one turns out to be dead."""
        for _ in range(2):
            async with AsyncExitStack() as stack:
                asked, (lifeline, reports, output) = await self._request(stack)
                with suppress(ConnectionError):
                    supervisor = b""
                    supervisor = await lifeline.reader.readline()
                if supervisor.startswith(b"!"):
                    raise StatebookError(supervisor[1:].decode().strip())
                if supervisor:
                    pid = int(supervisor)
                    stack.push_async_callback(_reap_if_orphaned, pid, asked)
                    yield Streams(lifeline, reports, output, pid, self._runs / str(pid))
                    return
            async with self._lock:
                if self._process is asked:
                    logger.warning("The %s executor's process died; replacing it", self._kind)
                    await self.start()
        raise StatebookError("the process that starts runs keeps dying")

    async def _request(
        self, stack: AsyncExitStack
    ) -> tuple[asyncio.subprocess.Process, list[Stream]]:
        with_theirs, streams = [], []
        try:
            for _ in range(3):
                ours, theirs = socket.socketpair()
                with_theirs.append(theirs)
                reader, writer = await asyncio.open_unix_connection(sock=ours, limit=READ_SIZE)
                stack.callback(writer.transport.abort)
                streams.append(Stream(reader, writer))
            async with self._lock:
                if self._root_was_replaced():
                    await self.start()
                assert self._socket and self._process, "start() comes first"
                with suppress(OSError):  # shows as a lifeline that closes at once
                    socket.send_fds(self._socket, [b"r"], [end.fileno() for end in with_theirs])
                return self._process, streams
        finally:
            for end in with_theirs:
                end.close()

    def _root_was_replaced(self) -> bool:
        """By a new clone or a switched link, which leaves the launcher in the old folder."""
        return self._started_in is None or not os.path.samestat(self._started_in, self._root.stat())

    async def _spawn(self) -> str:
        """Returns why the new launcher cannot serve, or nothing if it can."""
        self._started_in = self._root.stat()
        if self._process and self._process.returncode is None:
            with suppress(ProcessLookupError):
                self._process.kill()
        await self._end_process()
        self._socket, theirs = socket.socketpair()
        self._socket.setblocking(False)
        descriptors = theirs.fileno(), self.speedups.theirs.fileno()
        with theirs:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-BPu", "-m", "statebook.execution.launcher"),
                *map(str, (self._kind, self._tasks, *descriptors, self._runs)),
                cwd=self._root,
                env=os.environ,
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.DEVNULL,
                pass_fds=descriptors,
                start_new_session=True,  # Ctrl-C is for the operator, which lets runs finish
            )
        answer = await asyncio.get_running_loop().sock_recv(self._socket, 4096)
        self.speedups.read()
        return answer.decode(errors="replace").strip() if answer else "its process died at start-up"


async def _reap_if_orphaned(supervisor: int, launcher: asyncio.subprocess.Process) -> None:
    """An operator that is PID 1 inherits the supervisors of a launcher that died."""
    if launcher.returncode is not None:
        with suppress(ChildProcessError):
            await asyncio.to_thread(os.waitpid, supervisor, 0)
