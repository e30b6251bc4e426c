"""Compares recorded children with the live ones, and lets them go."""

from collections.abc import Iterable

from statebook.control.drift import UNREADABLE, read_children
from statebook.control.references import References
from statebook.kube.children import ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner, retained, set_owned
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.record import Child


async def find_drift(
    api: Api, references: References | None, owner: Owner, children: Iterable[Child]
) -> tuple[Drift, ...]:
    """The operator, which has `references`, also lets go of a child that has become retained."""
    recorded, drifts = {ref_of(child): child for child in children}, []
    expected = {ref: child.digest for ref, child in recorded.items()}
    async for live in read_children(api, expected, references):
        if references and live.obj and retained(live.obj):
            try:
                await set_owned(api, owner, live.ref, live.obj, False)
            except ApiError as error:
                if error.status not in UNREADABLE:
                    raise
        if live.drifted:
            drifts.append(Drift(recorded[live.ref], live.digest))
    return tuple(drifts)


async def let_go(api: Api, owner: Owner, children: Iterable[Child], orphan: bool) -> None:
    """Before the owner goes: unmark the children that are retained, or with `orphan` all."""
    for ref in map(ref_of, children):
        try:
            live = await api.get(ref)
        except ApiError as error:
            if orphan or error.status not in UNREADABLE:
                raise
            continue
        if live and (orphan or retained(live)):
            await set_owned(api, owner, ref, live, False)
