"""What a task may use and still stay in the run's own process. Anything else makes it fork.

A plugin is listed if it changes nothing in the process that outlasts its task, and if
tests/execution/test_in_place.py shows that it gives the same results there.
"""

import functools
import re
from collections.abc import Callable, MutableMapping, MutableSequence, MutableSet
from pathlib import Path
from typing import Any

import ansible.plugins
import jinja2.runtime
from ansible.plugins import loader

from statebook.execution.hooks import around
from statebook.execution.warm.internals import shared_clients, workers
from statebook.execution.warm.internals.speedups import speedup


def _names(collection: str, names: str) -> set[str]:
    return {f"{collection}.{name}" for name in names.split()}


_CONTROL = _names("ansible.builtin", "assert debug fail include_vars set_fact set_stats")
_CONTROL |= _names("ansible.builtin", "include_role include_tasks validate_argument_spec")
MODULES = _names("kubernetes.core", "k8s k8s_cluster_info k8s_info k8s_json_patch k8s_scale")
MODULES |= _names("kubernetes.core", "k8s_service")
MODULES |= _names("operator_sdk.util", "k8s_event k8s_status requeue_after")
_LOOKUPS = _names("ansible.builtin", "dict env file fileglob first_found indexed_items items list")
_LOOKUPS |= _names("ansible.builtin", "nested sequence template together varnames vars")
_PLUGINS = {
    "action": {*_CONTROL, *MODULES, "ansible.builtin.normal"},
    "become": set(),
    "connection": {"ansible.builtin.local"},
    "lookup": {*_LOOKUPS, "kubernetes.core.k8s"},
    "module": _CONTROL | MODULES,
    "shell": {"ansible.builtin.sh"},
}
_FILTERS_AND_TESTS = "ansible.builtin."
"""Not kubernetes.core: its one filter, k8s_config_resource_name, changes its argument."""
_READING_METHODS = {"copy", "count", "get", "index", "items", "keys", "values"}

_ANSIBLE = f"{Path(ansible.plugins.__file__).parent.parent}/"
_COLLECTION = re.compile(r".*/ansible_collections/(\w+)/(\w+)/plugins/")
_NEEDS = {
    "ansible.plugins:AnsibleJinja2Plugin.j2_function": "",
    "ansible.plugins.loader:PluginLoader._update_object": "resolved",
    "ansible.plugins.loader:PluginLoader.find_plugin_with_context": "name",
    "ansible.plugins.loader:PluginLoadContext.resolve": ".plugin_resolved_path",
    "jinja2.runtime:Context.call": "",
}


@functools.cache
def full_name(path: str) -> str:
    """By its file, since a role's plugin may take a built-in one's name. That one has no prefix."""
    if path.startswith(_ANSIBLE):
        return f"ansible.builtin.{Path(path).stem}"
    found = _COLLECTION.match(path)
    return ".".join([*(found.groups() if found else ()), Path(path).stem])


@speedup(workers.NAME, workers.NEEDS | _NEEDS)
def run_tasks_in_place() -> None:
    for kind in _PLUGINS:
        finder = getattr(loader, f"{kind}_loader")
        around(finder, "find_plugin_with_context")(functools.partial(_find_plugin, kind))
    function_of = ansible.plugins.AnsibleJinja2Plugin.j2_function.fget
    ansible.plugins.AnsibleJinja2Plugin.j2_function = property(
        lambda plugin: _guarded(plugin, function_of(plugin))
    )
    _guard_calls()
    shared_clients.install()
    workers.install()


def _find_plugin(kind: str, normal: Any, *args: Any, **kwargs: Any) -> Any:
    """Comes before the plugin's file is imported."""
    found = normal(*args, **kwargs)
    if workers.is_in_place() and found.plugin_resolved_path:
        name = full_name(str(found.plugin_resolved_path))
        if name not in _PLUGINS[kind]:
            workers.leave(f"a task uses the {kind} {name}")
        elif kind == "lookup":
            shared_clients.forget_default_configuration()
    return found


def _guarded(plugin: Any, function: Callable[..., object]) -> Callable[..., object]:
    """Ansible imports all of a role's filters to find any, so here it is the call that counts."""
    if str(plugin.ansible_name).startswith(_FILTERS_AND_TESTS):
        return function

    @functools.wraps(function)
    def in_a_fork(*args: object, **kwargs: object) -> object:
        workers.leave(f"a task uses the {plugin.plugin_type} {plugin.ansible_name}")
        return function(*args, **kwargs)

    return in_a_fork


def _guard_calls() -> None:
    """In `{{ names.append(1) }}`, the list may be one that later tasks will read."""
    normal = jinja2.runtime.Context.call

    @functools.wraps(normal)
    def call(context: Any, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        if workers.is_in_place() and not isinstance(function, jinja2.Undefined):
            owner = getattr(function, "__objclass__", type(getattr(function, "__self__", None)))
            mutable = issubclass(owner, MutableMapping | MutableSequence | MutableSet)
            if mutable and function.__name__ not in _READING_METHODS:
                workers.leave(f"a template changes a value with {function.__name__}()")
        return normal(context, function, *args, **kwargs)

    jinja2.runtime.Context.call = call  # type: ignore[method-assign]
