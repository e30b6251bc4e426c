"""Asks the API server which kinds it serves and what we may do with them."""

from dataclasses import dataclass

from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Resource

_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")


@dataclass(frozen=True)
class Served:
    kind: str
    resource: Resource
    namespaced: bool
    subresources: frozenset[str]


async def discover(api: Api, api_version: str, kind: str) -> Served:
    try:
        listing = await api.request("GET", Resource(api_version, "").path().rstrip("/"))
    except ApiError as error:
        if error.status != 404:
            raise
        listing = {"resources": []}
    names = [entry["name"] for entry in listing["resources"]]
    for entry in listing["resources"]:
        if entry["kind"] == kind and "/" not in (plural := entry["name"]):
            parts = (name.partition("/") for name in names)
            subresources = frozenset(sub for parent, _, sub in parts if parent == plural and sub)
            return Served(kind, Resource(api_version, plural), entry["namespaced"], subresources)
    raise StatebookError(
        f"the cluster does not serve {kind} in {api_version}. "
        "Install its CRD: statebook crds | kubectl apply --server-side -f -"
    )


async def may(
    api: Api, verb: str, resource: Resource, namespace: str | None, subresource: str = ""
) -> bool:
    attributes = {
        "verb": verb,
        "group": resource.group,
        "resource": resource.plural,
        "subresource": subresource,
        "namespace": namespace or "",
    }
    review = {"metadata": {}, "spec": {"resourceAttributes": attributes}}
    return bool((await api.create(_REVIEWS, review))["status"]["allowed"])
