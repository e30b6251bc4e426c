"""Calls a local Python module in its worker or a fork of it, where Ansible would build a payload.

Ansible still prepares the arguments and parses the answer. Only the two steps between are replaced:
building the payload yields a `_Call`, and the local connection makes the call.
"""

import inspect
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.executor import module_common
from ansible.module_utils import basic
from ansible.plugins import action, loader
from ansible.plugins.connection import local

from statebook.execution.hooks import around
from statebook.execution.warm import interpreter, same_python
from statebook.execution.warm.internals import module_script, proven, workers
from statebook.execution.warm.internals.module_script import HAS_PROFILES, PROFILE
from statebook.execution.warm.internals.speedups import skipped
from statebook.execution.warm.module_code import ModuleCode, read_module

_CORE_SUPPORT = Path(basic.__file__).parent
_PLAIN_PATH = re.compile(r"/[\w./-]+")


class _Call(bytes):
    run: Callable[[bytes], tuple[int, bytes, bytes]]


def code_of(name: str, path: str, source: bytes) -> ModuleCode | None:
    try:
        qualified = module_common._get_ansible_module_fqn(path)
    except ValueError:
        qualified = f"ansible.{'legacy' if HAS_PROFILES else 'modules'}.{name}"
    return read_module(qualified, path, source)


def prepare(module: ModuleCode, arguments: object, environment: Mapping[str, str]) -> _Call:
    script = partial(module_script.main, module, module_script.encode(arguments))
    call = _Call(b"# called without a payload")
    call.run = partial(interpreter.call, script, environment)
    if environment:
        workers.leave("a task changes the environment")
    elif workers.is_in_place():
        call.run = partial(module_script.call_in_place, script)
    return call


def install() -> None:
    forkable = forking = False
    signature = inspect.signature(action.modify_module)

    @around(action.ActionBase, "_configure_module")
    def configure(normal: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal forkable, forking
        forkable, forking = _is_plain_local(self), False
        if not forkable and type(self._connection) is local.Connection:
            _pack("a task uses become, async or another shell, or remote files are kept")
        try:
            return normal(self, *args, **kwargs)
        finally:
            forkable = False

    @around(action, "modify_module")
    def build(normal: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal forking
        built = forkable and _build(**signature.bind(*args, **kwargs).arguments)
        forking = bool(built)
        return built or normal(*args, **kwargs)

    @around(action.ActionBase, "_is_pipelining_enabled")
    def is_pipelining(normal: Any, *args: Any, **kwargs: Any) -> Any:
        return forking or normal(*args, **kwargs)

    @around(local.Connection, "exec_command")
    def execute(normal: Any, self: Any, cmd: str, in_data: Any = None, **kwargs: Any) -> Any:
        nonlocal forking
        if not isinstance(in_data, _Call):
            workers.leave("a task runs a command, as to discover an interpreter")
            return normal(self, cmd, in_data, **kwargs)
        forking = False
        return in_data.run(self.cwd)

    # Ansible makes and removes each task's folder with a dozen shell processes.
    @around(action.ActionBase, "_make_tmp_path")
    def make_folder(normal: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        parent = _is_plain_local(self) and self.get_shell_option("remote_tmp")
        if not (parent and _PLAIN_PATH.fullmatch(parent) and os.access(parent, os.W_OK)):
            return normal(self, *args, **kwargs)
        self._connection._shell.tmpdir = tempfile.mkdtemp(prefix="ansible-tmp-", dir=parent) + "/"
        self._cleanup_remote_tmp = True
        return self._connection._shell.tmpdir

    @around(action.ActionBase, "_remove_tmp_path")
    def remove_folder(normal: Any, self: Any, tmp_path: Any, force: bool = False) -> None:
        if workers.has_left():
            return
        if tmp_path and self._should_remove_tmp_path(tmp_path) and _is_plain_local(self):
            shutil.rmtree(tmp_path, ignore_errors=True)
            if not os.path.lexists(tmp_path):
                self._connection._shell.tmpdir = None
                return
        normal(self, tmp_path, force)


def _is_plain_local(task: Any) -> bool:
    connection = task._connection
    return (
        type(connection) is local.Connection
        and type(connection._shell).__module__ == "ansible.plugins.shell.sh"
        and task._play_context.executable == "/bin/sh"
        and not (connection.become or task._task.async_val or constants.DEFAULT_KEEP_REMOTE_FILES)
    )


def _build(
    module_name: str,
    module_path: str,
    module_args: object,
    templar: object,
    task_vars: dict[str, Any],
    environment: dict[str, object],
    **_: object,
) -> object:
    """What `modify_module` returns, or None if the module must take the normal path."""
    name = proven.full_name(str(module_path))
    if name not in proven.MODULES:
        workers.leave(f"a task uses the module {name}")
    if not all(isinstance(n, str) and n.isascii() and n.isidentifier() for n in environment):
        return _pack("a task's environment has an unusual name")
    if variable := interpreter.too_late_for(environment):
        return _pack(f"a task sets {variable}, which is read at start-up")
    if _configures_the_payload(task_vars):
        return _pack("a task has settings for the module's payload")
    source = Path(module_path).read_bytes()
    module = code_of(module_name, module_path, source)
    if module is None:
        return _pack(f"the module {name} is not plain Python, or restarts itself")
    if _uses_own_support(module):
        return _pack(f"the module {name} may use a role's or project's module_utils")
    program, options = module_common._extract_interpreter(source)
    shebang, _ = module_common._get_shebang(
        program or "/usr/bin/python", task_vars, templar, options
    )
    variables = {k: str(v) for k, v in environment.items()}
    if not same_python.is_ours(shebang.removeprefix("#!"), variables.get("PATH")):
        return _pack(f"ansible_python_interpreter is not {sys.executable}")
    try:
        call = prepare(module, module_args, variables)
    except TypeError:
        return _pack(f"the module {name} has arguments that JSON cannot express")
    if not HAS_PROFILES:
        return call, "new", shebang
    return module_common._BuiltModule(
        b_module_data=call, module_style="new", shebang=shebang, serialization_profile=PROFILE
    )


def _pack(cause: str) -> Any:
    skipped("modules without payloads", cause)
    workers.leave("a module needs a payload")


def _configures_the_payload(task_vars: dict[str, Any]) -> bool:
    limit = constants.config.get_config_value("PYTHON_MODULE_RLIMIT_NOFILE", variables=task_vars)
    return bool(limit) or any(name.startswith("_ansible_ansiballz_") for name in task_vars)


def _uses_own_support(module: ModuleCode) -> bool:
    """A project's or role's module_utils, which may replace Ansible's, exist only in a payload."""
    folders = map(Path, loader.module_utils_loader._get_paths(subdirs=False))
    own = {path.stem for folder in folders if folder != _CORE_SUPPORT for path in folder.glob("*")}
    return any(
        f"ansible.module_utils.{name}" in module.imports or any(_CORE_SUPPORT.glob(f"{name}*"))
        for name in own - {"__init__", "__pycache__"}
    )
