"""Finds the objects that a person names as kubectl would take them."""

import asyncio
from dataclasses import dataclass, replace

from statebook.config.files.mistakes import hint, nearest, quoted
from statebook.config.watch import Project, SdkWatch, Watch
from statebook.errors import ConfigError, StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import CRDS, Object, Ref, Resource


@dataclass(frozen=True)
class Kind:
    name: str
    resource: Resource
    namespaced: bool
    words: frozenset[str]
    """All that it can be called, in lower case."""
    watch: Watch | SdkWatch | None = None
    """None if there is no project at hand, or it does not watch this kind."""


def split_target(words: list[str], whole_kind: bool = False) -> tuple[str, str]:
    """From `KIND/NAME` or `KIND NAME`."""
    parts = "/".join(words).split("/")
    if len(parts) != (1 if whole_kind else 2) or not all(parts):
        form = "with --all, give only a KIND" if whole_kind else "name the object as KIND/NAME"
        example = "database" if whole_kind else "database/shop"
        raise ConfigError(f"{form}, such as {example}, not {quoted(' '.join(words))}")
    return parts[0], "".join(parts[1:])


async def find_kind(api: Api, word: str, project: Project | None) -> Kind:
    """A kind that the project watches goes before another of the same name."""
    watches = {
        (watch.api_version, watch.kind): watch
        for some in ((project.watches, project.sdk_watches) if project else ())
        for watch in some
    }
    kinds = [
        replace(kind, watch=watches.get((kind.resource.api_version, kind.name)))
        for kind in await _served_kinds(api)
    ]
    named = [kind for kind in kinds if word.lower() in kind.words]
    named = [kind for kind in named if kind.watch] or named
    if len(groups := dict.fromkeys(str(kind.resource) for kind in named)) > 1:
        raise StatebookError(f"{quoted(word)} is ambiguous; say {' or '.join(groups)}")
    if not named:
        near = nearest(word, (kind.name.lower() for kind in kinds), cutoff=0.7)
        fix = f'did you mean "{near}"?' if near else "check that KUBECONFIG names the right one"
        raise StatebookError(
            f"the cluster at {api.credentials.server} has no kind {quoted(word)}; {fix}"
        )
    return named[0]


async def _served_kinds(api: Api) -> list[Kind]:
    """In each group, the preferred version comes first."""
    groups = (await api.request("GET", "/apis"))["groups"]
    versions = ["v1", *(each["groupVersion"] for group in groups for each in group["versions"])]
    listings = await asyncio.gather(*(_kinds_in(api, version) for version in versions))
    return [kind for listing in listings for kind in listing]


async def _kinds_in(api: Api, api_version: str) -> list[Kind]:
    try:
        listing = await api.request("GET", Resource(api_version, "").path().rstrip("/"))
    except ApiError as error:
        if error.status in (0, 401):
            raise
        return []  # an aggregated API that is down, or not ours to see
    kinds = []
    for entry in listing.get("resources") or ():
        resource = Resource(api_version, entry["name"])
        words = {entry["kind"].lower(), entry["name"], *entry.get("shortNames", ())}
        words |= {entry["singularName"]} if entry.get("singularName") else set()
        words |= {f"{word}.{resource.group}" for word in words}
        if "/" not in entry["name"]:
            kinds.append(Kind(entry["kind"], resource, entry["namespaced"], frozenset(words)))
    return kinds


async def as_stored(api: Api, kind: Kind) -> Kind:
    """Any other version may need a conversion webhook, which is gone with its operator."""
    try:
        crd = await api.get(Ref(CRDS, None, str(kind.resource)))
    except ApiError as error:
        if error.status != 403:
            raise
        return kind
    for version in crd["spec"]["versions"] if crd else ():
        if version["storage"] and version["served"]:
            stored = Resource(f"{kind.resource.group}/{version['name']}", kind.resource.plural)
            return replace(kind, resource=stored)
    return kind


async def list_objects(api: Api, kind: Kind, namespace: str | None) -> list[Object]:
    scope = (namespace or api.credentials.namespace) if kind.namespaced else None
    return list((await api.request("GET", kind.resource.path(scope)))["items"])


async def find_object(api: Api, kind: Kind, namespace: str | None, name: str) -> Object:
    scope = (namespace or api.credentials.namespace) if kind.namespaced else None
    if found := await api.get(Ref(kind.resource, scope, name)):
        return found
    where = f" in the namespace {scope}" if scope else ""
    fix = await _whereabouts(api, kind, scope, name)
    raise StatebookError(f"there is no {kind.name} {quoted(name)}{where}{fix}")


async def _whereabouts(api: Api, kind: Kind, scope: str | None, name: str) -> str:
    try:
        listing = await api.request("GET", kind.resource.path(), params={"limit": "500"})
    except ApiError:
        return "; name another with --namespace" if scope else ""
    refs = [Ref.of(kind.resource, obj) for obj in listing["items"]]
    if elsewhere := [ref.namespace for ref in refs if ref.name == name]:
        return f"; try --namespace {elsewhere[0]}"
    here = [ref.name for ref in refs if ref.namespace == scope]
    return hint(name, here) or ("; name another with --namespace" if refs else ", nor any other")
