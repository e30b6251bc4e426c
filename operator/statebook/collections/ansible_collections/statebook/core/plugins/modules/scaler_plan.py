"""Plan a scaling from the workload's size to the spec's."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_access import own_cluster
from ..module_utils.scaler_findings import new_plan
from ..module_utils.scaler_results import check_hooks, result, status_after
from ..module_utils.scaler_workload import Workloads
from ..module_utils.sync_failure import Failure

DOCUMENTATION = """
module: scaler_plan
short_description: Plan a scaling from the workload's size to the spec's
description:
  - Changes nothing. Saving RV(status) freezes the plan for the other scaler modules.
  - Fails if the workload is missing. RV(status) then says that it has no pods.
author: The Statebook authors
options:
  hooks: {description: The role of each C(clusterRef.kind) with hooks., type: dict, required: true}
  namespace: {description: The namespace of the scaler and its workload., type: str, required: true}
  spec: {description: The scaler's spec., type: dict, required: true}
  status: {description: The scaler's status., type: dict, required: true}
"""

EXAMPLES = """
- name: Plan a scaling from the workload's size to the spec's
  statebook.core.scaler_plan:
    hooks: {DemoCluster: scaler_members}
    namespace: "{{ statebook.namespace }}"
    spec: "{{ statebook.spec }}"
    status: "{{ statebook.status }}"
  register: scaler_found
"""

RETURN = """
status:
  description: The fields of the status to save.
  type: dict
  returned: always
summary:
  description: The plan in words, such as C(queue-worker-default from 3 to 1).
  type: str
  returned: success
workload:
  description: Its C(name), C(size), C(pods) and C(ready_pods), and whether it is C(ready).
  type: dict
  returned: success
"""

OPTIONS = {
    "hooks": {"required": True, "type": "dict"},
    "namespace": {"required": True},
    "spec": {"required": True, "type": "dict"},
    "status": {"required": True, "type": "dict"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    options = module.params
    try:
        check_hooks(options["hooks"])
        workloads = Workloads(own_cluster(), options["namespace"])
        module.exit_json(**result(new_plan(options["spec"], options["status"], workloads)))
    except Failure as problem:
        module.fail_json(msg=str(problem), status=status_after(problem))


if __name__ == "__main__":
    main()
