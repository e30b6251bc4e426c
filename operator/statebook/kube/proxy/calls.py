"""A playbook's request to the API server, and what it is aimed at."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import unquote

from multidict import CIMultiDict

from statebook.kube.client.api import APPLY
from statebook.kube.proxy.bodies import is_object, read_json
from statebook.kube.resources import Object, Ref, Resource

_PATH = re.compile(
    r"/(?:api/(?P<core>[^/]+)|apis/(?P<grouped>[^/]+/[^/]+))"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/(?!status$|finalize$)[^/]))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>.+))?)?/?"
)
# Questions and reports, not things that last. A review is even refused if it has metadata.
_PASSING_GROUPS = ("authentication.k8s.io", "authorization.k8s.io", "events.k8s.io")
_PASSING = (Resource("v1", "events"), Resource("v1", "bindings"))
_VIEWS = ("Status", "Table", "PartialObjectMetadata")


@dataclass(frozen=True)
class Target:
    resource: Resource
    namespace: str | None
    name: str | None
    subresource: str | None

    def ref(self, name: str | None = None) -> Ref:
        return Ref(self.resource, self.namespace, name or self.name or "")

    @property
    def is_lasting(self) -> bool:
        return self.resource.group not in _PASSING_GROUPS and self.resource not in _PASSING


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, str]
    headers: CIMultiDict[str]
    body: bytes
    upgrade: str = ""
    """The protocol that the client asks to switch to, in lower case."""

    @property
    def is_apply(self) -> bool:
        return self.method == "PATCH" and self.headers.get("Content-Type", "").startswith(APPLY)

    @property
    def target(self) -> Target | None:
        """None for a path that names no collection or object, such as discovery's."""
        match = _PATH.fullmatch(unquote(self.path)) if self.is_plain_path else None
        if match is None:
            return None
        resource = Resource(match["core"] or match["grouped"], match["plural"])
        return Target(resource, match["namespace"], match["name"], match["subresource"])

    @property
    def is_plain_path(self) -> bool:
        """False if a server on the way could tidy it into another path."""
        return {"", ".", ".."}.isdisjoint(unquote(self.path).removesuffix("/").split("/")[1:])

    @property
    def is_stream(self) -> bool:
        watches = self.query.get("watch", "false").lower() not in ("false", "0")
        watches = watches or self.path.startswith("/api/v1/watch/")  # the older form
        return bool(self.upgrade) or (self.method == "GET" and watches)

    @property
    def is_dry_run(self) -> bool:
        if self.method == "DELETE" and self.body:
            return bool(self.delete_options.get("dryRun"))
        return "dryRun" in self.query

    @property
    def delete_options(self) -> Object:
        options = read_json(self.body)
        return options if isinstance(options, dict) else {}

    @property
    def impersonation(self) -> CIMultiDict[str]:
        headers = self.headers.items()
        return CIMultiDict((k, v) for k, v in headers if k.lower().startswith("impersonate-"))


@dataclass(frozen=True)
class Answer:
    status: int
    headers: CIMultiDict[str]
    body: bytes

    @property
    def stored(self) -> Object | None:
        """The whole object, if that is what a successful answer holds, in JSON."""
        obj = read_json(self.body) if self.status < 300 else None
        if is_object(obj) and obj["metadata"].get("uid") and obj.get("kind") not in _VIEWS:
            return obj
        return None
