"""A playbook's request to the API server, and what it is aimed at."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote

from multidict import CIMultiDict

from statebook.kube.client.api import APPLY
from statebook.kube.resources import Object, Ref, Resource

_PATH = re.compile(
    r"/(?:api/(?P<core>[^/]+)|apis/(?P<grouped>[^/]+/[^/]+))"
    r"(?:/namespaces/(?P<namespace>[^/]+)(?=/(?!status$|finalize$)[^/]))?"
    r"/(?P<plural>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>.+))?)?/?"
)
# Questions and reports, not things that last. A review is even refused if it has metadata.
_PASSING_GROUPS = ("authentication.k8s.io", "authorization.k8s.io", "events.k8s.io")
_PASSING = (Resource("v1", "events"), Resource("v1", "bindings"))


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
    def is_dry_run(self) -> bool:
        if self.method == "DELETE" and self.body:
            return bool(self.delete_options.get("dryRun"))
        return "dryRun" in self.query

    @property
    def delete_options(self) -> Object:
        options = _json(self.body)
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


def read_object(body: bytes) -> Object | None:
    """None for YAML, protobuf, and JSON too ill-formed to touch: the server will say why."""
    obj = _json(body)
    if not isinstance(obj, dict) or not isinstance(metadata := obj.get("metadata"), dict):
        return None
    references = metadata.get("ownerReferences") or []
    sound = (
        isinstance(metadata.get("annotations") or {}, dict)
        and isinstance(references, list)
        and all(isinstance(reference, dict) for reference in references)
    )
    return obj if sound else None


def _json(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        return None
