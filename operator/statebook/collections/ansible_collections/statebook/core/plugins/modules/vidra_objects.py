"""The objects in a VidraResource's manifest."""

from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_api import Object
from ..module_utils.manifest_apply import apply_all
from ..module_utils.manifest_destination import reach
from ..module_utils.manifest_inventory import Entry, Holder, plan, stored
from ..module_utils.manifest_objects import read_objects
from ..module_utils.manifest_removal import Removal
from ..module_utils.sync_failure import Failure, Refusal, summary

DOCUMENTATION = """
module: vidra_objects
short_description: Keep a cluster matching the manifest of a VidraResource
description:
  - Acts as the destination's service account, or as the user in its kubeconfig.
  - Changes and deletes only objects that carry this VidraResource's mark.
author: The Statebook authors
options:
  state:
    description:
      - V(planned) changes nothing, and returns an inventory of all that V(present) may create.
      - V(present) applies the manifest, and prunes what has left it.
      - V(absent) deletes the inventory in reverse order, as far as it can without waiting.
    type: str
    required: true
    choices: [planned, present, absent]
  resource:
    description: The VidraResource, with its status as it was when the run began.
    type: dict
    required: true
  kubeconfig_secret:
    description: The content of the Secret that C(spec.destination.kubeconfigSecretRef) names.
    type: dict
  planned:
    description: For V(present), the inventory that is saved. Nothing outside it is applied.
    type: list
    elements: dict
    default: []
"""

EXAMPLES = """
- name: See what the manifest may create
  statebook.core.vidra_objects:
    state: planned
    resource: "{{ statebook.object }}"
  register: objects
"""

RETURN = """
status:
  description: The status fields C(managedResources) and C(cluster), to be saved.
  type: dict
  returned: unless the run was cut short, in which case the saved ones still hold
waiting:
  description: Whether some object was deleted and has not gone yet.
  type: bool
  returned: success
permanent:
  description: Whether the failure will last until the spec or the Secret changes.
  type: bool
  returned: failure
"""

OPTIONS = {
    "state": {"required": True, "choices": ["planned", "present", "absent"]},
    "resource": {"required": True, "type": "dict"},
    "kubeconfig_secret": {"type": "dict", "no_log": False},
    "planned": {"type": "list", "elements": "dict", "default": []},
}


class Steps:
    def __init__(self, resource: Object, secret: dict[str, str] | None) -> None:
        metadata, status = resource["metadata"], resource.get("status") or {}
        self._spec, self._to = resource["spec"], reach(resource, secret)
        self._holder = Holder(metadata["namespace"], metadata["name"], metadata["uid"])
        self._before = [Entry.read(entry) for entry in status.get("managedResources") or ()]
        # Its own Namespace and CRD would wait for its finalizer, while it waits for them.
        group = resource["apiVersion"].partition("/")[0]
        itself = Entry(group, resource["kind"], metadata["namespace"], metadata["name"])
        self._itself = {itself} if self._to.operator else set()

    def planned(self) -> dict[str, Any]:
        found = plan(self._to.cluster, read_objects(self._spec["manifest"]), self._to.namespace)
        return self._result([*self._before, *found.wanted], [])

    def present(self, saved: set[Entry]) -> dict[str, Any]:
        found = plan(self._to.cluster, read_objects(self._spec["manifest"]), self._to.namespace)
        wanted = {entry: obj for entry, obj in found.wanted.items() if entry in saved}
        late = [
            f"{entry}: its kind has only just appeared" for entry in found.wanted.keys() - saved
        ]
        applied = apply_all(self._to.cluster, self._holder, wanted)
        failures = [*found.problems, *late, *applied.failures.values()]
        never_made = {*applied.conflicts, *applied.untouched.difference(self._before)}
        kept = [entry for entry in wanted if entry not in never_made]
        leaving = [entry for entry in self._before if entry not in wanted]
        if failures:  # what failed may be the successor of what left
            held = ["Nothing is pruned until all else is applied"] if leaving else []
            problems = [*failures, *applied.conflicts.values(), *held]
            return self._result([*leaving, *kept], problems) | {"changed": applied.changed}
        staying = {*wanted, *self._itself}
        removal = Removal(self._to.cluster, self._holder, staying, self._to.is_doomed)
        left = removal.run(leaving, delete=self._spec.get("prune", True))
        problems = [*applied.conflicts.values(), *removal.failures]
        result = self._result([*left, *kept], problems, removal.awaited)
        return result | {"changed": applied.changed or removal.changed}

    def absent(self) -> dict[str, Any]:
        goes_anyway = partial(self._to.goes_with, self._holder.uid)
        removal = Removal(self._to.cluster, self._holder, {*self._itself}, goes_anyway)
        left = removal.run(self._before, delete=True)
        way_out = "To leave what remains, set statebook.dev/deletion-policy: orphan"
        problems = [summary(removal.failures), way_out] if removal.failures else []
        return self._result(left, problems, removal.awaited) | {"changed": removal.changed}

    def _result(
        self, inventory: list[Entry], problems: list[str], awaited: list[Entry] | None = None
    ) -> dict[str, Any]:
        waits = [f"Waiting for {entry} to go" for entry in awaited or ()]
        entries = stored(inventory)
        status = {"managedResources": entries, "objects": len(entries)}
        return {
            "status": status | {"cluster": self._to.identity},
            "failed": bool(problems),
            "waiting": bool(waits),
            "msg": summary(problems or waits),
        }


def run(options: dict[str, Any]) -> dict[str, Any]:
    resource, state = options["resource"], options["state"]
    if state == "absent" and not (resource.get("status") or {}).get("managedResources"):
        return {"waiting": False, "msg": ""}  # so a refused kubeconfig blocks no deletion
    steps = Steps(resource, options["kubeconfig_secret"])
    if state == "present":
        return steps.present({Entry.read(entry) for entry in options["planned"]})
    return steps.planned() if state == "planned" else steps.absent()


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS)
    try:
        module.exit_json(**run(module.params))
    except Failure as error:
        module.fail_json(msg=str(error), permanent=isinstance(error, Refusal))


if __name__ == "__main__":
    main()
