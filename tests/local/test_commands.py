"""`statebook cluster` and `statebook dev`, run as a user runs them."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pexpect
import psutil
import pytest

from statebook.cli.dev_view import Row, View
from statebook.local.sandbox import Sandbox

STATEBOOK = [sys.executable, "-m", "statebook"]
PLAYBOOK = "- hosts: localhost\n  gather_facts: false\n  tasks:\n    - {}\n"
PROJECT = {
    "watches.yaml": "- {group: dev.test, version: v1, kind: Note, states: {Initial: note.yml}}\n",
    "note.yml": PLAYBOOK.format("fail: {msg: out of ink}"),
    "samples/note.yaml": "{apiVersion: dev.test/v1, kind: Note, metadata: {name: first}}\n",
    "crds/note.yaml": """
        apiVersion: apiextensions.k8s.io/v1
        kind: CustomResourceDefinition
        metadata: {name: notes.dev.test}
        spec:
          group: dev.test
          scope: Namespaced
          names: {kind: Note, plural: notes}
          versions: [{name: v1, served: true, storage: true}]
    """,
}


@pytest.fixture
def statebook(tmp_path, programs):
    def run(*args):
        env = {**os.environ, "XDG_STATE_HOME": str(tmp_path / "state")}
        return subprocess.run([*STATEBOOK, *args], env=env, capture_output=True, text=True)

    return run


def test_a_cluster_stays_up_between_commands_until_it_is_taken_down(
    statebook, control_plane, tmp_path
):
    absent = statebook("cluster", "kubeconfig")
    assert (absent.returncode, absent.stdout) == (1, "")
    assert "statebook cluster up" in absent.stderr
    try:
        assert "export KUBECONFIG=" in statebook("cluster", "up").stdout
        assert "up already" in statebook("cluster", "up").stdout
        kubeconfig = Path(statebook("cluster", "kubeconfig").stdout.strip())
        flags = [f"--kubeconfig={kubeconfig}", "--raw=/readyz"]
        assert subprocess.check_output([control_plane.kubectl_path, "get", *flags]) == b"ok"
        started = psutil.Process(int((kubeconfig.parent / "pid").read_text())).children()
    finally:
        down = statebook("cluster", "down")
    assert "is down" in down.stdout
    assert len(started) >= 3
    assert not any(process.is_running() for process in started)
    assert list((tmp_path / "state/statebook/clusters").iterdir()) == []


def test_down_spares_a_stranger_who_has_the_recorded_id(statebook, tmp_path):
    folder = tmp_path / "state/statebook/clusters/default"
    folder.mkdir(parents=True)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        (folder / "pid").write_text(str(stranger.pid))
        assert "No cluster was up" in statebook("cluster", "down").stdout
        assert stranger.poll() is None


def test_a_clusters_name_cannot_be_a_path(statebook):
    assert statebook("cluster", "down", "--name", "..").returncode == 2


def test_dev_reports_a_mistake_before_it_starts_a_cluster(statebook, tmp_path):
    result = statebook("dev", "--watches-file", str(tmp_path / "watches.yaml"))
    assert (result.returncode, result.stdout) == (2, "")
    assert "watches.yaml" in result.stderr


@pytest.mark.long
def test_dev_follows_edits_survives_mistakes_and_cleans_up(tmp_path, request, servers):
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    sandbox = Sandbox("test")
    request.addfinalizer(sandbox.close)
    dev = sandbox.start("dev", [*STATEBOOK, "dev"], cwd=tmp_path)

    def shown(pattern):
        dev.wait_until(lambda: re.search(pattern, dev.output))
        return re.search(pattern, dev.output)

    kubeconfig = Path(shown(r"export KUBECONFIG=(\S+)")[1])
    shown(r"Note default/first  Initial  Error  .*out of ink")

    (tmp_path / "watches.yaml").write_text(PROJECT["watches.yaml"].replace("Initial", "Inital"))
    shown(r'watches.yaml:1: .*did you mean "Initial"')
    (tmp_path / "note.yml").write_text(PLAYBOOK.format("set_fact: {statebook_message: written}"))
    (tmp_path / "watches.yaml").write_text(PROJECT["watches.yaml"])
    shown(r"Reloading: ")
    shown(r"Note default/first  Created  Ready  written")

    (tmp_path / "samples/bad.yaml").write_text("kind: Note\n")
    (tmp_path / "samples/note.yaml").write_text(PROJECT["samples/note.yaml"].replace("first", "b"))
    shown(r"samples/bad.yaml: an object needs")
    shown(r"Note default/b  Created  Ready")
    assert dev.output.count("Reloading: ") == 1

    started = psutil.Process(dev.process.pid).children()
    assert dev.stop(signal.SIGINT, timeout=60) == 0
    assert not any(process.is_running() for process in started)
    assert not kubeconfig.parent.exists()
    assert "\x1b" not in dev.output
    assert "Traceback" not in dev.output


def test_off_a_terminal_each_change_is_one_line(capsys, monkeypatch):
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    ready = {"Note a/b": Row("Created", "Ready", "")}
    with View("hint") as view:
        for rows in (ready, ready, {}):
            view.show(rows)
    assert capsys.readouterr().out == "hint\nNote a/b  Created  Ready\nNote a/b  gone\n"


def test_on_a_terminal_there_is_a_table_with_failures_first(programs):
    code = """if True:
        from statebook.cli.dev_view import Row, View
        rows = {f"Note a/n{n}": Row("Created", "Ready", "") for n in range(30)}
        with View("hint") as view:
            view.show(rows | {"Note a/bad": Row("Initial", "Error", "[red]no ink")})
    """
    terminal = pexpect.spawn(sys.executable, ["-c", code], env={"TERM": "xterm", "LANG": "C.UTF-8"})
    screen = re.sub(r"\x1b\[[0-9;?]*\w", "", terminal.read().decode())
    assert re.search(r"Note a/bad +│ Initial +│ Error +│ \[red\]no ink", screen)
    assert "and 25 more" in screen
