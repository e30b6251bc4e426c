"""The test kit's SSH servers behave as machines do."""

import os
import socket
import subprocess
from pathlib import Path

import pytest

from statebook.errors import StatebookError
from statebook.local import sshd
from statebook.local.sshd import SshServers
from statebook.local.sshd_accounts import UnsupportedHere


class Client:
    """ssh, with what a Secret held when the client was made."""

    def __init__(self, folder, secret):
        folder.mkdir(exist_ok=True)
        self.config, self.data = folder / "config", secret["stringData"]
        for name, text in self.data.items():
            (folder / name).touch(0o600)
            (folder / name).write_text(text)
        (folder / "askpass").touch(0o700)
        (folder / "askpass").write_text(f"#!/bin/sh\necho '{self.data.get('password', '')}'\n")
        self.env = {"SSH_ASKPASS": str(folder / "askpass"), "SSH_ASKPASS_REQUIRE": "force"}
        self.config.write_text(
            f"UserKnownHostsFile {folder}/known_hosts\nIdentityFile {folder}/ssh-privatekey\n"
            "StrictHostKeyChecking yes\nNumberOfPasswordPrompts 1\nLogLevel ERROR\n"
        )

    def start(self, server, command, *flags):
        words = ["ssh", "-F", self.config, *flags, f"ssh://{place(server)}", command]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        return subprocess.Popen(words, env={"PATH": os.environ["PATH"], **self.env}, **pipes)

    def run(self, server, command, *flags, input=""):
        return self.start(server, command, *flags).communicate(input.encode())[0].decode().strip()


def place(server):
    return "{user}@{address}:{port}".format(**server.entry)


@pytest.fixture
def machines(start_sshd):
    return start_sshd(2)


@pytest.fixture
def client(machines, tmp_path):
    return Client(tmp_path, machines.secret())


def test_each_has_its_own_address_and_home_and_can_be_a_jump_host(machines, client):
    first, second = machines
    assert first.address != second.address
    # Ansible gives a file that it replaces the old one's owner and group.
    command = "id -un; touch ~deploy/here; chown $(stat -c %u:%g here) here"
    assert client.run(first, command, "-J", place(second)) == "deploy"
    assert [(one.home / "here").exists() for one in machines] == [True, False]
    assert [one.logins for one in machines] == [1, 1]


def test_a_session_can_have_a_terminal_as_ansibles_raw_asks_for(machines, client):
    assert client.run(machines[0], "tty", "-tt").startswith("/dev/")


def test_a_stop_cuts_connections_and_a_start_brings_it_back(machines, client):
    server = machines[0]
    with client.start(server, "echo in; cat") as session:
        assert session.stdout.readline() == b"in\n"
        assert [one.connections for one in machines] == [1, 0]
        server.stop()
        assert session.wait(30) == 255
    assert server.connections == 0
    assert "Connection refused" in client.run(server, "true")
    server.start()
    assert client.run(server, "echo back") == "back"


def test_keys_change_on_either_side_and_the_secret_follows(machines, client, tmp_path):
    machines[0].change_host_key()
    machines.rotate_key()
    assert "Host key verification failed" in client.run(machines[0], "true")
    assert "Permission denied" in client.run(machines[1], "true")
    assert Client(tmp_path, machines.secret()).run(machines[0], "echo in") == "in"


def test_the_password_opens_it(machines, tmp_path):
    assert Client(tmp_path, machines.secret(password=True)).run(machines[0], "echo in") == "in"
    assert "Accepted password" in machines[0].output


def test_what_root_does_stays_on_its_server(start_sshd, tmp_path):
    machines, name = start_sshd(2, become=True), f"statebook-{os.getpid()}"
    client = Client(tmp_path, machines.secret())
    assert "Permission denied" in client.run(machines[0], f"touch /etc/{name}")
    password = client.data["become-password"]
    command = f"su -c 'id -u > /etc/{name}; touch /{name}'"
    assert "Read-only file system" in client.run(machines[0], command, input=password)
    machines[0].stop()
    machines[0].start()
    assert client.run(machines[0], f"cat /etc/{name}") == "0"
    roots = [*(one.root for one in machines), Path("/")]
    assert [(root / "etc" / name).exists() for root in roots] == [True, False, False]


def test_without_root_become_is_refused_with_the_reason(monkeypatch, servers):
    monkeypatch.setattr(os, "getuid", lambda: 1000)
    with pytest.raises(UnsupportedHere, match="only root"), SshServers(become=True):
        pass


def test_a_port_that_is_taken_is_named(monkeypatch, servers):
    monkeypatch.setattr(sshd, "_ADDRESSES", iter(["127.0.0.1"]))
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        with pytest.raises(StatebookError, match=f"{port}: Address"), SshServers(port=port):
            pass
