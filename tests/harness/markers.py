"""Marks each test by the fixtures that it uses, so that nobody keeps a list of the quick ones."""

import os
import socket
import subprocess

import pytest

MARKERS = {
    "control_plane": "server",
    "postgres": "server",
    "start_sshd": "server",
    "servers": "server",
    "programs": "process",
}


@pytest.fixture(scope="session")
def servers():
    """For a test or fixture that starts a server of its own, even one on a thread."""


@pytest.fixture(scope="session")
def programs():
    """For a test or fixture that starts Ansible or any other process."""


def pytest_itemcollected(item):
    for marker in sorted({MARKERS[name] for name in item.fixturenames if name in MARKERS}):
        item.add_marker(marker)
    if not any(item.get_closest_marker(name) for name in ("long", "model", *MARKERS.values())):
        item.add_marker("quick")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    """Under `-m quick`, a test fails at the line that starts a process or a server."""
    if item.config.option.markexpr != "quick":
        return (yield)

    def forbid(what, fixture):
        def fail(*_, **__):
            __tracebackhide__ = True
            pytest.fail(f"A quick test starts {what}. Use the fixture `{fixture}`.")

        return fail

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(subprocess.Popen, "__init__", forbid("a process", "programs"))
        for name in ("fork", "forkpty", "posix_spawn", "system"):
            patch.setattr(os, name, forbid("a process", "programs"))
        patch.setattr(socket.socket, "listen", forbid("a server", "servers"))
        return (yield)
