"""Follows a run on an object's hosts, and tells the operator what Ansible's recap does not.

That is which hosts it has logged in to, and whether the playbook stopped early. A host that is cut
off in that way has a clean recap, and half of its work done.
"""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ansible.executor.playbook_executor import PlaybookExecutor
from ansible.executor.task_queue_manager import TaskQueueManager
from ansible.inventory.manager import InventoryManager
from ansible.plugins.strategy import StrategyBase
from ansible.vars.manager import VariableManager

from statebook.execution.hooks import around, routes, ssh_logins
from statebook.execution.hooks.variables import PREFIX
from statebook.execution.job import FILES_VARIABLE
from statebook.execution.targets import CONTACTS, INVENTORY, SETTINGS
from statebook.lifecycle.hosts.entries import LOCAL_NAMES

Send = Callable[..., None]


def install(tell: Send, ask: Send) -> None:
    """Does nothing in a run without `hosts`."""
    files = Path(os.environ.get(FILES_VARIABLE, os.devnull))
    if not (files / SETTINGS).exists():
        return
    settings = json.loads((files / SETTINGS).read_text())
    if settings["hosts"] and not shutil.which("ssh"):
        ask("refused", message="ssh is not installed. Add OpenSSH's client to the image")
    try:
        ssh_logins.install(files, settings)
    except ssh_logins.BadKeyError as error:
        ask("refused", message=str(error), permanent=True)
    tell("files", folder=str(files))
    routes.install(settings["hosts"])
    _report_contacts(files / CONTACTS, tell)
    _Batches(settings, tell, ask)
    around(InventoryManager, "_enumerate_matches")(_without_the_operator)
    around(VariableManager, "set_host_facts")(_without_our_facts)


def _without_the_operator(normal: Any, inventory: Any, pattern: str) -> Any:
    """The project's own inventory may list it, and `hosts: all` is meant for the machines."""
    hosts = normal(inventory, pattern)
    return [h for h in hosts if h.name not in LOCAL_NAMES] if pattern in ("all", "*") else hosts


def _without_our_facts(normal: Any, manager: Any, host: str, facts: Mapping[str, object]) -> None:
    """They never count, but a playbook that builds on one, as with `combine`, would pass it on."""
    normal(manager, host, {k: v for k, v in facts.items() if not str(k).startswith(PREFIX)})


def _report_contacts(path: Path, tell: Send) -> None:
    told, position = set[bytes](), path.stat().st_size

    @around(StrategyBase, "_process_pending_results")
    def process(normal: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal position
        results = normal(*args, **kwargs)
        if path.stat().st_size > position:
            with path.open("rb") as file:
                file.seek(position)
                lines = [line for line in file if line.endswith(b"\n")]
            position += sum(map(len, lines))
            for line in dict.fromkeys(line for line in lines if line not in told):
                told.add(line)
                tell("contact", endpoint=line.decode().strip())
        return results


class _Batch(list[Any]):
    """Ansible ends the playbook when it has lost as many hosts as the batch is long."""

    spared = False

    def __len__(self) -> int:
        return super().__len__() + self.spared


class _Batches:
    def __init__(self, settings: Mapping[str, Any], tell: Send, ask: Send) -> None:
        self._settings, self._tell, self._ask = settings, tell, ask
        self._waiting: list[_Batch] = []
        self._plays_left: int | None = None
        around(TaskQueueManager, "send_callback")(self._callback)
        around(PlaybookExecutor, "_get_serialized_batches")(self._plan)
        around(TaskQueueManager, "run")(self._run)

    def _callback(self, normal: Any, queue: Any, name: str, *args: Any, **kwargs: Any) -> None:
        if name == "v2_playbook_on_start":
            self._plays_left = len(args[0].get_plays())
            self._check_inventory(queue._inventory)
            queue._inventory.clear_caches()  # `all` was looked up before our hooks were in place
        normal(queue, name, *args, **kwargs)

    def _check_inventory(self, inventory: Any) -> None:
        for name in self._settings["hosts"]:
            if name not in inventory.hosts:
                fix = "Allow the yaml plugin in ansible.cfg's enable_plugins"
                self._ask("refused", message=f"Ansible did not read the hosts. {fix}")
            source = str(inventory.hosts[name].vars.get("inventory_file"))
            if Path(source).name != INVENTORY or name in inventory.groups:
                message = f"the project's own inventory has {name} already; rename the host"
                self._ask("refused", message=message, permanent=True)

    def _plan(self, normal: Any, executor: Any, play: Any) -> list[_Batch]:
        self._plays_left = self._plays_left and self._plays_left - 1
        self._waiting = [_Batch(hosts) for hosts in normal(executor, play)]
        return list(self._waiting)

    def _run(self, normal: Any, queue: Any, *args: Any, **kwargs: Any) -> Any:
        def lost() -> int:
            return len(queue._failed_hosts) + len(queue._unreachable_hosts)

        batch, before = self._waiting.pop(0), lost()
        result = normal(queue, *args, **kwargs)
        # any_errors_fatal, max_fail_percentage, or a failure of run_once
        stopped = bool(result & queue.RUN_FAILED_BREAK_PLAY)
        if not stopped and lost() - before == len(batch):
            # A batch on which a task failed still stops the rollout: that is what `serial` is for.
            down = all(host.name in queue._unreachable_hosts for host in batch)
            batch.spared = down and lost() <= self._settings["tolerated"]
            stopped = not batch.spared and bool(self._waiting or self._plays_left != 0)
        if stopped:
            self._tell("stopped_early")
        return result
