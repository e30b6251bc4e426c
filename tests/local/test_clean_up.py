"""Nothing that was started outlives its owner."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import psycopg
import pytest

from statebook.errors import StatebookError
from statebook.local.sandbox import Sandbox

OWNER = """
import time
from statebook.local.postgres import Postgres
with Postgres() as postgres:
    print(postgres.query("SHOW data_directory")[0][0], flush=True)
    time.sleep(600)
"""


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_killed_owner_leaves_no_process_and_no_file(cluster, tmp_path):
    # pytest's folder is closed to other users, so as root this also tries the way around that.
    env = {**os.environ, "TMPDIR": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", OWNER], stdout=subprocess.PIPE, env=env) as owner:
        try:
            folder = Path(owner.stdout.readline().decode().strip()).parent
            started = psutil.Process(owner.pid).children(recursive=True)
            assert (folder / "data/PG_VERSION").exists()
        finally:
            owner.kill()
    assert len(started) > 2
    cluster.wait_until(lambda: all(map(is_gone, started)) and not folder.exists())


def test_a_program_that_exits_early_is_reported_with_its_output(programs):
    sandbox = Sandbox("test")
    program = sandbox.start("server", ["sh", "-c", "echo no such flag; exit 3"])
    with pytest.raises(StatebookError, match=r"server exited with status 3.*\nno such flag"):
        program.wait_until(lambda: False)
    sandbox.close()
    assert not sandbox.folder.exists()


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can reserve a port")
def test_a_reserved_port_is_kept_for_the_server_that_names_it(programs):
    sandbox = Sandbox("test")
    address = ("127.0.0.1", sandbox.reserve_port())
    with socket.socket() as stranger, pytest.raises(OSError, match="in use"):
        stranger.bind(address)
    socket.create_server(address).close()
    sandbox.close()


def test_postgresql_checks_passwords(postgres):
    assert postgres.query("SELECT %s::int", 1) == [(1,)]
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        postgres.connect(password="wrong")
