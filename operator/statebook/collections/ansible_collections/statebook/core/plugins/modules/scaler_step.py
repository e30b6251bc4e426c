"""One run's work on a StackableScaler, up to its hook."""

from datetime import UTC, datetime
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_access import own_cluster
from ..module_utils.scaler_results import check_hooks, hook_for, status_after
from ..module_utils.scaler_stages import Scaler, take_step
from ..module_utils.scaler_workload import Workloads
from ..module_utils.sync_failure import Failure

DOCUMENTATION = """
module: scaler_step
short_description: Do the work of a StackableScaler's present stage, up to its hook
description:
  - Reads the workload, resizes it in the stage Scaling, and says what to save, run and do next.
  - For playbooks that leave every choice to it. The bundled ones make those choices themselves,
    with scaler_plan, scaler_check, scaler_resize and scaler_failure.
  - Every option but O(hooks) is the key of that name in the variable C(statebook).
  - Can be repeated, also after a crash at any point. Check mode skips it.
author: The Statebook authors
options:
  hooks: {description: The role of each C(clusterRef.kind) with hooks., type: dict, required: true}
  namespace: {description: The namespace of the scaler and its workload., type: str, required: true}
  spec: {description: The scaler's spec., type: dict, required: true}
  status: {description: The scaler's status., type: dict, required: true}
  state:
    description: The stage.
    type: str
    required: true
    choices: [Idle, PreScaling, Scaling, PostScaling, Failed]
  previous_state: {description: The stage before it., type: str}
  reason: {description: Why the playbook runs., type: str, required: true}
  error: {description: The last failure., type: str}
"""

EXAMPLES = """
- name: Do the stage's work
  statebook.core.scaler_step:
    hooks: {DemoCluster: scaler_members}
    namespace: "{{ statebook.namespace }}"
    spec: "{{ statebook.spec }}"
    status: "{{ statebook.status }}"
    state: "{{ statebook.state }}"
    previous_state: "{{ statebook.previous_state }}"
    reason: "{{ statebook.reason }}"
    error: "{{ statebook.error }}"
  register: step
"""

RETURN = """
status:
  description: The fields of the status to save before the hook starts.
  type: dict
  returned: always
hook:
  description: The C(role) and the C(input) of the stage's hook, or nothing if none is due.
  type: dict
  returned: success
next_state:
  description: Where to go once the hook is done.
  type: str
  returned: success
message:
  description: The text for the State condition.
  type: str
  returned: success
"""

OPTIONS = {
    "hooks": {"required": True, "type": "dict"},
    "namespace": {"required": True},
    "spec": {"required": True, "type": "dict"},
    "status": {"required": True, "type": "dict"},
    "state": {
        "required": True,
        "choices": ["Idle", "PreScaling", "Scaling", "PostScaling", "Failed"],
    },
    "previous_state": {},
    "reason": {"required": True},
    "error": {},
}


def current_state(scaler: Scaler) -> dict[str, Any]:
    if scaler.status.get("currentState", {}).get("stage") == scaler.state:
        return {}
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return {"currentState": {"stage": scaler.state, "lastTransitionTime": now}}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    options = dict(module.params)
    hooks, namespace = options.pop("hooks"), options.pop("namespace")
    scaler = Scaler(**options)
    try:
        check_hooks(hooks)
        step = take_step(scaler, Workloads(own_cluster(), namespace))
    except Failure as problem:
        left = status_after(problem) if scaler.state == "Idle" else {}
        module.fail_json(msg=str(problem), status=left | current_state(scaler))
    module.exit_json(
        status=step.status | current_state(scaler),
        hook=hook_for(step.hook_input, hooks),
        next_state=step.next_state,
        message=step.message,
    )


if __name__ == "__main__":
    main()
