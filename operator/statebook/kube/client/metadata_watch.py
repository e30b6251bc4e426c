"""Streams which objects of a collection change, without listing it, and mostly without content."""

import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing

import aiohttp

from statebook.kube.client.api import JSON, NETWORK_ERRORS, Api, ApiError, raise_for_status
from statebook.kube.nesting import decode
from statebook.kube.resources import Object
from statebook.timing import Timing

_METADATA = "application/json;as=PartialObjectMetadata{};g=meta.k8s.io;v=v1,application/json"
METADATA_LIST = _METADATA.format("List")


async def present_version(api: Api, path: str) -> str:
    """A watch from here sees all that a read made afterwards does not."""
    headers = {"Accept": METADATA_LIST}
    listing = await api.request("GET", path, params={"limit": "1"}, headers=headers)
    return str(listing["metadata"]["resourceVersion"])


async def pages(api: Api, path: str, accept: str = JSON) -> AsyncIterator[Object]:
    """A collection as it is now, in parts that are small enough to hold."""
    params = {"limit": "100", "continue": ""}
    while True:
        page = await api.request("GET", path, params=params, headers={"Accept": accept})
        params["continue"] = (page.get("metadata") or {}).get("continue", "")
        yield page
        if not params["continue"]:
            return


async def watch_metadata(
    api: Api, path: str, since: str, timing: Timing
) -> AsyncIterator[tuple[str, Object]]:
    """Yields each event's type and metadata."""
    events = watch_objects(api, path, since, timing, {}, _METADATA.format(""))
    async with aclosing(events):
        async for change, obj in events:
            yield change, obj["metadata"]


async def watch_objects(
    api: Api, path: str, since: str, timing: Timing, which: Mapping[str, str], accept: str = JSON
) -> AsyncGenerator[tuple[str, Object], None]:
    """`which` has the selectors. An ApiError with status 410 means that events were lost."""
    params = {
        **which,
        "watch": "true",
        "allowWatchBookmarks": "true",
        "resourceVersion": since,
        "timeoutSeconds": str(round(timing.watch)),
    }
    try:
        async with api.session.get(
            api.url(path),
            params=params,
            headers={"Accept": accept},
            timeout=aiohttp.ClientTimeout(total=timing.watch_patience, sock_connect=10),
        ) as response:
            await raise_for_status(response)
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(decode, filter(None, lines)):
                    if event["type"] == "ERROR":
                        raise ApiError(event["object"]["code"], event["object"]["message"])
                    yield event["type"], event["object"]
    except (*NETWORK_ERRORS, json.JSONDecodeError) as error:
        raise api.unreachable(error) from error
