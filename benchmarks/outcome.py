"""What a side made, in a form that is equal if two sides did the same work."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from benchmarks.workload import Workload
from statebook.local.api import Object
from statebook.testing.cluster import Cluster

Outcome = dict[str, dict[str, object]]
"""For each object, the value at each path."""

# What follows from the objects that a playbook makes, whenever a controller gets to it.
INDIRECT = {"ControllerRevision", "Event", "PlaybookRun", "Pod", "ReplicaSet"}
# What a cluster assigns.
ASSIGNED = {
    *("clusterIP", "clusterIPs", "creationTimestamp", "generation", "managedFields", "nodePort"),
    *("resourceVersion", "deployment.kubernetes.io/revision"),
}
UID_OR_TIME = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ][\d:.]+")


def outcome(cluster: Cluster, work: Workload, names: Sequence[str]) -> Outcome:
    """Everything in these copies' namespaces, and whatever else has one's name in its own."""
    ignored, left_out = {*ASSIGNED, *work.ignored}, {*INDIRECT, work.copy("any")["kind"]}
    found: Outcome = {}
    for obj in _everything(cluster, left_out):
        where = f"{obj['metadata'].get('namespace', '')}/{obj['metadata']['name']}"
        if any(name in where for name in names):
            obj.pop("status", None)
            if obj["kind"] == "Secret":  # roles generate their values
                obj["data"] = sorted(obj.get("data", {}))
            found[f"{obj['kind']} {where}"] = dict(_leaves(obj, "", ignored))
    return found


def differences(one: Outcome, other: Outcome) -> Iterator[str]:
    for name in sorted(one.keys() | other.keys()):
        if name not in one or name not in other:
            yield f"{name}: only the {'first' if name in one else 'second'} made it"
            continue
        for path in sorted(one[name].keys() | other[name].keys()):
            if (first := one[name].get(path)) != (second := other[name].get(path)):
                yield f"{name} {path}: {first!r:.200} against {second!r:.200}"


def _everything(cluster: Cluster, left_out: set[str]) -> Iterator[Object]:
    groups = cluster.request("GET", "/apis")["groups"]
    for root in ["/api/v1", *(f"/apis/{g['preferredVersion']['groupVersion']}" for g in groups)]:
        for kind in cluster.request("GET", root)["resources"]:
            if "watch" in kind["verbs"] and kind["kind"] not in left_out:
                for obj in cluster.request("GET", f"{root}/{kind['name']}")["items"]:
                    yield {**obj, "kind": kind["kind"]}


def _leaves(value: Any, path: str, ignored: set[str]) -> Iterator[tuple[str, object]]:
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            if key not in ignored:
                yield from _leaves(item, f"{path}.{key}", ignored)
    else:
        yield path, UID_OR_TIME.sub("*", value) if isinstance(value, str) else value
