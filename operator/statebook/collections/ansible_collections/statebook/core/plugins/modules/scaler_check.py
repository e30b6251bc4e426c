"""Check a frozen plan against its workload."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_access import own_cluster
from ..module_utils.scaler_findings import check_plan
from ..module_utils.scaler_results import hook_for, no_result, result
from ..module_utils.scaler_workload import PretendedWorkloads, Unavailable, Workloads
from ..module_utils.sync_failure import Failure

DOCUMENTATION = """
module: scaler_check
short_description: Check a frozen plan against its workload
description:
  - Changes nothing. Look at RV(upset) and RV(unavailable) before any other result.
author: The Statebook authors
options:
  hooks: {description: The role of each C(clusterRef.kind) with hooks., type: dict, required: true}
  namespace: {description: The namespace of the scaler and its workload., type: str, required: true}
  status: {description: The scaler's status., type: dict, required: true}
  resized: {description: Whether only the new size fits., type: bool, default: false}
  replan:
    description: Whether a plan that does not fit gives way to one from the present size.
    type: bool
    default: false
  pretended:
    description: In check mode, take the workload to have the size that scaler_resize pretended.
    type: bool
    default: false
"""

EXAMPLES = """
- name: Check a frozen plan against its workload
  statebook.core.scaler_check:
    hooks: {DemoCluster: scaler_members}
    namespace: "{{ statebook.namespace }}"
    status: "{{ statebook.status }}"
  register: scaler_found
"""

RETURN = """
status:
  description: The fields of the status to save.
  type: dict
  returned: success
prepared:
  description: The fields of the status that let scaler_resize resize this version of the workload.
  type: dict
  returned: success
hook:
  description: The C(role) and the C(input) of the hook, or nothing if none is due.
  type: dict
  returned: success
summary:
  description: The plan in words, such as C(queue-worker-default from 3 to 1).
  type: str
  returned: success
workload:
  description: Its C(name), C(size), C(pods) and C(ready_pods), and whether it is C(ready).
  type: dict
  returned: success
upset:
  description: Why the plan no longer fits the workload. Empty if it fits.
  type: str
  returned: success
unavailable:
  description: Why the API server gave no verdict. Empty if it gave one.
  type: str
  returned: success
"""

OPTIONS = {
    "hooks": {"required": True, "type": "dict"},
    "namespace": {"required": True},
    "status": {"required": True, "type": "dict"},
    "resized": {"type": "bool", "default": False},
    "replan": {"type": "bool", "default": False},
    "pretended": {"type": "bool", "default": False},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    options = module.params
    try:
        workloads = Workloads(own_cluster(), options["namespace"])
        if module.check_mode and options["pretended"]:
            size = options["status"].get("desiredReplicas")
            workloads = PretendedWorkloads(own_cluster(), options["namespace"], size)
        found = check_plan(
            options["status"], workloads, resized=options["resized"], replan=options["replan"]
        )
        assert found.plan and found.workload
        module.exit_json(
            **result(found),
            prepared=found.plan.status(prepared=found.workload.generation),
            hook=hook_for(found.hook_input, options["hooks"]),
        )
    except Unavailable as outage:
        module.exit_json(**no_result(outage))
    except Failure as problem:
        module.fail_json(msg=str(problem))


if __name__ == "__main__":
    main()
