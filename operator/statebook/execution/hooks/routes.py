"""Keeps each of an object's hosts at the address and port that the record has for it.

An object chooses its hosts' names and groups, and so which of the project's host_vars and
group_vars apply. If those could say where a host is, it could run a play on the operator or on
another machine, and a clean-up would go to the wrong place.
"""

from collections.abc import Mapping
from typing import Any

from ansible import context
from ansible.inventory.host import Host
from ansible.plugins.strategy import StrategyBase
from ansible.vars import manager

from statebook.execution.hooks import around
from statebook.execution.targets import route

_LOCAL = ("local", "ansible.builtin.local")
_ALIASES = {"ansible_ssh_host": "ansible_host", "ansible_ssh_port": "ansible_port"}
"""The ssh plugin prefers these older names."""


def install(hosts: Mapping[str, tuple[str, int]]) -> None:
    @around(manager, "get_vars_from_path")
    def beside_the_playbook(normal: Any, loader: Any, path: str, entities: Any, stage: str) -> Any:
        """The last of a host's variable files to be read, so what is added here beats them all."""
        found = normal(loader, path, entities, stage)
        for entity in entities:
            if isinstance(entity, Host) and entity.name in hosts:
                ours = route(*hosts[entity.name])
                found = {**found, **ours, **{old: ours[new] for old, new in _ALIASES.items()}}
        return found

    @around(manager.VariableManager, "get_vars")
    def get_vars(
        normal: Any, self: Any, play: Any = None, host: Any = None, *a: Any, **k: Any
    ) -> Any:
        """Our aliases have done their work. Left in, they would beat a play's own ansible_port."""
        found = normal(self, play, host, *a, **k)
        if host and host.name in hosts:
            ours = route(*hosts[host.name])
            for old, new in _ALIASES.items():
                if found.get(old) == ours[new]:
                    del found[old]
        return found

    @around(StrategyBase, "_queue_task")
    def queue(normal: Any, self: Any, host: Any, task: Any, *args: Any, **kwargs: Any) -> Any:
        """Our ansible_connection would beat the keyword `connection: local`.

        Delegating also keeps the host's facts from choosing an interpreter on the operator.
        """
        if host.name in hosts and _asks_for_local(task):
            task.delegate_to = "localhost"
        return normal(self, host, task, *args, **kwargs)


def _asks_for_local(task: Any) -> bool:
    """A task with no keyword has ansible.cfg's `transport`, which is not meant for the targets."""
    by_default = context.CLIARGS.get("connection") in _LOCAL
    return task.connection in _LOCAL and not by_default and not task.delegate_to
