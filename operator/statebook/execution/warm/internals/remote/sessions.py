"""Sends a command straight to a host's master connection, where Ansible would start ssh for it.

ssh still makes each connection, and is still started for any command line that is not wholly
understood here, such as one that asks for a terminal or reads a configuration file.
"""

import functools
import getopt
import os
import re
import subprocess
import sys
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

from ansible.plugins.connection import ConnectionBase, ssh

from statebook.execution.hooks import around
from statebook.execution.warm.internals.speedups import skipped, speedup
from statebook.execution.warm.ssh_master import NotOpenedError, Session

NAME = "ssh sessions"
_FOR_THE_MASTER = re.compile(
    r"(BatchMode|CheckHostIP|Ciphers|Compression|ConnectTimeout|ConnectionAttempts|ControlPath"
    r"|ControlPersist|Identit\w+|\w*KnownHosts\w+|NumberOfPasswordPrompts|Port|ProxyCommand"
    r"|ServerAlive\w+|StrictHostKeyChecking|UpdateHostKeys|User|VerifyHostKeyDNS"
    r"|MACs|\w+Algorithms|\w+Authentication\w*)[= ].*|ControlMaster=auto|ForwardAgent=no",
    re.IGNORECASE,
)
"""Options that ssh does not look at once there is a master."""
_GREETING_TIMEOUT = 10
_NEEDS = {
    "ansible.plugins.connection.ssh:Connection._bare_run": "",
    "ansible.plugins.connection.ssh:subprocess.Popen": "",
}


@speedup(NAME, _NEEDS)
def skip_the_client() -> None:
    stand_in = SimpleNamespace(**{**vars(subprocess), "Popen": _start})

    # On each instance's module, because a plugin's file is loaded anew for each of its names.
    @around(ConnectionBase, "__init__")
    def connect(normal: Any, connection: Any, *args: Any, **kwargs: Any) -> None:
        module = sys.modules.get(type(connection).__module__)
        if getattr(module, "__file__", None) == ssh.__file__:
            vars(module)["subprocess"] = stand_in
        normal(connection, *args, **kwargs)


def _start(command: list[bytes], **options: Any) -> object:
    streams = {name: options.get(name) for name in ("stdin", "stdout", "stderr")}
    piped = streams["stdout"] == streams["stderr"] == subprocess.PIPE
    if piped and streams["stdin"] and options == streams and (path := _socket_of(*command[:-1])):
        stdin = None if streams["stdin"] == subprocess.PIPE else streams["stdin"]
        with suppress(NotOpenedError):
            return Session(path, command[-1], stdin, _GREETING_TIMEOUT)
    return subprocess.Popen(command, **options)


@functools.lru_cache(1)
def _socket_of(*command: bytes) -> bytes | None:
    """The master's socket, if all that this command line does is to run one more word there."""
    words = [os.fsdecode(word) for word in command]
    while words and (words[0] == "env" or words[0].startswith("SSH_ASKPASS")):
        del words[0]
    if words[:1] != ["ssh"]:
        return None
    try:
        options, operands = getopt.getopt(words[1:], "CF:S:i:l:o:p:")
    except getopt.GetoptError:
        return None
    last = dict(options)
    if len(operands) != 1 or last.get("-F") != os.devnull:
        return None
    if not all(_FOR_THE_MASTER.fullmatch(value) for flag, value in options if flag == "-o"):
        skipped(NAME, "ssh is given an option that may bear on each command")
        return None
    path = last.get("-S", "")
    return os.fsencode(path) if path.startswith("/") and "%" not in path else None
