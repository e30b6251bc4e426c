"""Compares recorded children with the live ones."""

from collections.abc import Callable, Iterable

from statebook.control.drift import UNREADABLE, read_children
from statebook.control.references import References
from statebook.kube.children import ref_of, terminating_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner, retained, set_owned
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.record import Child
from statebook.lifecycle.terminating import Terminating

Warn = Callable[[str, str], None]
"""Takes an Event's reason and message."""


async def compare_children(
    api: Api,
    references: References | None,
    owner: Owner,
    children: Iterable[Child],
    warn: Warn | None = None,
) -> tuple[tuple[Drift, ...], tuple[Terminating, ...]]:
    """The operator, which has `references`, also lets go of a child that has become retained."""
    recorded, drifts, terminating = {ref_of(child): child for child in children}, [], []
    expected = {ref: child.digest for ref, child in recorded.items()}
    async for live in read_children(api, expected, references):
        child = recorded[live.ref]
        if references and live.obj and retained(live.obj):
            try:
                await set_owned(api, owner, live.ref, live.obj, False)
            except ApiError as error:
                if error.status not in UNREADABLE:
                    raise
                if warn:
                    warn("NotRetained", f"{child} keeps its owner reference: {error}")
        if live.drifted:
            drifts.append(Drift(child, live.digest))
        if live.obj and "deletionTimestamp" in live.obj["metadata"]:
            terminating.append(terminating_of(live.ref, live.obj, needed=True))
    return tuple(drifts), tuple(terminating)
