"""What identifies an object, in which order objects are applied, and whose they are."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from .cluster_api import Cluster, Object, annotations, refers_to
from .manifest_objects import OWNER_ANNOTATIONS, Written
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


@dataclass(frozen=True)
class Holder:
    """The VidraResource. Its mark has no uid, so that one restored from a backup carries on."""

    namespace: str
    name: str
    uid: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}"

    def manages(self, live: Object) -> bool:
        if mark := annotations(live).get(MANAGED_BY):
            return mark == str(self)
        return bool(self._disowned(live))

    def release(self, cluster: Cluster, path: str, live: Object) -> None:
        """Keep the garbage collector from taking the object along with the VidraResource."""
        if change := self._disowned(live):
            cluster.edit_metadata(path, live, change)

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


def plan(cluster: Cluster, objects: list[Written], default_namespace: str) -> Plan:
    wanted: dict[Entry, Object] = {}
    places: dict[Entry, str] = {}
    problems, defined = [], _defined_scopes(objects)
    for written in objects:
        obj, metadata = written.object, dict(written.object["metadata"])
        group, kind = obj["apiVersion"].rpartition("/")[0], obj["kind"]
        namespace = metadata.pop("namespace", None) or default_namespace
        try:
            namespaced = defined.get((group, kind))
            if namespaced is None:
                if not (resource := cluster.resource(obj["apiVersion"], kind)):
                    raise Failure(f"the cluster has no kind {kind} in {obj['apiVersion']}")
                namespaced = resource.namespaced
        except Failure as error:
            problems.append(f"{kind} {metadata['name']} ({written.place}): {error}")
            continue
        entry = Entry(group, kind, namespace if namespaced else "", metadata["name"])
        placed = obj | {"metadata": metadata | ({"namespace": namespace} if namespaced else {})}
        if wanted.setdefault(entry, placed) != placed:
            raise Refusal(f"{entry} is in {places[entry]}, and differently in {written.place}")
        places[entry] = written.place
    return Plan({entry: wanted[entry] for entry in in_order(wanted)}, problems)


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
