"""What the report callback changes in Ansible, in the run's own process, warm and cold alike.

Each hook wraps one of Ansible's internal methods, where no callback or setting does the job.
"""

import functools
from collections.abc import Callable
from typing import Any

from statebook.execution.private_names import RELEASE

NEEDS = {
    "ansible.config.manager:ConfigManager.get_config_value_and_origin": "config",
    "ansible.executor.playbook_executor:PlaybookExecutor._get_serialized_batches": "play",
    "ansible.executor.task_queue_manager:TaskQueueManager.__init__": "._callback_lock"
    " ._failed_hosts ._inventory ._unreachable_hosts",
    "ansible.executor.task_queue_manager:TaskQueueManager.RUN_FAILED_BREAK_PLAY": "",
    "ansible.executor.task_queue_manager:TaskQueueManager.has_dead_workers": "",
    "ansible.executor.task_queue_manager:TaskQueueManager.run": "",
    "ansible.executor.task_queue_manager:TaskQueueManager.send_callback": "method_name",
    "ansible.inventory.manager:InventoryManager._enumerate_matches": "pattern",
    "ansible.playbook.base:FieldAttributeBase.__init__": "._uuid",
    "ansible.plugins.action:ActionBase.__init__": "._task ._connection",
    "ansible.plugins.action:ActionBase._compute_environment_string": "raw_environment_out",
    "ansible.plugins.action:ActionBase._get_diff_data": "destination",
    "ansible.plugins.callback:CallbackBase._dump_results": "result",
    "ansible.plugins.callback:CallbackBase._get_diff": "",
    "ansible.plugins.callback:CallbackBase._get_item_label": "result",
    "ansible.plugins.connection:ConnectionBase.__init__": "._shell",
    "ansible.plugins.connection.ssh:Connection._bare_run": "",
    "ansible.plugins.connection.ssh:Connection._build_command": "binary subsystem",
    "ansible.plugins.connection.ssh:Connection._create_control_path": "",
    "ansible.plugins.shell:ShellBase.env_prefix": "",
    "ansible.plugins.shell:ShellBase.set_options": "task_keys var_options direct",
    "ansible.plugins.strategy:StrategyBase.__init__": "._pending_results ._tqm ._workers",
    "ansible.plugins.strategy:StrategyBase._process_pending_results": "",
    "ansible.plugins.strategy:StrategyBase._queue_task": "host task",
    "ansible.vars.manager:get_vars_from_path": "loader path entities stage",
    "ansible.vars.manager:VariableManager.get_vars": "play host",
    "ansible.vars.manager:VariableManager.set_host_facts": "host facts",
    "ansible.vars.manager:VariableManager.set_host_variable": "host varname value",
    "ansible.vars.manager:VariableManager.set_nonpersistent_facts": "host facts",
}
"""What the hooks and the callback rely on. Without one of these, the operator does not start."""

# Where a result keeps its data. If that moved unnoticed, secrets in it would be printed.
if RELEASE < (2, 19):
    NEEDS["ansible.executor.task_result:TaskResult.__init__"] = "._host ._result ._task"
elif RELEASE < (2, 21):
    NEEDS["ansible.executor.task_result:_BaseTaskResult.__init__"] = "._return_data"
else:
    NEEDS["ansible._internal._task:HostTaskResult.__init__"] = "utr"
    NEEDS["ansible._internal._task:UnifiedTaskResult.__init__"] = "ansible_facts diff result_data"
    NEEDS["ansible._internal._task:UnifiedTaskResult.as_result_dict"] = ""


def around(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """The decorated function takes the original's place, and gets it as its first argument."""
    normal = getattr(owner, name)

    def replace(new: Callable[..., Any]) -> None:
        setattr(owner, name, functools.wraps(normal)(lambda *a, **k: new(normal, *a, **k)))

    return replace
