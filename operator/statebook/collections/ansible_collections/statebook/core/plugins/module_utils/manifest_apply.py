"""Applies a manifest's objects in order. One that fails does not stop the others."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from .cluster_api import ApiError, Cluster, Object, annotations, terminating
from .manifest_inventory import MANAGED_BY, Entry, Holder, Stage
from .sync_failure import Failure

_TRIES = 5
_PATIENCE = 30.0


class Conflict(Failure):
    """The object is someone else's."""


@dataclass
class Applied:
    changed: bool = False
    conflicts: dict[Entry, str] = field(default_factory=dict)
    failures: dict[Entry, str] = field(default_factory=dict)
    untouched: set[Entry] = field(default_factory=set)
    """Failures that are known to have created nothing."""


def apply_all(cluster: Cluster, holder: Holder, wanted: Mapping[Entry, Object]) -> Applied:
    applied = Applied()
    for stage in Stage:
        paths = {}
        for entry in (entry for entry in wanted if entry.stage is stage):
            try:
                paths[entry] = path = _path(cluster, entry, wanted[entry])
                applied.changed |= _apply(cluster, holder, path, wanted[entry])
            except Conflict as conflict:
                applied.conflicts[entry] = f"Conflict: {entry} {conflict}"
            except ApiError as error:
                applied.failures[entry] = f"{entry}: {error}"
                # A field of the wrong type is a 500, though the server has stored nothing.
                if error.status < 500 or "typed patch object" in str(error):
                    applied.untouched.add(entry)
        if stage is Stage.DEFINITIONS:
            deadline = time.monotonic() + _PATIENCE
            for entry, path in paths.items():
                done = entry in applied.failures or entry in applied.conflicts
                if not done and (problem := cluster.await_definition(path, deadline)):
                    applied.failures[entry] = f"{entry} is not served: {problem}"
    return applied


def _path(cluster: Cluster, entry: Entry, obj: Object) -> str:
    if resource := cluster.resource(obj["apiVersion"], entry.kind):
        return resource.path(entry.namespace, entry.name)
    raise ApiError(404, f"the cluster has no kind {entry.kind} in {obj['apiVersion']}")


def _apply(cluster: Cluster, holder: Holder, path: str, obj: Object) -> bool:
    """A Namespace needs no further wait: it is active from its creation until its deletion."""
    notes = {**annotations(obj), MANAGED_BY: str(holder)}
    marked = obj | {"metadata": obj["metadata"] | {"annotations": notes}}
    tries = 0
    while True:
        live = cluster.get(path)
        try:
            if live and not holder.manages(live):
                holder.release(cluster, path, live)
                raise Conflict(_whose(live, holder))
            if live and terminating(live):
                raise ApiError(410, "it is being deleted, and is created again once it has gone")
            written = cluster.apply(path, _without_autoscaled(marked, live), live)
        except ApiError as error:
            tries += 1
            if error.status != 409 or tries == _TRIES:
                raise
        else:
            version = written["metadata"]["resourceVersion"]
            return not live or version != live["metadata"]["resourceVersion"]


def _whose(live: Object, holder: Holder) -> str:
    other = annotations(live).get(MANAGED_BY)
    whose = f"is managed by the VidraResource {other}" if other else "was made by someone else"
    return f"{whose}, and is left alone. To hand it over, annotate it {MANAGED_BY}={holder}"


def _without_autoscaled(obj: Object, live: Object | None) -> Object:
    """The count of replicas is an autoscaler's once it has set it. `kubectl scale` is drift."""
    writers = live["metadata"].get("managedFields") or () if live else ()
    autoscaled = any(
        writer.get("subresource") == "scale" and not writer.get("manager", "").startswith("kubectl")
        for writer in writers
    )
    if not autoscaled or not isinstance(obj.get("spec"), dict):
        return obj
    return obj | {"spec": {key: value for key, value in obj["spec"].items() if key != "replicas"}}
