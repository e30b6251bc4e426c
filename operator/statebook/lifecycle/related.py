"""What the lifecycle knows of an object's dependencies, beside the digest of their content."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from statebook.lifecycle.camel_case import CamelCase

Protect = Literal["always", "namespace"]
Chain = tuple[str, ...]
"""Objects by title, each of which depends on the next."""

_USED_BY = ".used-by.statebook.dev/"
_NO_NAMESPACE = "Cluster"
"""No namespace can have this name."""
_LONGEST_RESOURCE = 253 - len(_USED_BY.rstrip("/"))
"""What comes before a finalizer's slash is a DNS name. A CRD's own name may use all of that."""


@dataclass(frozen=True)
class Use(CamelCase):
    """An entry in a user's record: it relies on this protected dependency, or is about to."""

    api_version: str
    resource: str
    name: str
    protect: Protect
    namespace: str | None = None
    admitted: str | None = None
    """The `identity` of the object of that name which has taken this user."""

    @property
    def target(self) -> tuple[str, str, str | None, str]:
        """The same under every version of its API."""
        return self.api_version.rpartition("/")[0], self.resource, self.namespace, self.name


@dataclass(frozen=True)
class Related:
    """One dependency, as it was just read."""

    shown: str
    """For messages, such as `the Redis "main" in team-a`."""
    identity: str | None = None
    """A hash of its uid, which must not itself be stored: see `tracker.digest`. None if absent."""
    deleting: bool = False
    unmet: str | None = None
    """The `waitFor` condition, unless it holds."""
    use: Use | None = None
    """What the record is to say of it, if it has `protect`."""
    protected: bool = False
    """It carries the finalizer for this user, and that is not being removed."""
    refusal: str | None = None
    """Why the API server does not let us add that finalizer."""
    chains: tuple[Chain, ...] = ()
    """Itself and all that it awaits in turn, if it is a kind with states and can hold us up."""


def used_by(resource: str, namespace: str | None) -> str:
    """The finalizer for the users of one kind, as `plural.group`, in one namespace.

    It names all that has to be listed before it may go, so operators that watch different kinds or
    namespaces can share a dependency without knowing of each other.
    """
    if len(resource) > _LONGEST_RESOURCE:
        mark = hashlib.sha256(resource.encode()).hexdigest()[:16]
        resource = resource[: _LONGEST_RESOURCE - len(mark)] + mark
    return f"{resource}{_USED_BY}{namespace or _NO_NAMESPACE}"


def user_groups(obj: Mapping[str, Any]) -> dict[str, tuple[str, str | None]]:
    """Each such finalizer of `obj`, with its users' resource, perhaps shortened, and namespace."""
    names = ((name, name.partition(_USED_BY)) for name in obj["metadata"].get("finalizers") or ())
    return {
        name: (resource, None if namespace == _NO_NAMESPACE else namespace)
        for name, (resource, found, namespace) in names
        if found
    }


def title_of(obj: Mapping[str, Any]) -> str:
    """Such as `Redis.cache.example.com team-a/main`. An operator's own kind may have a namesake."""
    metadata, group = obj["metadata"], obj.get("apiVersion", "").rpartition("/")[0]
    name = "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))
    return f"{obj.get('kind', '')}.{group} {name}"
