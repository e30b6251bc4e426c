"""Resize the version of a workload that was prepared."""

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_access import own_cluster
from ..module_utils.scaler_findings import resize
from ..module_utils.scaler_results import no_result, result
from ..module_utils.scaler_workload import PretendedWorkloads, Unavailable, Workloads
from ..module_utils.sync_failure import Failure

DOCUMENTATION = """
module: scaler_resize
short_description: Resize the version of a workload that was prepared
description:
  - Writes the frozen count, only to the uid and generation that the status names as prepared.
  - Can be repeated. Look at RV(upset) and RV(unavailable) before any other result.
  - Supports diffs, and check mode, in which the workload is ready as soon as it is resized.
author: The Statebook authors
options:
  namespace: {description: The namespace of the scaler and its workload., type: str, required: true}
  status: {description: The scaler's status., type: dict, required: true}
"""

EXAMPLES = """
- name: Resize the version of a workload that was prepared
  statebook.core.scaler_resize:
    namespace: "{{ statebook.namespace }}"
    status: "{{ statebook.status }}"
  register: scaler_found
"""

RETURN = """
status:
  description: The fields of the status to save.
  type: dict
  returned: success
stale:
  description: Whether it was left alone because another version was prepared.
  type: bool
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
    "namespace": {"required": True},
    "status": {"required": True, "type": "dict"},
}


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    try:
        kind = PretendedWorkloads if module.check_mode else Workloads
        workloads = kind(own_cluster(), module.params["namespace"])
        found = resize(module.params["status"], workloads)
        changes = {"changed": bool(workloads.diff), "diff": workloads.diff}
        module.exit_json(**result(found), **changes, stale=found.stale)
    except Unavailable as outage:
        module.exit_json(**no_result(outage))
    except Failure as problem:
        module.fail_json(msg=str(problem))


if __name__ == "__main__":
    main()
