"""A real Valkey, which is downloaded on first use, and a real SSH server as its machine."""

import os
import socket
import subprocess

import pytest

from statebook.local.binaries import Bundle, installed

VALKEY = Bundle("Valkey", ("valkey-server==9.1.0",))
ADMIN_PASSWORD = 'the "admin" {{ password }} \\ é'

# The machine's valkey-server starts as slowly as a test likes, and its valkey-cli notes the
# accounts of each server that is stopped.
SERVER = """#!/bin/sh
(while [ -e {bin}/slow ]; do sleep 0.1; done; exec {real}/valkey-server "$@") >/dev/null 2>&1 &
"""
CLIENT = """#!/bin/sh
commands=$(cat)
case $commands in *SHUTDOWN*) grep -s '^user ' "${{2%/*}}/valkey.conf" >>{bin}/stopped-with; esac
printf '%s\\n' "$commands" | exec {real}/valkey-cli "$@"
"""


class Site:
    """Makes objects, and looks at the machine as a person would."""

    def __init__(self, machine, programs):
        self.machine, self.programs = machine, programs
        self.folders = machine.home / "caches"

    def cache(self, name="main", **spec):
        with socket.create_server((self.machine.address, 0)) as probe:
            spec = {"machines": [self.machine.entry], "port": probe.getsockname()[1], **spec}
        return self._object("Cache", name, spec)

    def user(self, name, cache="main", **spec):
        return self._object("CacheUser", name, {"cacheRef": {"name": cache}, **spec})

    def ask(self, login, *command):
        """`login` is what a connection Secret holds."""
        where = ["-h", login["host"], "-p", str(login["port"]), "--user", login["username"]]
        return self._cli(*where, "--pass", login["password"], *command)

    def as_admin(self, cache, *command):
        login = {"host": self.machine.address, "port": cache["spec"]["port"], "username": "default"}
        return self.ask(login | {"password": ADMIN_PASSWORD}, *command)

    def start_by_hand(self, name, port):
        folder = self.folders / name
        folder.mkdir(parents=True)
        lines = [f"bind {self.machine.address}", f"port {port}", "unixsocket valkey.sock"]
        (folder / "valkey.conf").write_text("\n".join([*lines, "daemonize yes\n"]))
        command = [installed(VALKEY) / "bin/valkey-server", "valkey.conf"]
        subprocess.run([*command, "--requirepass", ADMIN_PASSWORD], cwd=folder, check=True)

    def stop_all(self):
        (self.programs / "slow").unlink(missing_ok=True)
        for each in self.folders.glob("*/valkey.sock"):
            self._cli("-s", each, "--pass", ADMIN_PASSWORD, "SHUTDOWN", "NOSAVE")

    def _cli(self, *arguments):
        command = [installed(VALKEY) / "bin/valkey-cli", "--no-auth-warning", *arguments]
        done = subprocess.run(command, capture_output=True, text=True)
        return (done.stdout + done.stderr).strip()

    def _object(self, kind, name, spec):
        version = "cache.statebook.dev/v1alpha1"
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


@pytest.fixture(scope="session", autouse=True)
def valkey_programs(tmp_path_factory):
    """Before any operator starts, since it reads VALKEY_BIN."""
    folder = tmp_path_factory.mktemp("bin")
    for name, script in (("valkey-server", SERVER), ("valkey-cli", CLIENT)):
        (folder / name).write_text(script.format(bin=folder, real=installed(VALKEY) / "bin"))
        (folder / name).chmod(0o755)
    os.environ["VALKEY_BIN"] = str(folder)
    return folder


@pytest.fixture(scope="module")
def site(cluster, start_sshd, valkey_programs):
    machines = start_sshd(1)
    admin = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "valkey-admin"}}
    admin["stringData"] = {"password": ADMIN_PASSWORD}
    cluster.apply([machines.secret("ssh"), admin], "default")  # the operator's namespace
    site = Site(machines[0], valkey_programs)
    yield site
    site.stop_all()
