"""Asks the API server which kinds it serves."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import CRDS, Object, Ref, Resource


@dataclass(frozen=True)
class Served:
    """A kind as the API server serves it."""

    kind: str
    resource: Resource
    namespaced: bool
    subresources: frozenset[str]
    aliases: frozenset[str] = frozenset()
    """Its singular and short names."""


def parse_resource_list(api_version: str, listing: Mapping[str, Any]) -> list[Served]:
    """From an APIResourceList."""
    entries = listing.get("resources") or ()
    names = [entry["name"].partition("/") for entry in entries]
    return [
        Served(
            kind=entry["kind"],
            resource=Resource(api_version, entry["name"]),
            namespaced=entry["namespaced"],
            subresources=frozenset(sub for of, _, sub in names if of == entry["name"] and sub),
            aliases=frozenset(
                filter(None, (entry.get("singularName"), *entry.get("shortNames", ())))
            ),
        )
        for entry in entries
        if "/" not in entry["name"]
    ]


async def discover(api: Api, api_version: str, kind: str) -> Served:
    for served in await _kinds_in(api, api_version):
        if served.kind == kind:
            return served
    raise StatebookError(
        f"the cluster does not serve {kind} in {api_version}. "
        "Install its CRD: statebook crds | kubectl apply --server-side -f -"
    )


async def discover_all(api: Api) -> list[Served]:
    """In each group, the preferred version comes first."""

    async def readable(api_version: str) -> list[Served]:
        try:
            return await _kinds_in(api, api_version)
        except ApiError as error:
            if error.status in (0, 401):
                raise
            return []  # an aggregated API that is down, or not ours to see

    groups = (await api.request("GET", "/apis"))["groups"]
    versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]
    return [kind for kinds in await asyncio.gather(*map(readable, versions)) for kind in kinds]


async def as_served(api: Api, resource: Resource) -> Resource:
    """The same collection under another version, if this version of it is no longer served."""
    if not resource.group:
        return resource
    group = await _document(api, f"/apis/{resource.group}")
    versions = [each["groupVersion"] for each in group.get("versions") or ()]
    for api_version in sorted(versions, key=lambda each: each != resource.api_version):
        candidate = Resource(api_version, resource.plural)
        if any(served.resource == candidate for served in await _kinds_in(api, api_version)):
            return candidate
    return resource


async def readable_crd(api: Api, resource: Resource) -> Object | None:
    """None if there is none, or if we may not read it."""
    try:
        return await api.get(Ref(CRDS, None, str(resource)))
    except ApiError as error:
        if error.status != 403:
            raise
        return None


async def _kinds_in(api: Api, api_version: str) -> list[Served]:
    listing = await _document(api, Resource(api_version, "").path().rstrip("/"))
    return parse_resource_list(api_version, listing)


async def _document(api: Api, path: str) -> Object:
    """Empty for a group or version that is not served."""
    try:
        return await api.request("GET", path)
    except ApiError as error:
        if error.status != 404:
            raise
        return {}
