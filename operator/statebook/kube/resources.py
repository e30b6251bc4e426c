"""Names of collections and objects, and the URLs that they stand for."""

from collections.abc import Mapping
from typing import Any, NamedTuple
from urllib.parse import quote

Object = dict[str, Any]


class Resource(NamedTuple):
    api_version: str
    plural: str

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def path(self, namespace: str | None = None) -> str:
        root = f"/apis/{self.api_version}" if self.group else f"/api/{self.api_version}"
        scope = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{root}{scope}/{self.plural}"

    def __str__(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural


class Ref(NamedTuple):
    """One object by name, whichever object holds that name now."""

    resource: Resource
    namespace: str | None
    name: str

    @classmethod
    def of(cls, resource: Resource, obj: Object) -> "Ref":
        return cls(resource, obj["metadata"].get("namespace"), obj["metadata"]["name"])

    @property
    def path(self) -> str:
        return f"{self.resource.path(self.namespace)}/{quote(self.name, safe='')}"

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


def finalizers(obj: Mapping[str, Any]) -> list[str]:
    return obj["metadata"].get("finalizers") or []


ACCESS_REVIEWS = Resource("authorization.k8s.io/v1", "subjectaccessreviews")
CRDS = Resource("apiextensions.k8s.io/v1", "customresourcedefinitions")
CONFIG_MAPS = Resource("v1", "configmaps")
EVENTS = Resource("v1", "events")
LEASES = Resource("coordination.k8s.io/v1", "leases")
SECRETS = Resource("v1", "secrets")
TOKEN_REVIEWS = Resource("authentication.k8s.io/v1", "tokenreviews")
