"""Has each run import the project's code anew, as it would without the launcher.

A module's top level may read the clock, a token file or a random number. So once the launcher has
imported such code, it forgets it again. What stays is most of the gain: the installed libraries
that it brought in, its plugins' options, and its compiled form.
"""

import functools
import sys
import sysconfig
from pathlib import Path

from ansible.plugins import loader
from ansible.utils.collection_loader import _collection_finder

import statebook
from statebook.execution.warm.internals.speedups import speedup

INSTALLED = (
    *(f"{sysconfig.get_path(name)}/" for name in ("stdlib", "platstdlib", "purelib", "platlib")),
    f"{Path(statebook.__file__).parent}/",
)
_LOADER = f"{_collection_finder.__name__}:_AnsibleCollectionPkgLoaderBase"
_KNOWN_COLLECTIONS = tuple(
    f"/ansible_collections/{name}/"
    for name in ("kubernetes/core", "operator_sdk/util", "statebook/core")
)
"""Their top levels only define things, and read the environment, which the launcher notes."""


@speedup("compiled collections", {f"{_LOADER}.get_code": ".compile"})
def keep_compiled_code() -> None:
    """Ansible keeps no bytecode for collections. The source is part of the key."""
    _collection_finder.compile = functools.cache(compile)


def forget_the_projects_code(spare: set[str]) -> None:
    """`spare` names the modules that were there before any of the project's was loaded."""
    own = {
        name
        for name, module in list(sys.modules.items())
        if name not in spare and _is_the_projects(getattr(module, "__dict__", {}).get("__file__"))
    }
    inside = tuple(f"{name}." for name in own)
    for name in sorted(own | {name for name in sys.modules if name.startswith(inside)}):
        module, (package, _, attribute) = sys.modules.pop(name), name.rpartition(".")
        if getattr(sys.modules.get(package), "__dict__", {}).get(attribute) is module:
            delattr(sys.modules[package], attribute)
    for _, plugins in loader.get_all_plugin_loaders():
        if paths := [path for path in plugins._module_cache if _is_the_projects(path)]:
            for path in paths:
                del plugins._module_cache[path]
            for cache in ("_plugin_instance_cache", "_cached_non_collection_wrappers"):
                (getattr(plugins, cache, None) or {}).clear()


def _is_the_projects(file: object) -> bool:
    """Any collection but the known ones counts, wherever it is installed."""
    path = str(file)
    if not path.endswith(".py") or any(known in path for known in _KNOWN_COLLECTIONS):
        return False
    if path.startswith(INSTALLED) and "/ansible_collections/" not in path:
        return False
    if "/site-packages/" in path and "/ansible_collections/" not in path:
        return False
    return Path(path).is_file() and Path(path).stat().st_size > 0
