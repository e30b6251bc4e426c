"""Takes objects out of an inventory, by deleting them or by letting them go.

Guarantees
- Only an object that carries the holder's mark is deleted, and only in the version that was read.
- One that a neighbour's manifest holds is handed over, and none is deleted while that is in doubt.
- An entry leaves the inventory only once its object is gone or released.
- A stage begins when the one before is gone. Within a stage nothing waits, since a volume claim
  may be held by a workload that comes later.
- A Namespace or CRD stays if it would take along an object that is known to stay.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import chain

from .cluster_api import ApiError, Cluster, Object, terminating
from .manifest_inventory import Entry, Holder, Stage, in_order, is_kept
from .manifest_neighbours import Neighbours

_TRIES = 5


@dataclass
class Removal:
    cluster: Cluster
    holder: Holder
    neighbours: Neighbours
    staying: set[Entry]
    goes_anyway: Callable[[Entry], bool]
    """Asked about an object that the account may not touch."""
    waits: bool = True
    """False in check mode, which shows all that is to go, and must not ask a sync to poll."""
    changed: bool = False
    left: list[Entry] = field(default_factory=list)
    awaited: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)

    def run(self, entries: list[Entry], delete: bool) -> list[Entry]:
        """What stays listed: until all is done, also what may still save a Namespace or CRD."""
        self._run_stages(entries, delete)
        listed = {*self.left, *self.staying} if self.left else set()
        return [entry for entry in entries if entry in listed]

    def _run_stages(self, entries: Iterable[Entry], delete: bool) -> None:
        self.left = in_order(entries)
        for stage in reversed(Stage):
            for entry in [entry for entry in reversed(self.left) if entry.stage is stage]:
                try:
                    done = self._remove(entry, delete)
                except ApiError as error:
                    if not (error.status == 403 and self.goes_anyway(entry)):
                        self.failures.append(f"cannot remove {entry}: {error}")
                        continue
                    done = True
                if done:
                    self.left.remove(entry)
            if self.awaited or self.failures:
                return

    def _remove(self, entry: Entry, delete: bool) -> bool:
        resource = self.cluster.any_version(entry.group, entry.kind)
        if resource is None:
            return True  # it went with its CRD
        path, tries = resource.path(entry.namespace, entry.name), 0
        while live := self.cluster.get(path):
            try:
                ours = self.holder.manages(live)
                if ours and not terminating(live) and (heir := self.neighbours.heir(entry)):
                    self.holder.hand_over(self.cluster, path, live, heir)
                    self.staying.add(entry)
                    self.changed = True
                    return True
                if not (delete and ours) or self._must_stay(entry, live):
                    self.holder.release(self.cluster, path, live)
                    self.staying.add(entry)
                    return True
                if terminating(live):
                    return not self.waits or self._await(f"{entry} to go")
                if self.waits and (doubt := self.neighbours.awaited):
                    return self._await(f"{doubt}, in case {entry} has moved there")
                self.cluster.delete(path, live)
                self.changed = True
            except ApiError as error:
                tries += 1
                if error.status != 409 or tries == _TRIES:
                    raise
            else:
                after = self.cluster.get(path)
                gone = not after or after["metadata"]["uid"] != live["metadata"]["uid"]
                return gone or self._await(f"{entry} to go")
        return True

    def _await(self, what: str) -> bool:
        self.awaited.append(f"Waiting for {what}")
        return False

    def _must_stay(self, entry: Entry, live: Object) -> bool:
        if is_kept(live):
            return True
        staying = chain(self.staying, self.neighbours.inventories())
        if entry.stage is Stage.NAMESPACES:
            return any(other.namespace == entry.name for other in staying)
        if entry.stage is Stage.DEFINITIONS:
            defined = (live["spec"]["group"], live["spec"]["names"]["kind"])
            return any((other.group, other.kind) == defined for other in staying)
        return False
