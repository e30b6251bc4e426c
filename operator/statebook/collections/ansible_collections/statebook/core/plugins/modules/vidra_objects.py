"""The objects in a VidraResource's manifest."""

from collections.abc import Callable, Container, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ansible.module_utils.basic import AnsibleModule

from ..module_utils.cluster_api import Object
from ..module_utils.cluster_rehearsal import recorded
from ..module_utils.manifest_apply import Applied, Applier
from ..module_utils.manifest_destination import reach
from ..module_utils.manifest_inventory import Entry, Holder, Plan, inventory_of, plan, stored
from ..module_utils.manifest_jobs import Jobs
from ..module_utils.manifest_neighbours import Neighbours
from ..module_utils.manifest_objects import read_objects
from ..module_utils.manifest_removal import Removal
from ..module_utils.manifest_replicas import AUTOSCALER, Autoscalers
from ..module_utils.manifest_waiting import Health, look
from ..module_utils.sync_failure import Failure, Refusal, summary

DOCUMENTATION = """
module: vidra_objects
short_description: Keep a cluster matching the manifest of a VidraResource
description:
  - Acts as the destination's service account, or as the user in its kubeconfig.
  - Changes and deletes only objects that carry this VidraResource's mark.
  - Hands an object over to another VidraResource of the namespace whose manifest holds it.
  - Supports diffs, and check mode, in which each write is a dry run and nothing is waited for.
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
  description: The inventory and the other fields of the status, to be saved.
  type: dict
  returned: unless the run was cut short, in which case the saved ones still hold
waiting:
  description: Whether some object is to be deleted and has not gone yet.
  type: bool
  returned: success
look_again:
  description: With C(spec.wait), the seconds until the next look at health. Null if all is healthy.
  type: float
  returned: success of V(present)
partial:
  description: Whether some objects failed. The others were dealt with, as the diff shows.
  type: bool
  returned: unless the run was cut short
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
    def __init__(self, resource: Object, secret: dict[str, str] | None, check_mode: bool) -> None:
        self._resource, self._spec, self._check_mode = resource, resource["spec"], check_mode
        destination = reach(resource, secret)
        self.cluster = recorded(destination.cluster, check_mode)
        self._to = replace(destination, cluster=self.cluster)
        self._holder, self._before = Holder.of(resource), inventory_of(resource)
        # Its own Namespace and CRD would wait for its finalizer, while it waits for them.
        self._itself = {Entry.of(resource, "")} if self._to.operator else set()
        ran = (resource.get("status") or {}).get("jobs") or ()
        self._jobs = Jobs(ran, must_succeed=self._spec.get("wait", False))

    def planned(self) -> dict[str, Any]:
        return self._result([*self._before, *self._plan().wanted], [])

    def present(self, saved: set[Entry]) -> dict[str, Any]:
        found = self._plan()
        wanted = {entry: obj for entry, obj in found.wanted.items() if entry in saved}
        late = [
            f"{entry}: its kind has only just appeared" for entry in found.wanted.keys() - saved
        ]
        applied = self._apply(wanted)
        leaving = [entry for entry in self._before if entry not in wanted]
        # What failed may be the successor of what left. An old object that stays may still use it.
        if found.problems or late or applied.failures.keys() - applied.immutable:
            held = leaving
        else:
            used = str(list(applied.immutable.values()))
            held = [entry for entry in leaving if repr(entry.name) in used]
        removal = self._removal({*wanted, *held}, self._to.is_doomed)
        pruned = [entry for entry in leaving if entry not in held]
        left = removal.run(pruned, delete=self._spec.get("prune", True))
        changed = applied.changed or removal.changed
        if removal.changed and any(entry[:2] == AUTOSCALER for entry in pruned):
            deleted = set(pruned) - {*left, *removal.staying}
            applied = self._apply(wanted, deleted)  # the count that it had is ours again

        never_made = {*applied.conflicts, *applied.untouched.difference(self._before)}
        inventory = [*held, *left, *(entry for entry in wanted if entry not in never_made)]
        problems = [*found.problems, *late, *applied.failures.values(), *applied.conflicts.values()]
        problems += removal.failures
        if held:
            what = "Nothing is" if held == leaving else "What it still uses is not"
            problems.append(f"{what} pruned until all else is applied")
        health = Health()
        if self._spec.get("wait") and not (problems or self._check_mode):
            health = look(self._to.cluster, self._resource, applied.written)
        result = self._result(inventory, problems or health.failures, removal.awaited)
        if "timeout" in self._spec:  # it has a default in every CRD that has these fields
            jobs = self._jobs.stored(set(inventory))
            result["status"] |= {"jobs": jobs or None, "waiting": health.clock}
        if not result["failed"]:
            result["msg"] = summary([*health.late, *removal.awaited, *_hooks(found.left_out)])
        return result | {"changed": changed, "look_again": health.pause}

    def absent(self) -> dict[str, Any]:
        removal = self._removal(set(), partial(self._to.goes_with, self._holder.uid))
        left = removal.run(self._before, delete=True)
        way_out = "To leave what remains, set statebook.dev/deletion-policy: orphan"
        problems = [summary(removal.failures), way_out] if removal.failures else []
        return self._result(left, problems, removal.awaited) | {"changed": removal.changed}

    def _plan(self) -> Plan:
        return plan(self._to.cluster, read_objects(self._spec["manifest"]), self._to.namespace)

    def _apply(self, wanted: dict[Entry, Object], deleted: Container[Entry] = ()) -> Applied:
        cluster, neighbours = self._to.cluster, Neighbours(self._resource)
        autoscalers = Autoscalers(self._to.operator or cluster, wanted, deleted)
        return Applier(cluster, self._holder, neighbours, autoscalers, self._jobs).run(wanted)

    def _removal(self, staying: set[Entry], goes_anyway: Callable[[Entry], bool]) -> Removal:
        neighbours, staying = Neighbours(self._resource), staying | self._itself
        waits = not self._check_mode
        return Removal(self.cluster, self._holder, neighbours, staying, goes_anyway, waits)

    def _result(
        self, inventory: list[Entry], problems: list[str], waits: Sequence[str] = ()
    ) -> dict[str, Any]:
        entries = stored(inventory)
        status = {"managedResources": entries, "objects": len(entries)}
        return {
            "status": status | {"cluster": self._to.identity},
            "failed": bool(problems),
            "partial": bool(problems),
            "waiting": bool(waits),
            "msg": summary(problems or waits),
        }


def _hooks(left_out: list[str]) -> list[str]:
    note = f"Left out, as Helm hooks for deletion, rollback or tests: {', '.join(left_out)}"
    return [note] if left_out else []


def run(options: dict[str, Any], check_mode: bool = False, diff: bool = False) -> dict[str, Any]:
    resource, state = options["resource"], options["state"]
    if state == "absent" and not inventory_of(resource):
        return {"waiting": False, "msg": ""}  # so a refused kubeconfig blocks no deletion
    steps = Steps(resource, options["kubeconfig_secret"], check_mode)
    if state == "planned":
        return steps.planned()
    if state == "present":
        result = steps.present({Entry.read(entry) for entry in options["planned"]})
    else:
        result = steps.absent()
    return steps.cluster.with_changes(result, diff)


def main() -> None:
    module = AnsibleModule(argument_spec=OPTIONS, supports_check_mode=True)
    try:
        module.exit_json(**run(module.params, module.check_mode, module._diff))
    except Failure as error:
        module.fail_json(msg=str(error), permanent=isinstance(error, Refusal))


if __name__ == "__main__":
    main()
