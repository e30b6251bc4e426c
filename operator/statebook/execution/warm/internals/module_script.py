"""Does what a module's payload does once it is unpacked, in a process that is a controller."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType

from ansible.executor import module_common
from ansible.module_utils import _internal, basic
from ansible.module_utils.common import json as module_json
from ansible.module_utils.common import warnings

from statebook.execution.warm import interpreter
from statebook.execution.warm.internals import shared_clients
from statebook.execution.warm.module_code import ModuleCode

HAS_PROFILES = hasattr(module_common, "_BuiltModule")  # from ansible-core 2.19
PROFILE = "legacy"

_CHANGED_BY_A_MODULE = [basic, warnings, _internal]
if HAS_PROFILES:
    from ansible.module_utils._internal import _traceback
    from ansible.module_utils._internal._ansiballz import _loader as payload_loader

    _CHANGED_BY_A_MODULE.append(_traceback)


def encode(arguments: object) -> bytes:
    if HAS_PROFILES:
        direction = module_json.Direction.CONTROLLER_TO_MODULE
        encoder = module_json.get_module_encoder(PROFILE, direction)()
    else:
        encoder = module_json.AnsibleJSONEncoder(vault_to_text=True)
    return str(encoder.encode({"ANSIBLE_MODULE_ARGS": arguments})).encode()


def call_in_place(script: Callable[[], None], cwd: bytes) -> tuple[int, bytes, bytes]:
    """Like `interpreter.call`, for a module that is known to change no more than is put back."""
    with _restoring_globals():
        return interpreter.call_here(script, cwd)


@contextmanager
def _restoring_globals() -> Iterator[None]:
    saved = [(vars(module), vars(module).copy()) for module in _CHANGED_BY_A_MODULE]
    try:
        yield
    finally:
        for names, before in saved:
            names.update(before)


def main(module: ModuleCode, arguments: bytes) -> None:
    basic._ANSIBLE_ARGS = arguments
    warnings._global_warnings = type(warnings._global_warnings)()
    warnings._global_deprecations = type(warnings._global_deprecations)()
    shared_clients.forget_default_configuration()
    if HAS_PROFILES:
        basic._ANSIBLE_PROFILE = PROFILE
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
        if HAS_PROFILES:
            raise RuntimeError(f"{unfinished}.")
    except Exception as error:
        if not HAS_PROFILES:
            raise
        payload_loader._handle_exception(error, PROFILE)
    print(json.dumps({"msg": unfinished, "failed": True}))
    sys.exit(1)
