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


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    query: Mapping[str, str]
    headers: CIMultiDict[str]
    body: bytes

    @property
    def is_apply(self) -> bool:
        return self.method == "PATCH" and self.headers.get("Content-Type", "").startswith(APPLY)

    @property
    def target(self) -> Target | None:
        """None unless it is about an object that could be a child."""
        match = _PATH.fullmatch(self.path)
        if match is None or "watch" in self.query or self._is_dry_run():
            return None
        resource = Resource(match["core"] or match["grouped"], match["plural"])
        if resource.group in _PASSING_GROUPS or resource in _PASSING:
            return None
        namespace, name = (match[key] and unquote(match[key]) for key in ("namespace", "name"))
        return Target(resource, namespace, name, match["subresource"])

    def _is_dry_run(self) -> bool:
        options = _json(self.body) if self.method == "DELETE" else None
        return "dryRun" in self.query or bool(isinstance(options, dict) and options.get("dryRun"))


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
