"""When a run returns, its processes are gone, whichever of the executor's own were killed."""

import asyncio
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from statebook.execution import folders, processes
from tests.execution.projects import open_site, until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets us find orphans")

TASKS = """
    - shell: "(env -i setsid sh -c 'echo $$ >> {{ pids }}; exec sleep 600' >/dev/null 2>&1 &)"
    - shell: "echo $$ >> {{ pids }}; exec sleep 600"
"""


def alive(candidates):
    found = []
    for process in candidates:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                found.append(process)
    return found


@pytest.mark.parametrize("kind", ["warm", "cold"])
async def test_a_run_ends_with_its_supervisor_after_the_launcher_was_killed(
    kind, tmp_path, programs
):
    pids = tmp_path / "pids"
    pids.touch()
    async with open_site(kind, tmp_path) as site:
        folder = site.runs_folder
        run = asyncio.create_task(site.tasks(TASKS, inputs={"pids": str(pids)}))
        await until(lambda: len(pids.read_text().split()) == 2)
        (supervisor,) = site.launcher.children()
        descendants = supervisor.children(recursive=True)
        try:
            site.launcher.kill()
            await until(lambda: not alive([site.launcher]))
            supervisor.kill()
            assert (await run).failure.interrupted
            assert not alive(descendants)
            assert not list(folder.glob("[0-9]*"))
        finally:
            for process in alive(descendants):
                process.kill()
        assert await site.facts("- set_fact: {statebook_ran: true}") == {"statebook_ran": True}


def test_a_starting_operator_ends_the_runs_that_a_crash_left_and_nothing_else(
    monkeypatch, programs
):
    with tempfile.TemporaryDirectory(dir="/tmp") as temporary:
        monkeypatch.setattr(tempfile, "tempdir", temporary)
        left = Path(temporary).resolve() / f"{folders.PREFIX}crashed/1"
        left.mkdir(parents=True)
        orphan = subprocess.Popen(["sleep", "600"], preexec_fn=lambda: processes.label_as_run(left))
        other = subprocess.Popen(
            ["sleep", "600"], preexec_fn=lambda: processes.label_as_run(left / "2")
        )
        try:
            with folders.runs_folder():
                assert (psutil.pid_exists(orphan.pid), other.poll()) == (False, None)
        finally:
            for process in (orphan, other):
                process.kill()
                process.wait()
