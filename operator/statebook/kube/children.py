"""An object's children as one run leaves them."""

from collections.abc import Container, Iterable, Mapping
from dataclasses import replace
from typing import Any

from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.observation import status_of
from statebook.lifecycle.record import Child
from statebook.lifecycle.terminating import Terminating
from statebook.lifecycle.tracker import digest

MOST_CHILDREN = 2000
"""More would bring the owner near the size that the API server can store."""

_MOST_TERMINATING = 50
"""The run that follows their end finds the rest."""

_NOT_CONTENT = ("apiVersion", "kind", "metadata", "status")


def content_digest(obj: Mapping[str, Any]) -> str:
    """Covers the labels, and all outside metadata and status."""
    content = {key: value for key, value in obj.items() if key not in _NOT_CONTENT}
    return digest([obj["metadata"].get("labels") or {}, content], key=obj["metadata"]["uid"])


def status_digest(obj: Mapping[str, Any]) -> str:
    """Without our own record, which changes with each run of a child that has states."""
    return digest({key: value for key, value in status_of(obj).items() if key != "statebook"})


def is_among(child: Child, kinds: Container[str]) -> bool:
    """`kinds` are spelled `Kind` or `Kind.group`."""
    return child.kind in kinds or f"{child.kind}.{ref_of(child).resource.group}" in kinds


def ref_of(child: Child | Terminating) -> Ref:
    return Ref(Resource(child.api_version, child.resource), child.namespace, child.name)


def terminating_of(ref: Ref, obj: Mapping[str, Any], needed: bool) -> Terminating:
    kind = obj.get("kind", "PartialObjectMetadata")
    return Terminating(
        api_version=ref.resource.api_version,
        kind=ref.resource.plural if kind == "PartialObjectMetadata" else kind,
        resource=ref.resource.plural,
        namespace=ref.namespace,
        name=ref.name,
        uid=obj["metadata"]["uid"],
        needed=needed,
    )


def _key(ref: Ref) -> tuple[str, str, str, str]:
    """The same under every version of its API."""
    return ref.resource.group, ref.resource.plural, ref.namespace or "", ref.name


class ChildSet:
    def __init__(self, children: Iterable[Child] = (), with_status: Container[str] = ()) -> None:
        self._with_status = with_status
        self._children = {_key(ref_of(child)): child for child in children}
        self._terminating: dict[tuple[str, str, str, str], Terminating] = {}
        self.overflowed = False
        self.deleted_by_others: dict[Ref, str] = {}
        """Former children that the next run is expected to make again, each as it is shown."""

    @property
    def children(self) -> tuple[Child, ...]:
        return tuple(child for _, child in sorted(self._children.items()))

    @property
    def terminating(self) -> tuple[Terminating, ...]:
        """What the run met on its way out, the needed ones first."""
        found = sorted(self._terminating.values(), key=lambda each: not each.needed)
        return tuple(found[:_MOST_TERMINATING])

    def __contains__(self, ref: Ref) -> bool:
        return _key(ref) in self._children

    def add(self, ref: Ref, obj: Mapping[str, Any]) -> None:
        if ref not in self and len(self._children) >= MOST_CHILDREN:
            self.overflowed = True
            return
        known = self._children.get(_key(ref))
        child = Child(
            api_version=ref.resource.api_version,
            kind=obj["kind"],
            resource=ref.resource.plural,
            namespace=ref.namespace,
            name=ref.name,
            digest=content_digest(obj),
        )
        if is_among(child, self._with_status):
            # The first one stays: the playbook may have read the status before this write.
            child = replace(child, status=(known and known.status) or status_digest(obj))
        self._children[_key(ref)] = child

    def remove(self, ref: Ref) -> None:
        self._children.pop(_key(ref), None)

    def await_end(self, ref: Ref, obj: Mapping[str, Any], needed: bool) -> None:
        if needed or _key(ref) not in self._terminating:
            self._terminating[_key(ref)] = terminating_of(ref, obj, needed)

    def stop_awaiting(self, ref: Ref, even_if_needed: bool = True) -> None:
        known = self._terminating.get(_key(ref))
        if known and (even_if_needed or not known.needed):
            del self._terminating[_key(ref)]
