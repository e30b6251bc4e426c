"""Compares an object's children in the cluster with what its last run left."""

import asyncio
from collections.abc import AsyncIterator, Callable, Container, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from statebook.control.references import References
from statebook.kube.children import content_digest, ref_of
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import as_served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.terminating import Terminating

UNREADABLE = (403, 405)
LOOK_AGAIN = 30.0
"""How often to read what an object waits for, since the roles may not allow a watch on it."""
_AT_ONCE = 16


@dataclass(frozen=True)
class LiveChild:
    ref: Ref
    obj: Object | None
    """None if it is gone, or cannot be read."""
    digest: str | None
    drifted: bool
    """Changed or gone. One that cannot be read has not drifted: only a reapply repairs it."""


async def read_child(api: Api, ref: Ref) -> Object | None:
    """A 404 is no proof that it has gone: its version of the API may have."""
    obj = await api.get(ref)
    if obj is None and (resource := await as_served(api, ref.resource)) != ref.resource:
        return await api.get(ref._replace(resource=resource))
    return obj


async def still_terminating(
    api: Api, owner: Owner, awaited: Iterable[Terminating]
) -> tuple[Terminating, ...]:
    """One that cannot be read counts as gone: another run then finds out."""
    found = []
    for each in awaited:
        try:
            obj = await read_child(api, ref_of(each))
        except ApiError as error:
            if error.status not in UNREADABLE:
                raise
            continue
        if obj and obj["metadata"]["uid"] == each.uid and owner.sees_going(obj):
            found.append(each)
    return tuple(found)


async def read_children(
    api: Api,
    expected: Mapping[Ref, str],
    references: References | None = None,
    digest_of: Callable[[Ref, Mapping[str, Any]], str] = lambda _, obj: content_digest(obj),
    unreadable: Container[int] = UNREADABLE,
) -> AsyncIterator[LiveChild]:
    """`expected` holds each child's digest.

    With `references`, which must follow them all, a child is left out if it matched when it was
    last read and no change to it has been seen since.
    """

    async def read(ref: Ref) -> LiveChild:
        try:
            obj = await read_child(api, ref)
        except ApiError as error:
            if error.status not in unreadable:
                raise
            return LiveChild(ref, None, None, drifted=False)
        digest = digest_of(ref, obj) if obj else None
        return LiveChild(ref, obj, digest, drifted=digest != expected[ref])

    refs = [ref for ref in expected if not references or references[ref].digest != expected[ref]]
    for start in range(0, len(refs), _AT_ONCE):
        batch = refs[start : start + _AT_ONCE]
        changes = references.changes(batch) if references else {}
        for child in await asyncio.gather(*map(read, batch)):
            yield child  # first, so that a child on which the caller fails is read again
            alive = child.obj and "deletionTimestamp" not in child.obj["metadata"]
            if references and child.obj and alive and not child.drifted:
                entry = references[child.ref]
                if entry.changes == changes[child.ref]:
                    entry.version = child.obj["metadata"]["resourceVersion"]
                    entry.digest = child.digest
