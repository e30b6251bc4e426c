"""Remembers where plugins are, so that Ansible does not search for each one again and again."""

import glob
import inspect
from contextlib import suppress
from functools import wraps
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ansible
from ansible.plugins import loader
from jinja2.filters import FILTERS
from jinja2.tests import TESTS

from statebook.execution.warm.internals.speedups import speedup

_Message = tuple[str, tuple[Any, ...], dict[str, Any]]


class _Listener:
    """Stands in for Ansible's display, and notes the warnings that a search gives."""

    def __init__(self, display: object) -> None:
        self.display = display
        self.messages: list[_Message] = []

    def __getattr__(self, name: str) -> Any:
        found = getattr(self.display, name)
        if name not in ("warning", "deprecated", "error_as_warning", "vvv"):
            return found

        def noting(*args: Any, **named: Any) -> Any:
            self.messages.append((name, args, named))
            return found(*args, **named)

        return noting


@speedup(
    "remembered filters and tests",
    needs={
        "ansible.plugins.loader:Jinja2Loader.get_with_context": "name",
        "ansible.plugins.loader:Jinja2Loader._ensure_non_collection_wrappers": "",
        "ansible.plugins.loader:filter_loader._cached_non_collection_wrappers": "",
    },
)
def remember_filters_and_tests() -> None:
    """For each task, Ansible reads through a whole collection to find one filter. It does so for
    Jinja's own too, such as `default`, to learn that ansible.builtin has none of that name."""
    search = loader.Jinja2Loader.get_with_context
    known: dict[tuple[object, str], tuple[Any, list[_Message]]] = {}

    @wraps(search)
    def finding(self: Any, name: str, *args: Any, **named: Any) -> Any:
        if args or named or not isinstance(name, str):
            return search(self, name, *args, **named)
        # These come first, and are the only ones that loading a role changes.
        self._ensure_non_collection_wrappers()
        if name.removeprefix("ansible.legacy.") in self._cached_non_collection_wrappers:
            return search(self, name)
        if (self, name) in known:
            found, messages = known[self, name]
            for method, positional, keywords in messages:
                getattr(loader.display, method)(*positional, **keywords)
            return found
        loader.display = listener = _Listener(loader.display)
        try:
            found = search(self, name)
        finally:
            loader.display = listener.display
        if not found.object or _is_made_once(inspect.unwrap(found.object.j2_function)):
            known[self, name] = found, listener.messages
        return found

    jinjas_own = {loader.filter_loader: FILTERS, loader.test_loader: TESTS}
    for plugins, names in jinjas_own.items():
        for name in names:
            with suppress(KeyError):  # such as ==, which no plugin could be called
                finding(plugins, name)
    loader.Jinja2Loader.get_with_context = finding


def _is_made_once(function: Any) -> bool:
    """A method or a closure is made by each search, and may count on starting afresh."""
    return inspect.isfunction(function) and "<locals>" not in function.__code__.co_qualname


@speedup("remembered plugin files", needs={"ansible.plugins.loader:glob.iglob": "pathname"})
def remember_plugin_files() -> None:
    """Ansible lists its connection plugins each time it gathers a task's variables, and a
    collection's modules each time it resolves the name of one."""
    installed = f"{Path(ansible.__file__).resolve().parent}/"
    found: dict[str, list[str]] = {}

    def listing(pattern: str) -> list[str]:
        if pattern in found:
            return [*found[pattern]]
        paths = glob.glob(pattern)  # noqa: PTH207
        # A playbook may add a file to a project or collection, so there only "NAME.*" is kept.
        if pattern.startswith(installed) or (paths and pattern.endswith(".*")):
            found[pattern] = [*paths]
        return paths

    loader.glob = SimpleNamespace(**{**vars(glob), "glob": listing, "iglob": listing})
