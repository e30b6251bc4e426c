"""Every use of Ansible's internals by the warm executor. Importing this loads Ansible."""

import json

import ansible.cli.playbook  # noqa: F401  # sets up the rest of Ansible, so it comes first
from ansible.release import __version__

from statebook.execution import hooks
from statebook.execution.private_names import first_fault

_NEEDED = {
    "ansible.cli:init_plugin_loader": "",
    "ansible.cli:CLI.cli_executor": "args",
    "ansible.constants:DEFAULT_LOCAL_TMP": "",
    "ansible.constants:DEFAULT_ROLES_PATH": "",
    "ansible.constants:DEFAULT_STDOUT_CALLBACK": "",
    "ansible.constants:config._plugins": "",
    "ansible.executor.module_common:_extract_interpreter": "b_module_data",
    "ansible.executor.module_common:_get_ansible_module_fqn": "module_path",
    "ansible.executor.module_common:_get_shebang": "interpreter task_vars templar args",
    "ansible.module_utils.basic:_ANSIBLE_ARGS": "",
    "ansible.module_utils.common.warnings:_global_deprecations": "",
    "ansible.module_utils.common.warnings:_global_warnings": "",
    "ansible.plugins.action:ActionBase._configure_module": "module_name module_args task_vars",
    "ansible.plugins.action:ActionBase._is_pipelining_enabled": "module_style",
    "ansible.plugins.action:ActionBase._make_tmp_path": "remote_user",
    "ansible.plugins.action:ActionBase._remove_tmp_path": "tmp_path force",
    "ansible.plugins.action:ActionBase._should_remove_tmp_path": "tmp_path",
    "ansible.plugins.action:modify_module": "module_name module_path module_args templar task_vars"
    " environment",
    "ansible.plugins.connection.local:Connection.exec_command": "cmd in_data sudoable",
    "ansible.plugins.loader:PluginLoader.__init__": "._extra_dirs ._module_cache ._paths",
    "ansible.plugins.loader:PluginLoader.add_directory": "directory with_subdir",
    "ansible.plugins.loader:PluginLoader._load_module_source": "path",
    "ansible.plugins.loader:module_utils_loader._get_paths": "subdirs",
    "ansible.utils.display:Display.__init__": "._deprecations ._errors ._warns",
    "ansible_runner.runner:run_subprocess": "",
}
"""What is relied on, and the parameters by which each is called."""


class Unsupported(Exception):
    def __init__(self, fault: str) -> None:
        super().__init__(f"the check of ansible-core {__version__} failed: {fault}")


def check_names() -> None:
    if fault := first_fault(_NEEDED | hooks.NEEDS):
        raise Unsupported(fault)


def check_answer(status: int, stdout: bytes, stderr: bytes) -> None:
    """Of the ping module, called in a fork."""
    if status or json.loads(stdout).get("ping") != "pong":
        raise Unsupported(f"a module in a fork answered {(stderr or stdout)[-200:]!r}")
