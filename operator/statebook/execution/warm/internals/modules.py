"""Calls a local Python module in a fork of its worker, where Ansible would build and run a payload.

Ansible still prepares the arguments and parses the answer. Only the two steps between are replaced:
building the payload yields a `_Call`, and the local connection forks when it is handed one.
"""

import inspect
import json
import os
import re
import shutil
import sys
import tempfile
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

from ansible import constants
from ansible.executor import module_common
from ansible.module_utils import _internal, basic
from ansible.module_utils.common import json as module_json
from ansible.module_utils.common import warnings
from ansible.plugins import action, loader
from ansible.plugins.connection import local

from statebook.execution.hooks import around
from statebook.execution.warm import interpreter
from statebook.execution.warm.module_code import ModuleCode, read_module

_HAS_PROFILES = hasattr(module_common, "_BuiltModule")  # from ansible-core 2.19
_PROFILE = "legacy"
_CORE_SUPPORT = Path(basic.__file__).parent
_PLAIN_PATH = re.compile(r"/[\w./-]+")

if _HAS_PROFILES:
    from ansible.module_utils._internal import _traceback
    from ansible.module_utils._internal._ansiballz import _loader as payload_loader


class _Call(bytes):
    run: Callable[[bytes], tuple[int, bytes, bytes]]


def code_of(name: str, path: str, source: bytes) -> ModuleCode | None:
    try:
        qualified = module_common._get_ansible_module_fqn(path)
    except ValueError:
        qualified = f"ansible.{'legacy' if _HAS_PROFILES else 'modules'}.{name}"
    return read_module(qualified, path, source)


def prepare(module: ModuleCode, arguments: object, environment: Mapping[str, str]) -> _Call:
    if _HAS_PROFILES:
        direction = module_json.Direction.CONTROLLER_TO_MODULE
        encoder = module_json.get_module_encoder(_PROFILE, direction)()
    else:
        encoder = module_json.AnsibleJSONEncoder(vault_to_text=True)
    main = partial(_main, module, encoder.encode({"ANSIBLE_MODULE_ARGS": arguments}).encode())
    call = _Call(b"# called in a fork")
    call.run = partial(interpreter.call, main, environment)
    return call


def install() -> None:
    forkable = forking = False
    signature = inspect.signature(action.modify_module)

    @around(action.ActionBase, "_configure_module")
    def configure(normal: Any, self: Any, *args: Any, **kwargs: Any) -> Any:
        nonlocal forkable, forking
        forkable, forking = _is_plain_local(self), False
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
    if not all(isinstance(n, str) and n.isascii() and n.isidentifier() for n in environment):
        return None
    if interpreter.too_late_for(environment) or _configures_the_payload(task_vars):
        return None
    source = Path(module_path).read_bytes()
    module = code_of(module_name, module_path, source)
    if module is None or _uses_own_support(module):
        return None
    program, options = module_common._extract_interpreter(source)
    shebang, _ = module_common._get_shebang(
        program or "/usr/bin/python", task_vars, templar, options
    )
    if shebang != f"#!{sys.executable}":
        return None
    try:
        call = prepare(module, module_args, {k: str(v) for k, v in environment.items()})
    except TypeError:
        return None
    if not _HAS_PROFILES:
        return call, "new", shebang
    return module_common._BuiltModule(
        b_module_data=call, module_style="new", shebang=shebang, serialization_profile=_PROFILE
    )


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


def _main(module: ModuleCode, arguments: bytes) -> None:
    """What a payload does once it is unpacked, in a process that was a controller until now."""
    basic._ANSIBLE_ARGS = arguments
    warnings._global_warnings.clear()
    warnings._global_deprecations.clear()
    if _HAS_PROFILES:
        basic._ANSIBLE_PROFILE = _PROFILE
        _internal.is_controller = False
        _internal.import_controller_module = lambda name: None
        _traceback._is_traceback_enabled = _traceback._is_module_traceback_enabled
    script = sys.modules["__main__"] = ModuleType("__main__")
    script.__file__, script.__package__ = module.code.co_filename, module.name.rpartition(".")[0]
    vars(script)["_module_fqn"] = module.name
    sys.argv = [script.__file__]
    unfinished = "New-style module did not handle its own exit"
    try:
        exec(module.code, vars(script))
        if _HAS_PROFILES:
            raise RuntimeError(f"{unfinished}.")
    except Exception as error:
        if not _HAS_PROFILES:
            raise
        payload_loader._handle_exception(error, _PROFILE)
    print(json.dumps({"msg": unfinished, "failed": True}))
    sys.exit(1)
