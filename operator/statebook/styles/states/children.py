"""Compares recorded children with the live ones, and lets them go."""

from collections.abc import Iterable

from statebook.control.references import References
from statebook.kube.children import content_digest, ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner, retained, set_owned
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.record import Child

_UNREADABLE = (403, 405)


async def find_drift(
    api: Api, references: References, owner: Owner, children: Iterable[Child]
) -> tuple[Drift, ...]:
    """The children must be followed. One is read only if it changed since it last matched."""
    drifts = []
    for child in children:
        ref = ref_of(child)
        entry = references[ref]
        if entry.digest == child.digest:
            continue
        changes = entry.changes
        try:
            live = await api.get(ref)
            if live and retained(live):
                await set_owned(api, owner, ref, live, False)
        except ApiError as error:
            if error.status not in _UNREADABLE:
                raise
            continue  # not ours to read, so only a reapply repairs it
        found = content_digest(live) if live else None
        if found != child.digest:
            drifts.append(Drift(child, found))
        elif live and entry.changes == changes:
            entry.version, entry.digest = live["metadata"]["resourceVersion"], found
    return tuple(drifts)


async def let_go(api: Api, owner: Owner, children: Iterable[Child], orphan: bool) -> None:
    """Before the owner goes: unmark the children that are retained, or with `orphan` all."""
    for ref in map(ref_of, children):
        try:
            live = await api.get(ref)
        except ApiError as error:
            if orphan or error.status not in _UNREADABLE:
                raise
            continue
        if live and (orphan or retained(live)):
            await set_owned(api, owner, ref, live, False)
