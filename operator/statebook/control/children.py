"""Compares recorded children with the live ones, and lets them go."""

from collections.abc import Iterable

from statebook.control.references import References
from statebook.kube.client import Api, ApiError
from statebook.kube.ledger import content_digest, ref_of
from statebook.kube.ownership import Owner, retained, set_owned
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.record import Child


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
            if error.status not in (403, 405):
                raise
            continue  # not ours to read, so only a reapply repairs it
        found = content_digest(live) if live else None
        if found != child.digest:
            drifts.append(Drift(child, found))
        elif live and entry.changes == changes:
            entry.version, entry.digest = live["metadata"]["resourceVersion"], found
    return tuple(drifts)


async def orphan(api: Api, owner: Owner, children: Iterable[Child]) -> None:
    for ref in map(ref_of, children):
        if live := await api.get(ref):
            await set_owned(api, owner, ref, live, False)
