"""Makes sure that every sync of a source has seen the change that took an object out of a manifest.

One commit can move an object to another sync's folder. Until that sync has polled, the move looks
like a deletion. So it is asked to poll, and the deletion waits for its answer.

A request names the time of the change. A poll that answers a later one answers ours too, so several
VidraResources that ask the same sync do not undo each other's requests.
"""

from datetime import datetime, timedelta

from .cluster_api import ApiError, Cluster, Object, Resource, annotations, terminating
from .manifest_health import condition
from .sync_family import SYNC_UID
from .sync_listing import MADE_AGAIN, NOTHING_LISTED

_RECONCILE_AT = "statebook.dev/reconcile-at"
_REQUEST = "before-pruning-"
_SYNCS = {"GitSync": "gitsyncs", "InfrahubSync": "infrahubsyncs"}


def sync_uid(child: Object) -> str | None:
    return (child["metadata"].get("labels") or {}).get(SYNC_UID)


def related_syncs(operator: Cluster, child: Object) -> list[Object]:
    """The child's own sync and all that read its source. None, if its own is being deleted."""
    for kind, plural in _SYNCS.items():
        path = Resource(child["apiVersion"], kind, plural, True).path(
            child["metadata"]["namespace"]
        )
        try:
            listing = operator.get(path) or {}
        except ApiError as error:
            if error.status != 403:  # an operator that does not watch this kind
                raise
            continue
        syncs = [sync for sync in listing.get("items", ()) if not terminating(sync)]
        for own in (sync for sync in syncs if sync["metadata"]["uid"] == sync_uid(child)):
            return [sync for sync in syncs if _address(sync) == _address(own)]
    return []


def awaited_poll(
    operator: Cluster, child: Object, syncs: list[Object], neighbours: list[Object]
) -> str | None:
    if terminating(child) and any(_waits_for(sync, child) for sync in syncs):
        return None  # a person deleted it, not the source, and waiting in turn would never end
    changed, awaited = _changed_at(child), []
    for sync in syncs:
        if sync["metadata"]["uid"] != sync_uid(child):
            done = _has_answered(operator, sync, f"{_REQUEST}{changed}")
        elif sync["kind"] == "GitSync" and all(sync_uid(n) != sync_uid(child) for n in neighbours):
            done = True  # its one artifact has nowhere to move an object to
        else:  # the poll that wrote this child may not have written its siblings
            # A sync deletes a child only in a poll that had no problem.
            whole = terminating(child) or _delivered_all(sync)
            done = whole and not _is_polling_since(sync, changed)
        if not done:
            awaited.append(f"the {sync['kind']} {sync['metadata']['name']}")
    return f"a complete poll by {' and '.join(awaited[:3])}" if awaited else None


def _waits_for(sync: Object, child: Object) -> bool:
    said = condition(sync, "State").get("message", "")
    return MADE_AGAIN.format(child["metadata"]["name"]) in said


def _address(sync: Object) -> str:
    source = sync["spec"]["source"]
    return str(source.get("url") or source.get("infrahubAPIURL")).rstrip("/").removesuffix(".git")


def _changed_at(child: Object) -> str:
    """When the manifest was last written, or the child deleted, by the API server's clock."""
    metadata = child["metadata"]
    times = [metadata["creationTimestamp"], metadata.get("deletionTimestamp", "")]
    for writer in metadata.get("managedFields") or ():
        if "f:spec" in writer.get("fieldsV1", {}):
            times.append(writer.get("time", ""))
    return str(max(times))


def _record(sync: Object) -> Object:
    return (sync.get("status") or {}).get("statebook") or {}


def _is_polling_since(sync: Object, changed: str) -> bool:
    if not (running := _record(sync).get("running")):
        return False
    latest = datetime.fromisoformat(changed) + timedelta(seconds=1)  # it was rounded down
    return datetime.fromisoformat(running["startedAt"]) <= latest


def _delivered_all(sync: Object) -> bool:
    """With any problem but an empty listing, what it could not deliver may hold the object."""
    if not (state := condition(sync, "State")):
        return True  # it has never polled, so it has not written this child either
    whole = state.get("reason") == "Synced" or NOTHING_LISTED in state.get("message", "")
    return state.get("status") == "True" and whole


def _has_answered(operator: Cluster, sync: Object, request: str) -> bool:
    """Asks, if nobody has yet."""

    def covers(token: str | None) -> bool:
        return token is not None and token.startswith(_REQUEST) and token >= request

    if covers(_record(sync).get("request")):
        return _delivered_all(sync)
    if not covers(annotations(sync).get(_RECONCILE_AT)):
        kind = Resource(sync["apiVersion"], sync["kind"], _SYNCS[sync["kind"]], True)
        path = kind.path(sync["metadata"]["namespace"], sync["metadata"]["name"])
        operator.request("PATCH", path, {"metadata": {"annotations": {_RECONCILE_AT: request}}})
    return False
