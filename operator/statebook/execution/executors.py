"""The executor that the operator holds. Warm and cold differ only inside the launcher process."""

import asyncio
import json
import os
import pickle
import re
import socket
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from statebook.config.watch import Project, Role
from statebook.errors import StatebookError
from statebook.execution import workspaces
from statebook.execution.folders import end_orphaned_run, remove, runs_folder
from statebook.execution.job import Job
from statebook.execution.launcher_client import READ_SIZE, Launcher, Stream, Streams
from statebook.execution.pacing import Pacer
from statebook.execution.report import RunReport
from statebook.execution.run import Executor, Mode, Result, Run
from statebook.execution.safe_diff import safe_diff

MAX_OUTPUT_LINE = 1024 * 1024
MAX_REPORT = 64 * 1024 * 1024

_MAX_BATCH = 256 * 1024
_DRAIN_TIMEOUT = 2.0
"""Seconds to wait for the end of the output, which a process out of our reach may hold open."""

_FILE_NAME = re.compile(r"(?!\.\.?$)[\w.-]{1,255}", re.ASCII)


@asynccontextmanager
async def open_executor(
    kind: Literal["warm", "cold"], project: Project, in_place: bool = True
) -> AsyncIterator[Executor]:
    """Yields once runs can start. Leaving ends those that are still going."""
    async with AsyncExitStack() as stack:
        try:
            runs = stack.enter_context(runs_folder())
            launcher = Launcher(kind, project.root, runs, in_place)
            stack.push_async_callback(launcher.close)
            await launcher.start()
        except OSError as error:
            raise StatebookError(
                f"cannot prepare for runs: {error}. They need a writable /tmp or TMPDIR."
            ) from error
        yield _Executor(launcher, project.root, runs)


class _Executor:
    def __init__(self, launcher: Launcher, root: Path, runs: Path) -> None:
        self._launcher = launcher
        self._root = root
        self._runs = runs

    async def run(self, run: Run) -> Result:
        report = RunReport(run, self._root)
        status, workspace = None, self._workspace(run.workspace) if run.workspace else None
        try:
            await report.prepare()
            # In a thread, because an object may hold half a million values.
            job = await asyncio.to_thread(lambda: pickle.dumps(_job(run, self._root, workspace)))
            async with self._launcher.connect() as streams:
                streams.reports.writer.write(job)
                run.on_process(streams.supervisor)
                status = await _follow(streams, report, run)
        except Exception as error:
            report.fail(f"cannot run the playbook: {error}")
        finally:
            run.on_process(None)
        if workspace and (dropped := await asyncio.to_thread(workspaces.tidy, workspace)):
            report.dropped(dropped)
        return report.result(status)

    def discard(self, workspace: str) -> None:
        remove(self._workspace(workspace))

    def _workspace(self, name: str) -> Path:
        return self._runs / f"workspace-{quote(name, safe='')}"


async def _follow(streams: Streams, report: RunReport, run: Run) -> int | None:
    timeout, cancelled = run.playbook.timeout, asyncio.create_task(run.cancelled.wait())
    ended = asyncio.create_task(_exit_status(streams))
    reports = asyncio.create_task(_read_reports(streams, report, run))
    output = asyncio.create_task(_read_output(streams.output, report))
    try:
        await asyncio.wait([ended, cancelled], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
        if not ended.done():
            how = "the run was cancelled" if cancelled.done() else f"timed out after {timeout:g}s"
            report.interrupt(how)
            _stop(streams)
        await asyncio.wait([ended])
        _, reading = await asyncio.wait([reports, output], timeout=_DRAIN_TIMEOUT)
        if reading and not report.has_failed:
            # On a busy loop the recap may still be unread. Take what was sent, and no more.
            for stream in (streams.reports, streams.output):
                with suppress(OSError):
                    stream.writer.get_extra_info("socket").shutdown(socket.SHUT_RD)
            await asyncio.wait(reading, timeout=timeout)
        return ended.result()
    finally:
        _stop(streams)
        cancelled.cancel()
        reports.cancel()
        output.cancel()
        await asyncio.wait([ended, reports, output])


def _stop(streams: Streams) -> None:
    with suppress(OSError):
        streams.lifeline.writer.write_eof()


async def _exit_status(streams: Streams) -> int | None:
    """Returns once the run's processes are gone, so that the object's next run cannot meet them."""
    with suppress(ConnectionError, ValueError):
        return int(await streams.lifeline.reader.readline())
    await asyncio.to_thread(end_orphaned_run, streams.folder)  # its supervisor was killed
    return None


async def _read_reports(streams: Streams, report: RunReport, run: Run) -> None:
    pacer = Pacer()
    try:
        async for lines in _read_lines(streams.reports, MAX_REPORT):
            for line in lines[:-1]:  # the last is empty, or was cut off by the run's end
                message = json.loads(line)
                if not await report.reported(message):
                    _stop(streams)
                elif message["event"] == "mask_diff":
                    masked = await safe_diff(message["text"], run.redactor)
                    streams.reports.writer.write(json.dumps(masked).encode() + b"\n")
                elif message.get("waiting"):
                    streams.reports.writer.write(b"\n")
                await pacer.pause()
    except Exception as error:
        report.fail(f"cannot read the playbook's report: {error}")
        _stop(streams)


async def _read_output(output: Stream, report: RunReport) -> None:
    async for lines in _read_lines(output, MAX_OUTPUT_LINE):
        # Left out whole, because a cut could fall inside a secret.
        kept = (b"(a line of over 1 MiB)" if len(one) > MAX_OUTPUT_LINE else one for one in lines)
        await report.printed(b"\n".join(kept).removesuffix(b"\n").decode(errors="replace"))


async def _read_lines(stream: Stream, limit: int) -> AsyncIterator[list[bytes]]:
    """Lines that were written together, split at each newline. One over `limit` loses its middle.

    Ansible writes a message at once, so a read that ends in mid-line has more of it to come.
    """
    pending, line_start = bytearray(), 0
    with suppress(ConnectionError):  # the exit status tells how the run ended
        while chunk := await stream.reader.read(READ_SIZE):
            pending += chunk
            if b"\n" in chunk:
                line_start = pending.rfind(b"\n") + 1
            del pending[line_start + limit + 1 :]
            if line_start == len(pending) or line_start > _MAX_BATCH:
                yield bytes(pending[:line_start]).split(b"\n")
                del pending[:line_start]
                line_start = 0
            await asyncio.sleep(0)
    if pending:
        yield bytes(pending).split(b"\n")


def _job(run: Run, root: Path, workspace: Path | None) -> Job:
    source = run.playbook.source
    for name in run.files:
        if not _FILE_NAME.fullmatch(name):
            raise ValueError(f'{name!r} is no plain file name: use letters, digits, ".", "_", "-"')
    flags = ["--check", "--diff"] if run.mode is Mode.CHECK else ["--diff"] if run.diff else []
    return Job(
        source=source.name if isinstance(source, Role) else root / source,
        tasks_from=source.tasks_from if isinstance(source, Role) else None,
        inputs=_plain(run.inputs),
        vars=_plain(run.vars),
        kubeconfig=_plain(run.kubeconfig),
        environment={**os.environ, **run.environment},
        arguments=(*flags, *run.arguments),
        files={str(name): bytes(content) for name, content in run.files.items()},
        gathers=isinstance(source, Role) and source.gathers,
        as_sdk=run.as_sdk,
        workspace=workspace,
    )


def _plain(value: Any) -> Any:
    """Built-in types in place of the frozen mappings, tuples and enums of the layers above."""
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, Mapping):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset):
        return [_plain(item) for item in value]
    return value
