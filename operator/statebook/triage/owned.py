"""Searches the cluster for the children of Operator SDK objects, which keep no record of them."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, field

from statebook.history.playbook_run import PLAYBOOK_RUNS
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, discover_all
from statebook.kube.client.metadata_watch import METADATA_LIST, pages
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref

_AT_ONCE = 8


@dataclass
class Owned:
    children: dict[str, Object] = field(default_factory=dict)
    """The metadata of each, by a name such as `ConfigMap team-a/shop`."""
    unsearched: list[str] = field(default_factory=list)
    """The kinds that could not be listed in the whole cluster."""


async def find_owned(api: Api, owners: Sequence[Owner]) -> Owned:
    """Reads metadata alone, once for all `owners`, which share a namespace.

    A child that names its owner in annotations may be anywhere. Whoever may not list a kind in the
    whole cluster still gets the children that are in the owners' namespace.
    """
    found, turns = Owned(), asyncio.Semaphore(_AT_ONCE)

    async def search(kind: Served, namespace: str | None) -> bool:
        try:
            async with turns:
                async for page in pages(api, kind.resource.path(namespace), METADATA_LIST):
                    for item in page.get("items") or ():
                        if any(owner.owns(item) for owner in owners):
                            found.children[f"{kind.kind} {Ref.of(kind.resource, item)}"] = item
        except ApiError as error:  # a kind whose webhook has gone must not stop a release
            return error.status in (404, 405)  # a review, for one, is never stored
        return True

    async def search_widely(kind: Served) -> None:
        if not await search(kind, None):
            found.unsearched.append(str(kind.resource))
            if kind.namespaced and owners[0].ref.namespace:
                await search(kind, owners[0].ref.namespace)

    # Reversed, so that each kind is left in its preferred version.
    kinds = {str(kind.resource): kind for kind in reversed(await discover_all(api))}
    kinds.pop(str(PLAYBOOK_RUNS), None)  # they have an owner, and are no children
    await asyncio.gather(*(search_widely(k) for k in kinds.values() if k.kind != "Event"))
    return found
