"""What identifies an object, in which order objects are applied, and whose they are."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .cluster_api import RETAIN, Cluster, Object, annotations, refers_to, retained
from .manifest_objects import OWNER_ANNOTATIONS, Written, is_idle_hook
from .sync_failure import Failure, Refusal

MANAGED_BY = "sync.statebook.dev/managed-by"

_BUILT_IN_GROUP = re.compile(r"[a-z]*|([a-z]+|rbac\.authorization|[a-z]+\.apiserver)\.k8s\.io")


class Stage(IntEnum):
    """Applied in this order and deleted in reverse, so a controller outlives its resources."""

    NAMESPACES = 0
    DEFINITIONS = 1
    BUILT_IN = 2
    CUSTOM = 3


class Entry(NamedTuple):
    """Has no API version: a manifest that moves to another still means the same object."""

    group: str
    kind: str
    namespace: str
    name: str

    @classmethod
    def read(cls, stored: Mapping[str, str]) -> "Entry":
        return cls(*(stored.get(key) or "" for key in cls._fields))

    @classmethod
    def of(cls, obj: Object, default_namespace: str) -> "Entry":
        """As if its kind were namespaced."""
        group, metadata = obj["apiVersion"].rpartition("/")[0], obj["metadata"]
        namespace = metadata.get("namespace") or default_namespace
        return cls(group, obj["kind"], namespace, metadata["name"])

    @property
    def stage(self) -> Stage:
        if (self.group, self.kind) == ("", "Namespace"):
            return Stage.NAMESPACES
        if (self.group, self.kind) == ("apiextensions.k8s.io", "CustomResourceDefinition"):
            return Stage.DEFINITIONS
        return Stage.BUILT_IN if _BUILT_IN_GROUP.fullmatch(self.group) else Stage.CUSTOM

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}{'/' if self.namespace else ''}{self.name}"


def in_order(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(dict.fromkeys(entries), key=lambda entry: entry.stage)


def stored(entries: Iterable[Entry]) -> list[dict[str, str]]:
    return [{k: v for k, v in entry._asdict().items() if v} for entry in in_order(entries)]


def inventory_of(resource: Object) -> list[Entry]:
    return list(map(Entry.read, (resource.get("status") or {}).get("managedResources") or ()))


def is_kept(obj: Object) -> bool:
    """Whether it is retained, in our words or in those of a rendered chart."""
    policy = str(annotations(obj).get("helm.sh/resource-policy")).strip().lower()
    return retained(obj) or (policy == "keep" and annotations(obj).get(RETAIN) != "false")


@dataclass(frozen=True)
class Holder:
    """The VidraResource. Its mark has no uid, so that one restored from a backup carries on."""

    namespace: str
    name: str
    uid: str

    @classmethod
    def of(cls, resource: Object) -> "Holder":
        return cls(*(resource["metadata"][key] for key in ("namespace", "name", "uid")))

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def marked(self, obj: Object) -> Object:
        notes = {**annotations(obj), MANAGED_BY: str(self)}
        return obj | {"metadata": obj["metadata"] | {"annotations": notes}}

    def manages(self, live: Object) -> bool:
        if mark := annotations(live).get(MANAGED_BY):
            return mark == str(self)
        return bool(self._disowned(live))

    def release(self, cluster: Cluster, path: str, live: Object) -> None:
        """Keep the garbage collector from taking the object along with the VidraResource."""
        if change := self._disowned(live):
            cluster.edit_metadata(path, live, change)

    def hand_over(self, cluster: Cluster, path: str, live: Object, heir: "Holder") -> Object:
        """In one write, so that the object is never nobody's, nor collected with this holder."""
        change = self._disowned(live)
        change["annotations"] = change.get("annotations", {}) | {MANAGED_BY: str(heir)}
        for owner in live["metadata"].get("ownerReferences") or ():
            if owner["uid"] == self.uid and not refers_to(live, heir.uid):
                change["ownerReferences"].append(owner | {"name": heir.name, "uid": heir.uid})
        return cluster.edit_metadata(path, live, change)

    def _disowned(self, live: Object) -> Object:
        if refers_to(live, self.uid):
            owners = live["metadata"]["ownerReferences"]
            return {"ownerReferences": [owner for owner in owners if owner["uid"] != self.uid]}
        if annotations(live).get(OWNER_ANNOTATIONS[1]) == self.uid:
            return {"annotations": dict.fromkeys(OWNER_ANNOTATIONS)}
        return {}


@dataclass(frozen=True)
class Plan:
    wanted: dict[Entry, Object]
    problems: list[str]
    """One for each object that cannot be placed, because its kind is unknown."""
    left_out: list[str]


def plan(cluster: Cluster, objects: list[Written], default_namespace: str) -> Plan:
    wanted: dict[Entry, Object] = {}
    places: dict[Entry, str] = {}
    problems, left_out, defined = [], [], _defined_scopes(objects)
    for written in objects:
        obj, metadata = written.object, dict(written.object["metadata"])
        group, kind, namespace, name = Entry.of(obj, default_namespace)
        metadata.pop("namespace", None)
        if is_idle_hook(obj):
            left_out.append(f"{kind} {name}")
            continue
        try:
            namespaced = defined.get((group, kind))
            if namespaced is None:
                if not (resource := cluster.resource(obj["apiVersion"], kind)):
                    raise Failure(f"the cluster has no kind {kind} in {obj['apiVersion']}")
                namespaced = resource.namespaced
        except Failure as error:
            problems.append(f"{kind} {name} ({written.place}): {error}")
            continue
        entry = Entry(group, kind, namespace if namespaced else "", name)
        placed = obj | {"metadata": metadata | ({"namespace": namespace} if namespaced else {})}
        if wanted.setdefault(entry, placed) != placed:
            raise Refusal(f"{entry} is in {places[entry]}, and differently in {written.place}")
        places[entry] = written.place
    return Plan({entry: wanted[entry] for entry in in_order(wanted)}, problems, left_out)


def _defined_scopes(objects: list[Written]) -> dict[tuple[str, str], bool]:
    """The kinds that the manifest itself brings, which the cluster may not know yet."""
    scopes = {}
    for written in objects:
        match written.object:
            case {
                "kind": "CustomResourceDefinition",
                "spec": {"group": str(group), "names": {"kind": str(kind)}, "scope": scope},
            }:
                scopes[group, kind] = scope == "Namespaced"
    return scopes
