"""Builds each module's AnsiballZ archive once, where Ansible would build it once in every run.

The archive holds a module and its module_utils, and no arguments. Ansible keeps it in a cache in
the run's folder. The launcher builds the archives from the project's files before any run, and a
run that needs one copies it into its own cache, so nothing passes from one run to another.
"""

import functools
import inspect
import os
import pickle
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ansible import constants
from ansible.executor import module_common
from ansible.plugins import loader
from ansible.template import Templar

from statebook.execution import processes
from statebook.execution.hooks import around
from statebook.execution.warm.internals.speedups import Unfit, skipped, speedup

NAME = "shared payloads"
_CACHE = "ansiballz_cache"
_NEEDS = {
    "ansible.constants:DEFAULT_MODULE_COMPRESSION": "",
    "ansible.executor.module_common:_find_module_utils": "module_name b_module_data module_path",
    "ansible.executor.module_common:modify_module": "module_name module_path module_args templar"
    " task_vars module_compression",
    "ansible.plugins.loader:module_utils_loader._get_paths": "subdirs",
}


class _Payload(NamedTuple):
    source: bytes
    file_name: str
    """Ansible's own key, so a run with another compression finds nothing and builds its own."""
    archive: bytes


@speedup(NAME, _NEEDS)
def share(modules: Mapping[str, str], files_read: list[Path]) -> None:
    """`modules` has names by path. A change to one of `files_read` makes an archive stale."""
    with tempfile.TemporaryFile() as answer:
        # In a fork, because building imports collections and is patched to be quick.
        os.waitpid(processes.fork(lambda: _build_all(modules, answer)), 0)
        answer.seek(0)
        payloads, files = pickle.load(answer)
    if not payloads:
        raise Unfit("Ansible left no archive in its cache")
    files_read.extend(map(Path, files))
    support = _support_folders()
    signature = inspect.signature(module_common._find_module_utils)

    @around(module_common, "_find_module_utils")
    def find(normal: Any, *args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        payload = payloads.get(given["module_path"])
        if _support_folders() != support:
            skipped(NAME, "a role or playbook has module_utils of its own")
        elif payload and payload.source == given["b_module_data"]:
            _put_in_the_cache(payload)
        else:
            skipped(NAME, f"a task runs {Path(given['module_path']).name}")
        return normal(*args, **kwargs)


def _support_folders() -> list[str]:
    folders = loader.module_utils_loader._get_paths(subdirs=False)
    return [folder for folder in folders if Path(folder).is_dir()]


def _put_in_the_cache(payload: _Payload) -> None:
    """By a rename, since the workers of other hosts look at the same time."""
    file = Path(constants.DEFAULT_LOCAL_TMP, _CACHE, payload.file_name)
    if not file.exists():
        file.parent.mkdir(exist_ok=True)
        part = file.with_name(f"{file.name}.{os.getpid()}")
        part.write_bytes(payload.archive)
        part.rename(file)


def _build_all(modules: Mapping[str, str], answer: Any) -> int:
    opened: set[object] = set()
    sys.addaudithook(lambda event, args: opened.add(args[0]) if event == "open" else None)
    # Most of each archive is the same module_utils, which Ansible would parse for each.
    module_common.compile = functools.cache(compile)
    # A module whose building warns is left to the runs, which should show the warning.
    module_common.display.warning = module_common.display.deprecated = _refuse
    payloads = {}
    for path, name in modules.items():
        # The run that needs the module will say what is wrong with it.
        with suppress(Exception), tempfile.TemporaryDirectory() as constants.DEFAULT_LOCAL_TMP:
            payloads[path] = _build(name, Path(path))
    names = (os.fsdecode(file) for file in tuple(opened) if isinstance(file, str | bytes | Path))
    pickle.dump((payloads, [name for name in names if name.endswith(".py")]), answer)
    answer.flush()
    return 0


def _build(name: str, path: Path) -> _Payload:
    source = path.read_bytes()
    module_common.modify_module(
        module_name=name,
        module_path=str(path),
        module_args={},
        templar=Templar(loader=None),
        task_vars={"ansible_python_interpreter": sys.executable},
        module_compression=constants.DEFAULT_MODULE_COMPRESSION,
    )
    cache = Path(constants.DEFAULT_LOCAL_TMP, _CACHE)
    (file,) = (file for file in cache.iterdir() if file.suffix != ".lock")
    return _Payload(source, file.name, file.read_bytes())


def _refuse(*args: object, **kwargs: object) -> None:
    raise Unfit
