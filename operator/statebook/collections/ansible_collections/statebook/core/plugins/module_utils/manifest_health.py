"""Whether an applied object works yet, by what its controller says in its status."""

from collections.abc import Callable
from typing import Any

from .cluster_api import Cluster, Object, annotations
from .manifest_inventory import Entry, Stage
from .sync_failure import Failure

WAIT = "sync.statebook.dev/wait"

_LONGEST_QUOTE = 200


class Broken(Failure):
    """Its controller has given up, so there is nothing to wait for."""


def condition(obj: Object, name: str) -> Object:
    conditions = _status(obj).get("conditions")
    found = conditions if isinstance(conditions, list) else ()
    return next((each for each in found if isinstance(each, dict) and each.get("type") == name), {})


def what_is_missing(cluster: Cluster, entry: Entry, obj: Object) -> str | None:
    """None if it is healthy. Raises `Broken` if it will not become so by itself."""
    check = _custom if entry.stage is Stage.CUSTOM else _CHECKS.get((entry.group, entry.kind))
    if not check or str(annotations(obj).get(WAIT)).lower() == "false":
        return None
    if _is_stale(_status(obj), obj):
        return "its controller has not seen the last change"
    if check is _custom and not _status(obj) and _reports(cluster, obj):
        return "it has no status yet"
    return check(obj)


def _status(obj: Object) -> Object:
    return status if isinstance(status := obj.get("status"), dict) else {}


def _is_stale(report: Object, obj: Object) -> bool:
    seen = report.get("observedGeneration")
    return isinstance(seen, int) and seen < obj["metadata"].get("generation", 0)


def _reports(cluster: Cluster, obj: Object) -> bool:
    """A kind without the status subresource is plain data, for which nothing will speak."""
    resources = (cluster.get(f"/apis/{obj['apiVersion']}") or {}).get("resources") or ()
    return any(r["kind"] == obj["kind"] and r["name"].endswith("/status") for r in resources)


def _quote(found: Object) -> str:
    words = (
        found.get("message") or found.get("reason") or f"{found['type']} is {found.get('status')}"
    )
    return str(words)[:_LONGEST_QUOTE]


def _pods(obj: Object, wanted: int, **counts: str) -> str | None:
    """`counts` maps a field of the status to the word for the pods that it counts."""
    if "observedGeneration" not in _status(obj):
        return "its controller has not seen it"
    for field, word in counts.items():
        if (count := _status(obj).get(field, 0)) < wanted:
            return f"{count} of {wanted} pods are {word}"
    return None


def _replica_set(obj: Object, **counts: str) -> str | None:
    wanted = obj["spec"].get("replicas", 1)
    surplus = _status(obj).get("replicas", 0) - wanted
    missing = _pods(obj, wanted, **counts, availableReplicas="available")
    return missing or (f"old pods have yet to go: {surplus}" if surplus > 0 else None)


def _deployment(obj: Object) -> str | None:
    missing = _replica_set(obj, updatedReplicas="updated")
    if missing and condition(obj, "Progressing").get("reason") == "ProgressDeadlineExceeded":
        raise Broken(f"it passed its progress deadline, and {missing}")
    return missing


def _stateful_set(obj: Object) -> str | None:
    spec = obj["spec"]
    match spec.get("updateStrategy"):
        case {"type": "OnDelete"}:
            to_update = 0
        case {"rollingUpdate": {"partition": int(partition)}}:
            to_update = spec["replicas"] - partition
        case _:
            to_update = spec["replicas"]
    return _pods(obj, to_update, updatedReplicas="updated") or _replica_set(obj)


def _daemon_set(obj: Object) -> str | None:
    on_delete = obj["spec"].get("updateStrategy", {}).get("type") == "OnDelete"
    updated = {} if on_delete else {"updatedNumberScheduled": "updated"}
    wanted = _status(obj).get("desiredNumberScheduled", 0)
    return _pods(obj, wanted, **updated, numberAvailable="available")


def _job(obj: Object) -> str | None:
    if (failed := condition(obj, "Failed")).get("status") == "True":
        raise Broken(_quote(failed))
    return None if condition(obj, "Complete").get("status") == "True" else "it has not finished"


def _pod(obj: Object) -> str | None:
    if (phase := _status(obj).get("phase")) == "Failed":
        raise Broken(str(_status(obj).get("message") or "a container failed")[:_LONGEST_QUOTE])
    ready = phase == "Succeeded" or condition(obj, "Ready").get("status") == "True"
    return None if ready else "it is not Ready"


def _custom(obj: Object) -> str | None:
    """One that has a status but no Ready condition does not use that convention."""
    ready = condition(obj, "Ready")
    if _is_stale(ready, obj):
        return "its controller has not seen the last change"
    if (stalled := condition(obj, "Stalled")).get("status") == "True":
        raise Broken(_quote(stalled))
    if (busy := condition(obj, "Reconciling")).get("status") == "True" and not ready:
        return _quote(busy)
    return _quote(ready) if ready and str(ready.get("status")) != "True" else None


_CHECKS: dict[tuple[str, str], Callable[[Any], str | None]] = {
    ("apps", "Deployment"): _deployment,
    ("apps", "StatefulSet"): _stateful_set,
    ("apps", "DaemonSet"): _daemon_set,
    ("apps", "ReplicaSet"): _replica_set,
    ("batch", "Job"): _job,
    ("", "Pod"): _pod,
}
