"""Finds the objects that a person names as kubectl would take them."""

from dataclasses import dataclass, replace

from statebook.config.files.mistakes import hint, nearest, quoted
from statebook.config.watch import Entry, Project
from statebook.errors import ConfigError, StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, discover_all, readable_crd
from statebook.kube.resources import Object, Ref, Resource


@dataclass(frozen=True)
class Kind:
    name: str
    resource: Resource
    namespaced: bool
    watch: Entry | None = None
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
    watches = {(each.api_version, each.kind): each for each in project.entries} if project else {}
    kinds = await discover_all(api)
    named = [
        Kind(k.kind, k.resource, k.namespaced, watches.get((k.resource.api_version, k.kind)))
        for k in kinds
        if word.lower() in _spellings(k)
    ]
    named = [kind for kind in named if kind.watch] or named
    if len(groups := dict.fromkeys(str(kind.resource) for kind in named)) > 1:
        raise StatebookError(f"{quoted(word)} is ambiguous; say {' or '.join(groups)}")
    if not named:
        near = nearest(word, (each.kind.lower() for each in kinds), cutoff=0.7)
        fix = f'did you mean "{near}"?' if near else "check that KUBECONFIG names the right one"
        raise StatebookError(
            f"the cluster at {api.credentials.server} has no kind {quoted(word)}; {fix}"
        )
    return named[0]


def _spellings(served: Served) -> set[str]:
    words = {served.kind.lower(), served.resource.plural, *served.aliases}
    return words | {f"{word}.{served.resource.group}" for word in words}


async def as_stored(api: Api, kind: Kind) -> Kind:
    """Any other version may need a conversion webhook, which is gone with its operator."""
    crd = await readable_crd(api, kind.resource)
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
    where = f" in the namespace {scope}" if scope else ""
    try:
        if found := await api.get(Ref(kind.resource, scope, name)):
            return found
    except ApiError as error:
        if error.status != 403:
            raise
        other = ", or name another namespace with --namespace" if scope else ""
        raise StatebookError(f"{error}\nAsk for the right to read it{other}.") from None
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
