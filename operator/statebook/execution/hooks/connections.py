"""Keeps a run's connections to itself, whatever the project's settings say.

An environment variable could not: it loses to ssh's arguments and to a play's `environment`, and
it cannot tell the operator's machine from a remote one.
"""

import hashlib
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from ansible.plugins.action import ActionBase
from ansible.plugins.connection import ConnectionBase

from statebook.execution.hooks import around
from statebook.execution.settings import proxy_exemptions

_CONTROL_PATH = re.compile(rb'(?:-o\s*)?controlpath[\s="]+([^"]*)', re.IGNORECASE)
_ROUTE = ("control_path", "ssh_args", "ssh_common_args", "ssh_extra_args")
"""The options by which a project may tell apart two hosts that have one address."""


def install(folder: Path) -> None:
    # On each instance, because a plugin's class is loaded anew for each of its names.
    @around(ConnectionBase, "__init__")
    def connect(normal: Any, connection: Any, *args: Any, **kwargs: Any) -> None:
        normal(connection, *args, **kwargs)
        if _is_local(connection):
            around(connection._shell, "set_options")(partial(_use_private_folders, folder))
        elif hasattr(connection, "_create_control_path"):
            around(connection, "_build_command")(partial(_use_private_socket, folder, connection))

    if (folder / "kubeconfig").exists():
        around(ActionBase, "_compute_environment_string")(_bypass_proxies)


def _is_local(connection: Any) -> bool:
    return connection.transport == "local" or getattr(connection, "_remote_is_local", False)


def _use_private_folders(
    folder: Path, normal: Any, task_keys: Any = None, var_options: Any = None, direct: Any = None
) -> None:
    """These beat ansible.cfg, which is meant for remote hosts, but not a host's own variables."""
    ours = {"ansible_remote_tmp": str(folder / "tmp"), "ansible_async_dir": str(folder / "async")}
    normal(task_keys=task_keys, var_options={**ours, **(var_options or {})}, direct=direct)


def _use_private_socket(
    folder: Path, ssh: Any, normal: Any, binary: str, subsystem: str, *operands: Any
) -> list[bytes]:
    """Whoever finds a master connection's socket is logged in, with no key of their own."""
    command: list[bytes] = normal(binary, subsystem, *operands)
    start, end = command.index(os.fsencode(binary)) + 1, len(command) - len(operands)
    options = command[start:end]
    paths = [found[1] for option in options if (found := _CONTROL_PATH.match(option))]
    if paths[:1] == [b"none"]:
        path = b"none"
    else:
        route = (ssh.host, ssh.port, ssh.user, *map(ssh.get_option, _ROUTE))
        name = hashlib.sha256(repr(route).encode()).hexdigest()[:10]  # a socket's path is short
        (folder / "cp").mkdir(mode=0o700, exist_ok=True)
        path = bytes(folder / "cp" / name)
    # Of several ControlPath options the first counts, unless ssh has -S, of which the last does.
    last = [b"-S", path] if subsystem == "ssh" else []
    return [*command[:start], b"-o", b'ControlPath="%s"' % path, *options, *last, *command[end:]]


def _bypass_proxies(normal: Any, action: Any, raw_environment_out: Any = None) -> Any:
    """A request to the cluster holds the run's token, so no HTTP proxy may see one."""
    own = raw_environment_out if isinstance(raw_environment_out, dict) else {}
    prefix = normal(action, own)
    has_proxy = bool(action._task.args.get("proxy"))  # as the modules of kubernetes.core take it
    if not ((own or has_proxy) and _is_local(action._connection)):
        return prefix
    own.update(proxy_exemptions({**os.environ, **own}, has_proxy))
    return action._connection._shell.env_prefix(**own)
