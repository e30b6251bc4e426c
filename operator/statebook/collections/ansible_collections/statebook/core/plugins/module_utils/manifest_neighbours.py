"""The other VidraResources of a namespace, to and from which an object can move.

They are read with the operator's rights, and only once an object is about to be deleted or is
found to be another's. The namespace is the boundary of trust, so nothing moves across it.
"""

from collections.abc import Iterator
from functools import cached_property

from .cluster_access import own_cluster
from .cluster_api import Cluster, Object, Resource, annotations, terminating
from .manifest_inventory import MANAGED_BY, Entry, Holder, inventory_of
from .manifest_objects import is_idle_hook, read_objects
from .manifest_polls import awaited_poll, related_syncs, sync_uid
from .sync_failure import Refusal

_PAGE = "50"


class Neighbour:
    def __init__(self, resource: Object) -> None:
        self.resource, self.holder = resource, Holder.of(resource)

    @cached_property
    def contents(self) -> set[Entry] | None:
        """None if its manifest does not parse. Each entry has a namespace, whatever its scope."""
        spec = self.resource["spec"]
        default = (spec.get("destination") or {}).get("namespace") or self.holder.namespace
        try:
            objects = [written.object for written in read_objects(spec["manifest"])]
        except Refusal:
            return None
        return {Entry.of(obj, default) for obj in objects if not is_idle_hook(obj)}

    def wants(self, entry: Entry) -> bool:
        if terminating(self.resource) or entry.name not in self.resource["spec"]["manifest"]:
            return False
        if self.contents is None:
            return entry in inventory_of(self.resource)
        if entry.namespace:
            return entry in self.contents
        return any(other._replace(namespace="") == entry for other in self.contents)


class Neighbours:
    def __init__(self, resource: Object) -> None:
        self._resource = resource

    def heir(self, entry: Entry) -> Holder | None:
        return next((each.holder for each in self._others if each.wants(entry)), None)

    def former_holder(self, entry: Entry, live: Object) -> Holder | None:
        """The one whose mark `live` carries, if the object has left its manifest."""
        mark = annotations(live).get(MANAGED_BY, "")
        if not mark.startswith(f"{self._resource['metadata']['namespace']}/"):
            return None
        for each in self._others:
            if str(each.holder) == mark and each.contents is not None and not each.wants(entry):
                return each.holder
        return None

    def inventories(self) -> Iterator[Entry]:
        for each in self._others:
            if not terminating(each.resource):
                yield from inventory_of(each.resource)

    @cached_property
    def awaited(self) -> str | None:
        """What has to happen before it is certain that no neighbour wants an object."""
        syncs, everyone = self._snapshot
        itself = next((each.resource for each in everyone if self._is_itself(each)), None)
        children = [each.resource for each in self._others]
        if poll := awaited_poll(self._operator, itself or self._resource, syncs, children):
            return poll
        others = {sync["metadata"]["uid"] for sync in syncs} - {sync_uid(self._resource)}
        for each in self._others:
            if sync_uid(each.resource) in others and each.contents is None:
                return f"the manifest of the VidraResource {each.holder.name} to parse"
        return None

    @cached_property
    def _operator(self) -> Cluster:
        return own_cluster()

    @cached_property
    def _snapshot(self) -> tuple[list[Object], list[Neighbour]]:
        """The syncs are read first, so all that a finished poll wrote is among the neighbours."""
        syncs = related_syncs(self._operator, self._resource) if sync_uid(self._resource) else []
        kind = Resource(self._resource["apiVersion"], "VidraResource", "vidraresources", True)
        path, query = kind.path(self._resource["metadata"]["namespace"]), {"limit": _PAGE}
        found: list[Neighbour] = []
        while page := self._operator.get(path, **query):
            found += map(Neighbour, page["items"])
            if not (rest := page["metadata"].get("continue")):
                break
            query["continue"] = rest
        return syncs, found

    @cached_property
    def _others(self) -> list[Neighbour]:
        return [
            each
            for each in self._snapshot[1]
            if not self._is_itself(each) and _same_cluster(each.resource, self._resource)
        ]

    def _is_itself(self, neighbour: Neighbour) -> bool:
        return bool(neighbour.holder.name == self._resource["metadata"]["name"])


def _same_cluster(one: Object, other: Object) -> bool:
    """Two Secrets may mean one cluster, which shows once both holders have run."""
    references, servers, uids = zip(*map(_cluster, (one, other)), strict=True)
    if all(uids):
        return bool(uids[0] == uids[1])
    return bool(references[0] == references[1] or (servers[0] and servers[0] == servers[1]))


def _cluster(resource: Object) -> tuple[Object | None, str | None, str | None]:
    reference = (resource["spec"].get("destination") or {}).get("kubeconfigSecretRef")
    identity = (resource.get("status") or {}).get("cluster") or {}
    return reference, identity.get("server"), identity.get("uid")
