"""Describe a failed scaling."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.scaler_findings import failure_of
from ..module_utils.scaler_results import hook_for
from ..module_utils.sync_failure import Failure

DOCUMENTATION = """
module: scaler_failure
short_description: Describe a failed scaling
description:
  - Reads nothing from the cluster. Saving RV(status) marks the workload as no longer prepared.
author: The Statebook authors
options:
  hooks: {description: The role of each C(clusterRef.kind) with hooks., type: dict, required: true}
  spec: {description: The scaler's spec., type: dict, required: true}
  status: {description: The scaler's status., type: dict, required: true}
  stage: {description: The stage that failed., type: str}
  cause: {description: What went wrong., type: str}
  new: {description: Whether these replace a failure in the status., type: bool, default: false}
"""

EXAMPLES = """
- name: Describe a failed scaling
  statebook.core.scaler_failure:
    hooks: {DemoCluster: scaler_members}
    spec: "{{ statebook.spec }}"
    status: "{{ statebook.status }}"
    stage: "{{ statebook.previous_state }}"
    cause: "{{ statebook.error }}"
  register: scaler_found
"""

RETURN = """
status:
  description: The fields of the status to save, C(failure) among them.
  type: dict
  returned: success
hook:
  description: The C(role) and the C(input) of the hook, or nothing if none is due.
  type: dict
  returned: success
planned:
  description: Whether the status holds a plan.
  type: bool
  returned: success
outdated:
  description: Whether the spec now asks for another count or target than that plan.
  type: bool
  returned: success
"""

OPTIONS = {
    "hooks": {"required": True, "type": "dict"},
    "spec": {"required": True, "type": "dict"},
    "status": {"required": True, "type": "dict"},
    "stage": {},
    "cause": {},
    "new": {"type": "bool", "default": False},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    options = module.params
    found = failure_of(options["status"], options["stage"], options["cause"], new=options["new"])
    try:
        module.exit_json(
            status=found.status,
            hook=hook_for(found.hook_input, options["hooks"]),
            planned=found.plan is not None,
            outdated=found.plan is not None and not found.plan.is_wanted_by(options["spec"]),
        )
    except Failure as problem:
        module.fail_json(msg=str(problem))


if __name__ == "__main__":
    main()
