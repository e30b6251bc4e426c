"""Loads plugins ahead of the runs, and plays a playbook in a process that has them."""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from ansible import cli, constants
from ansible.cli.playbook import PlaybookCLI
from ansible.plugins import loader

_ALWAYS = {
    "action": ("normal", "include_vars"),
    "cache": ("memory",),
    "connection": ("local",),
    "inventory": ("host_list", "script", "auto", "yaml", "ini", "toml"),
    "shell": ("sh",),
    "strategy": ("linear",),
    "vars": ("host_group_vars",),
}
_IMPORTED_LATE = (
    "ansible.module_utils._internal._json._profiles._module_legacy_m2c",
    "ansible.playbook.handler_task_include",
    "ansible_collections.ansible.builtin.plugins.filter",
    "ansible_collections.ansible.builtin.plugins.test",
    "multiprocessing.popen_fork",
    "multiprocessing.synchronize",
)
_LISTED_BY_EVERY_RUN = ("become", "callback", "connection", "filter", "shell", "test")


def start() -> None:
    loader.init_plugin_loader([])
    cli.init_plugin_loader = lambda *_: None
    for name in _IMPORTED_LATE:
        with suppress(ImportError):
            __import__(name)
    for kind in _LISTED_BY_EVERY_RUN:
        list(_loader(kind).all(class_only=True))
    load((kind, name) for kind, names in _ALWAYS.items() for name in names)


def load(plugins: Iterable[tuple[str, str]]) -> None:
    for kind, name in plugins:
        with suppress(Exception):  # the run that needs it will say what is wrong
            # For these two the loader keeps whatever it made, so it must be what a run asks for.
            _loader(kind).get(name, **({} if kind in ("filter", "vars") else {"class_only": True}))


def find_module(name: str) -> str | None:
    with suppress(Exception):
        return str(loader.module_loader.find_plugin(name, ".py") or "") or None
    return None


def collection_folder(name: str) -> Path | None:
    with suppress(Exception):
        return Path(__import__(f"ansible_collections.{name}", fromlist=["_"]).__path__[0])
    return None


def searched_paths() -> Iterator[Path]:
    """Where a new or changed file would change what has been loaded."""
    yield Path(constants.CONFIG_FILE or "ansible.cfg").absolute()
    yield Path("ansible.cfg").absolute()
    for _, plugins in loader.get_all_plugin_loaders():
        yield from map(Path, plugins.config)
        yield from (Path(found.path) for found in plugins._paths or ())
    for folder in constants.COLLECTIONS_PATHS:
        collections = Path(folder.removesuffix("/ansible_collections"), "ansible_collections")
        yield collections
        yield from collections.glob("*")
        yield from collections.glob("*/*/meta/runtime.yml")
        yield from collections.glob("*/*/plugins")


def finish() -> None:
    _let_own_plugins_shadow()
    # Ansible shows each warning once, and what loading has warned of was shown to nobody.
    for seen in (cli.display._warns, cli.display._deprecations, cli.display._errors):
        seen.clear()


def ansible_playbook(arguments: list[str]) -> None:
    """Exits as that program does. The run's environment is already in place."""
    constants.DEFAULT_LOCAL_TMP = tempfile.mkdtemp(prefix="ansible-local-")
    constants.PERSISTENT_CONTROL_PATH_DIR = os.environ["ANSIBLE_PERSISTENT_CONTROL_PATH_DIR"]
    constants.DEFAULT_ROLES_PATH = constants.config.get_config_value("DEFAULT_ROLES_PATH")
    if callback := os.environ.get("ANSIBLE_STDOUT_CALLBACK"):
        constants.DEFAULT_STDOUT_CALLBACK = callback
    # From 2.21 this key guards a run's RPC socket, and a fork would have the launcher's.
    multiprocessing.current_process().authkey = os.urandom(32)
    sys.argv = ["ansible-playbook", *arguments]
    try:
        PlaybookCLI.cli_executor(sys.argv)
    finally:
        for worker in multiprocessing.active_children():
            worker.join(1)


def _loader(kind: str) -> Any:
    return getattr(loader, f"{kind}_loader")


def _let_own_plugins_shadow() -> None:
    """A role's plugin can share a Python name with a built-in one that is loaded already."""
    add_directory = loader.PluginLoader.add_directory

    def adding(self: Any, directory: str, with_subdir: bool = False) -> None:
        folder = Path(directory, self.subdir if with_subdir else "").resolve()
        if self.class_name and str(folder) not in self._extra_dirs:
            for path in folder.glob("*.py"):
                loaded = f"{self.package}.{path.stem}"
                if getattr(sys.modules.get(loaded), "__file__", str(path)) != str(path):
                    del sys.modules[loaded]
                    constants.config._plugins.get(self.type, {}).pop(path.stem, None)
        add_directory(self, directory, with_subdir)

    loader.PluginLoader.add_directory = adding
