"""Stands between the API server and kopf, which must see nothing that could stop it.

kopf decodes and copies each object recursively, parses annotations of its own, and asks every
version of a watched group for its kinds, once. So one object, one broken APIService or one missing
CRD would end or block every watch. This aiohttp middleware changes what it gets:

- Discovery lists the watched kinds, as found at start-up, and nothing else.
- An object is only its name, with the rest as one string that `unwrap` opens.
- A request for a kind whose CRD is gone waits for it to come back.
"""

import asyncio
import json
import logging
from collections.abc import AsyncIterator, Callable, Collection, Mapping
from functools import partial
from typing import Any

import aiohttp
from yarl import URL

from statebook.kube.client.discovery import Served
from statebook.kube.nesting import decode
from statebook.kube.resources import Object, Resource

log = logging.getLogger(__name__)

_ASK_EVERY = 1.0
_IDENTITY = ("name", "namespace", "resourceVersion")
"""Without the uid: for each one that it has seen, kopf keeps over a kilobyte that we never use."""


class Screen:
    def __init__(
        self,
        server: str,
        kinds: Collection[Served],
        collections: Collection[str],
        on_missing: Callable[[str], None],
    ) -> None:
        """`on_missing` is told of a collection's path each time that it is not found."""
        self._root, self._collections, self._on_missing = URL(server), collections, on_missing
        self._discovery = _discovery(kinds)
        self._missing: set[str] = set()

    async def __call__(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        path = request.url.path.removeprefix(self._root.path.rstrip("/"))
        if path in self._discovery:
            request.url = self._root / "api"  # only for a response to put the answer into
            return _read_with(await send(request), lambda _: self._discovery[path])
        if path not in self._collections:
            return await send(request)
        while (response := await send(request)).status == 404:
            response.release()
            if path not in self._missing:
                log.warning("%s is no longer served. Waiting for its CRD to come back.", path)
            self._missing.add(path)
            self._on_missing(path)
            await asyncio.sleep(_ASK_EVERY)
        self._missing.discard(path)
        if response.status == 200 and "watch" in request.url.query:
            response.content = _WrappedEvents(response.content)  # type: ignore[assignment]
        return _read_with(response, _wrapped_list)


def unwrap(obj: Mapping[str, Any]) -> Object:
    whole: Object = json.loads(obj["whole"])
    return whole


def _wrapped(obj: Object) -> Object:
    metadata = {key: obj["metadata"][key] for key in _IDENTITY if key in obj["metadata"]}
    return {"metadata": metadata, "whole": json.dumps(obj)}


def _wrapped_list(text: str) -> Object:
    listing: Object = decode(text)
    return listing | {"items": [_wrapped(item) for item in listing.get("items") or ()]}


class _WrappedEvents:
    """The body of a watch, as far as kopf reads it."""

    def __init__(self, content: aiohttp.StreamReader) -> None:
        self._content = content

    def __getattr__(self, name: str) -> Any:
        return getattr(self._content, name)

    async def iter_chunked(self, size: int) -> AsyncIterator[bytes]:
        rest = b""
        async for chunk in self._content.iter_chunked(size):
            *lines, rest = (rest + chunk).split(b"\n")
            for event in map(decode, filter(None, lines)):
                if event["type"] != "ERROR":
                    event["object"] = _wrapped(event["object"])
                yield json.dumps(event).encode() + b"\n"


def _read_with(
    response: aiohttp.ClientResponse, loads: Callable[[str], Object]
) -> aiohttp.ClientResponse:
    if response.status == 200:
        response.json = partial(response.json, loads=loads)  # type: ignore[method-assign]
    return response


def _discovery(kinds: Collection[Served]) -> dict[str, Object]:
    """Each document by its path. The core group cannot break, and kopf needs it as it is."""
    documents: dict[str, Object] = {"/apis": {"groups": []}}
    for served in (each for each in kinds if each.resource.group):
        resource = served.resource
        if (path := Resource(resource.api_version, "").path().rstrip("/")) not in documents:
            version = {"version": resource.version}
            group = {"name": resource.group, "versions": [version], "preferredVersion": version}
            documents["/apis"]["groups"].append(group)
            documents[path] = {"resources": []}
        names = {"name": resource.plural, "singularName": "", "kind": served.kind}
        documents[path]["resources"].append(
            names | {"namespaced": served.namespaced, "verbs": ["list", "watch"]}
        )
    return documents
