"""`statebook dev --sshd` starts the machines that samples name, and takes them away again."""

import re
import signal
import socket
import sys
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from statebook.cli import app
from statebook.local.sandbox import Sandbox
from tests.harness.objects import crd
from tests.harness.project import Project
from tests.ssh.fleets import kind


def test_become_needs_servers():
    result = CliRunner().invoke(app, ["dev", "--become"])
    assert "also pass --sshd" in f"{result.output}{result.exception}"


@pytest.mark.long
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux routes 127.0.2.1 to loopback")
def test_a_sample_reaches_its_machine(tmp_path, request, servers):
    project = Project(tmp_path)
    watch = kind({"Initial": "site.yml"}, user="deploy", removed="site.yml")
    sample = {"apiVersion": f"{project.group}/v1", "kind": "Fleet", "metadata": {"name": "one"}}
    files = {
        "watches.yaml": [{"group": project.group, "version": "v1", "kind": "Fleet", **watch}],
        "site.yml": [{"hosts": "all", "gather_facts": False, "tasks": [{"raw": "touch here"}]}],
        "crds/fleet.yaml": crd(project.group, "Fleet"),
        "samples/fleet.yaml": sample | {"spec": {"hosts": ["127.0.2.1:2201"]}},
    }
    project.write({name: yaml.dump(content) for name, content in files.items()})
    sandbox = Sandbox("test")
    request.addfinalizer(sandbox.close)
    command = [sys.executable, "-m", "statebook", "dev", "--sshd", "1"]
    dev = sandbox.start("dev", command, cwd=project.root)

    for text in ("Applied samples", "Fleet default/one  Created  Ready"):
        dev.wait_until(lambda text=text: text in dev.output)
    home = Path(re.search(r"host1 is 127.0.2.1, port 2201, with files in (\S+)", dev.output)[1])
    assert (home / "here").exists()

    assert dev.stop(signal.SIGINT, timeout=60) == 0
    assert not home.exists()
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.2.1", 2201))
