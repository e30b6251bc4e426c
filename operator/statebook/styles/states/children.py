"""Compares recorded children with the live ones."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from statebook.control.drift import UNREADABLE, read_children
from statebook.control.references import References
from statebook.kube.children import content_digest, ref_of, status_digest, terminating_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner, retained, set_owned
from statebook.kube.resources import Ref
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.record import Child
from statebook.lifecycle.terminating import Terminating

Warn = Callable[[str, str], None]
"""Takes an Event's reason and message."""


async def compare_children(
    api: Api,
    references: References | None,
    owner: Owner,
    repaired: Iterable[Child],
    woken_by: Iterable[Child],
    warn: Warn | None = None,
) -> tuple[tuple[Drift, ...], tuple[Terminating, ...]]:
    """Compares the content of the `repaired` children, and the status of those in `woken_by`.

    The operator, which has `references`, also lets go of a child that has become retained.
    """
    contents, statuses = ({ref_of(c): c for c in group} for group in (repaired, woken_by))
    recorded, drifts, terminating = contents | statuses, [], []

    def both(ref: Ref, content: str, status: str | None) -> str:
        return (content if ref in contents else "") + (f"/{status}" if ref in statuses else "")

    def digest_of(ref: Ref, obj: Mapping[str, Any]) -> str:
        return both(ref, content_digest(obj), status_digest(obj) if ref in statuses else None)

    expected = {ref: both(ref, child.digest, child.status) for ref, child in recorded.items()}
    async for live in read_children(api, expected, references, digest_of):
        child, obj = recorded[live.ref], live.obj
        status = status_digest(obj) if obj and live.ref in statuses else child.status
        if live.ref not in contents:
            drifts += [Drift(child, child.digest, status)] if status != child.status else []
            continue
        if references and live.obj and retained(live.obj):
            try:
                await set_owned(api, owner, live.ref, live.obj, False)
            except ApiError as error:
                if error.status not in UNREADABLE:
                    raise
                if warn:
                    warn("NotRetained", f"{child} keeps its owner reference: {error}")
        if live.drifted:
            drifts.append(Drift(child, content_digest(obj) if obj else None, status))
        if live.obj and "deletionTimestamp" in live.obj["metadata"]:
            terminating.append(terminating_of(live.ref, live.obj, needed=True))
    return tuple(drifts), tuple(terminating)
