"""Nothing of a run is left, however it ends."""

import asyncio
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest
import pytest_asyncio

from tests.execution.projects import open_site, play, until, write

pytestmark = [
    pytest.mark.asyncio(loop_scope="module"),
    pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets us adopt daemons"),
]

# The daemon leaves the session and loses its parent. Each process adds its id to a file.
DAEMON = """
    - shell: "(setsid sh -c 'echo $$ >> {{ pids }}; exec sleep 600' >/dev/null 2>&1 &)"
"""
ASYNC = """
    - {shell: "echo $$ >> {{ pids }}; exec sleep 600", async: 600, poll: 0}
"""
HANG = """
    - {name: Hang, shell: "echo $$ >> {{ pids }}; exec sleep 600"}
"""
OPERATOR = """
import asyncio, pathlib, sys
from tests.execution.projects import open_site

async def main():
    async with open_site("cold", pathlib.Path(sys.argv[1])) as site:
        assert "ansible" not in sys.modules and "ansible_runner" not in sys.modules
        await site.run("hang.yml", inputs={"pids": sys.argv[2]})

asyncio.run(main())
"""


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def site(tmp_path_factory, programs):
    root = write(tmp_path_factory.mktemp("project"), {"hang.yml": play(DAEMON + HANG)})
    async with open_site("warm", root) as opened:
        yield opened


@pytest.fixture
def pids(tmp_path):
    (tmp_path / "pids").touch()
    return tmp_path / "pids"


async def started(pids, count):
    await until(lambda: len(pids.read_text().split()) == count)
    return [psutil.Process(int(pid)) for pid in pids.read_text().split()]


async def assert_nothing_is_left(site, processes):
    assert not [process for process in processes if process.is_running()]
    assert [path.name for path in site.runs_folder.iterdir()] == ["launcher"]
    await until(lambda: not site.launcher.children())  # zombies count as children


async def test_cancelling_ends_daemons_and_async_tasks_and_removes_the_folder(site, pids):
    run = asyncio.create_task(site.tasks(DAEMON + ASYNC + HANG, inputs={"pids": str(pids)}))
    processes = await started(pids, 3)
    (folder,) = site.runs_folder.glob("[0-9]*")
    assert folder.stat().st_mode & 0o777 == 0o700
    assert any((folder / "async").iterdir())
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run
    await assert_nothing_is_left(site, processes)


async def test_a_timeout_ends_the_run_and_names_the_task(site, pids):
    for timeout in (2, 10, 60):  # a loaded machine may not get as far in the time
        pids.write_text("")
        result = await site.run("hang.yml", timeout=timeout, inputs={"pids": str(pids)})
        if len(pids.read_text().split()) == 2:
            break
    assert result.failure.message == f'timed out after {timeout}s in task "Hang" (hang.yml:6)'
    assert result.failure.interrupted
    assert not any(psutil.pid_exists(int(pid)) for pid in pids.read_text().split())
    await assert_nothing_is_left(site, [])


async def test_a_daemon_does_not_outlive_a_successful_run(site, pids):
    wait = "    - {shell: 'test -s {{ pids }}', register: r, until: r.rc == 0, retries: 60}"
    await site.facts(DAEMON + wait + "\n", inputs={"pids": str(pids)})
    assert not psutil.pid_exists(int(pids.read_text()))
    await assert_nothing_is_left(site, [])


@pytest.mark.parametrize("victim", ["playbook", "supervisor"])
async def test_a_run_that_is_killed_is_interrupted(site, pids, victim):
    run = asyncio.create_task(site.run("hang.yml", inputs={"pids": str(pids)}))
    processes = await started(pids, 2)
    supervisor, playbook = processes[1].parents()[::-1][len(site.launcher.parents()) + 1 :][:2]
    (playbook if victim == "playbook" else supervisor).kill()
    failure = (await run).failure
    assert failure.interrupted
    assert failure.message == 'the run was killed in task "Hang" (hang.yml:6)'
    await until(lambda: not any(site.runs_folder.glob("[0-9]*")))
    await until(lambda: not site.launcher.children())  # it reaps what the operator has killed
    await assert_nothing_is_left(site, processes)


async def test_a_full_disk_is_a_failure_and_the_next_run_works(site):
    usual = site.launcher.rlimit(psutil.RLIMIT_FSIZE)
    site.launcher.rlimit(psutil.RLIMIT_FSIZE, (0, usual[1]))
    try:
        result = await site.tasks("- debug: {}")
    finally:
        site.launcher.rlimit(psutil.RLIMIT_FSIZE, usual)
    assert result.failure.message.startswith("cannot write the run's files in ")
    await assert_nothing_is_left(site, [])
    assert (await site.tasks("- debug: {}")).failure is None


@pytest.fixture
def temporary():
    """Shorter than `tmp_path`: newer versions of Ansible keep a socket under it."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


async def test_runs_die_with_their_operator(site, pids, temporary, pytestconfig):
    (temporary / "statebook-runs-stale/1").mkdir(parents=True)
    command = [sys.executable, "-c", OPERATOR, site.root, pids]
    environment = {**os.environ, "TMPDIR": str(temporary)}
    with subprocess.Popen(command, cwd=pytestconfig.rootpath, env=environment) as operator:
        try:
            processes = await started(pids, 2)
            assert not (temporary / "statebook-runs-stale").exists()
        finally:
            operator.kill()
    await until(lambda: not any(temporary.iterdir()))
    assert not [process for process in processes if process.is_running()]


async def test_another_executor_leaves_a_live_ones_folder_alone(site):
    async with open_site("cold", site.root) as other:
        folder = other.runs_folder
    assert site.runs_folder.exists()
    assert not folder.exists()
