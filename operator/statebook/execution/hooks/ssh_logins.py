"""Logs in to an object's hosts with its credentials, and checks their keys.

Of two ssh options the first counts, so ours go in front of whatever the project sets. They apply
only to the targets' addresses: a host of the project's own inventory never sees the credentials.
"""

import hashlib
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ansible.plugins.connection import ConnectionBase

from statebook.execution.hooks import around
from statebook.execution.targets import CONTACTS, KEY, KNOWN_HOSTS, PASSPHRASE, PASSWORD
from statebook.lifecycle.hosts.entries import Host

_FIRST_USE = Path(__file__).with_name("first_use.sh")
_KEEP_ALIVE = ("-o", "ServerAliveInterval=15", "-o", "ServerAliveCountMax=4")
"""A host that dies in mid-task would hold the run until its timeout. The project may differ."""
_BEFORE_LOGIN = re.compile(
    rb"^ssh: (connect to host|Could not resolve)|: Permission denied \(|Too many authentication"
    rb"|Host key verification failed|KnownHostsCommand failed|kex_exchange_identification"
    rb"|during banner exchange|stdio forwarding failed|^Unable to negotiate|by UNKNOWN port 65535",
    re.MULTILINE,
)
_CHANGED_KEY = re.compile(rb"Host key for (\S+) has changed")


class BadKeyError(Exception):
    pass


def install(files: Path, settings: Mapping[str, Any]) -> None:
    _unlock_key(files)
    logins = _Logins(files, settings)
    addresses = {address for address, _ in settings["hosts"].values()}

    def if_target(ssh: Any, ours: Any, normal: Any, *args: Any, **kwargs: Any) -> Any:
        if ssh.host in addresses:
            return ours(ssh, normal, *args, **kwargs)
        return normal(*args, **kwargs)

    @around(ConnectionBase, "__init__")
    def connect(normal: Any, connection: Any, *args: Any, **kwargs: Any) -> None:
        normal(connection, *args, **kwargs)
        if hasattr(connection, "_create_control_path"):
            around(connection, "_build_command")(partial(if_target, connection, logins.command))
            around(connection, "_bare_run")(partial(if_target, connection, logins.run))


class _Logins:
    def __init__(self, files: Path, settings: Mapping[str, Any]) -> None:
        self._files, self._settings = files, settings
        self._has_password = (files / PASSWORD).exists()
        # Ansible's own way needs sshpass, or leaves the password in /dev/shm when it is killed.
        asking = _askpass(files / PASSWORD) if self._has_password else {}
        self._prefix = ["env", *map("=".join, asking.items())] if asking else []

    def command(self, ssh: Any, normal: Any, binary: str, subsystem: str, *operands: Any) -> Any:
        command: list[bytes] = normal(binary, subsystem, *operands)
        start, end = command.index(os.fsencode(binary)) + 1, len(command) - len(operands)
        options = self._options(_endpoint(ssh))
        if jump := self._settings["jump"]:
            options += ["-o", f"ProxyCommand={self._through(jump, ssh)}"]
        parts = (self._prefix, command[:start], options, command[start:end], _KEEP_ALIVE, operands)
        return [os.fsencode(word) for part in parts for word in part]

    def run(self, ssh: Any, normal: Any, *args: Any, **kwargs: Any) -> tuple[int, bytes, bytes]:
        """Notes a login unless it surely failed, since that decides who is cleaned up."""
        logged_in = True
        try:
            status, output, errors = normal(*args, **kwargs)
            logged_in = status != 255 or bool(output) or not _BEFORE_LOGIN.search(errors)
        finally:
            if logged_in:
                with (self._files / CONTACTS).open("a") as contacts:
                    contacts.write(f"{_endpoint(ssh)}\n")
        if not logged_in and (log := self._jump_log(ssh)).exists() and (said := log.read_bytes()):
            errors = b"on the way through the jump host: " + said
        if not logged_in and (found := _CHANGED_KEY.search(errors)):  # in place of 15 lines
            errors = b"Host key verification failed: the host key of %s has changed" % found[1]
        return status, output, errors

    def _options(self, endpoint: str) -> list[str]:
        has_key = (self._files / KEY).exists()
        methods = ["publickey"] * has_key + [
            "password",
            "keyboard-interactive",
        ] * self._has_password
        options = {
            "StrictHostKeyChecking": "yes",
            "UserKnownHostsFile": _quoted(self._files / KNOWN_HOSTS),
            "GlobalKnownHostsFile": "/dev/null",
            "NoHostAuthenticationForLocalhost": "no",
            "VerifyHostKeyDNS": "no",
            "UpdateHostKeys": "no",
            "CheckHostIP": "no",
            # The operator's own agent and keys are not an object's to use.
            "IdentityAgent": "none",
            "ForwardAgent": "no",
            "IdentitiesOnly": "yes",
            "IdentityFile": _quoted(self._files / KEY) if has_key else "none",
            "PreferredAuthentications": ",".join(methods),
            "BatchMode": "no" if self._has_password else "yes",
        }
        if self._has_password:
            options |= {"PasswordAuthentication": "yes", "KbdInteractiveAuthentication": "yes"}
            options["NumberOfPasswordPrompts"] = "1"
        if self._settings["first_use"]:
            script = " ".join(map(_quoted, (_FIRST_USE, self._files, endpoint)))
            options["KnownHostsCommand"] = f"/bin/sh {script} %I %H %t %K %f"
        # Nor is ~/.ssh/config, which may name more keys. A project's own -F comes later, and wins.
        return ["-F", "/dev/null", *(w for each in options.items() for w in ("-o", "=".join(each)))]

    def _through(self, jump: Mapping[str, Any], ssh: Any) -> str:
        """ProxyJump would pass none of our options on to the jump host's connection."""
        user = jump["user"] or self._settings["user"] or ssh.user
        words = [ssh.get_option("ssh_executable"), *self._options(jump["endpoint"]), *_KEEP_ALIVE]
        words += ["-o", f"ConnectTimeout={ssh.get_option('timeout')}", "-p", str(jump["port"])]
        words += [*(["-l", user] if user else []), "-W", f"[{ssh.host}]:{ssh.port or 22}"]
        command = (
            f"{shlex.join([*words, jump['address']])} 2>{shlex.quote(str(self._jump_log(ssh)))}"
        )
        return command.replace("%", "%%")

    def _jump_log(self, ssh: Any) -> Path:
        """With ControlPersist, ssh throws away what its ProxyCommand has to say."""
        return self._files / f"jump-{hashlib.sha256(_endpoint(ssh).encode()).hexdigest()}"


def _endpoint(ssh: Any) -> str:
    return Host("", ssh.host, int(ssh.port or 22)).endpoint


def _quoted(word: object) -> str:
    return '"{}"'.format(str(word).replace("%", "%%"))


def _askpass(secret: Path) -> dict[str, str]:
    """The environment in which ssh is given that file's text when it asks."""
    program = secret.with_suffix(".ask")
    program.write_text(f"#!/bin/sh\nexec cat {shlex.quote(str(secret))}\n")
    program.chmod(0o700)
    return {"SSH_ASKPASS": str(program), "SSH_ASKPASS_REQUIRE": "force"}


def _unlock_key(files: Path) -> None:
    """Once for the run, in its own folder, since a passphrase is made to be slow to check."""
    if not ((files / KEY).exists() and (files / PASSPHRASE).exists()):
        return
    done = subprocess.run(
        ["ssh-keygen", "-q", "-p", "-N", "", "-f", files / KEY],
        env={**os.environ, **_askpass(files / PASSPHRASE)},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    if done.returncode:
        cause = done.stderr.strip().rpartition(": ")[2]
        raise BadKeyError(f"the Secret's {KEY} cannot be opened with its {PASSPHRASE}: {cause}")
