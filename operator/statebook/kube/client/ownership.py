"""How a child names its owner: by an owner reference, or by annotations where none is allowed."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref

RETAIN = "statebook.dev/retain"
OWNER = "statebook.dev/owner"
OWNER_UID = "statebook.dev/owner-uid"

_TRIES = 8


def retained(obj: Mapping[str, Any]) -> bool:
    return str(_annotations(obj).get(RETAIN)).lower() == "true"


def _annotations(obj: Mapping[str, Any]) -> Mapping[str, str]:
    return obj["metadata"].get("annotations") or {}


def _references(obj: Mapping[str, Any]) -> list[Object]:
    return obj["metadata"].get("ownerReferences") or []


@dataclass(frozen=True)
class Owner:
    ref: Ref
    kind: str
    uid: str
    annotations: Mapping[str, str]
    """For a child that cannot refer to a namespaced owner: one outside that namespace."""

    @classmethod
    def of(cls, ref: Ref, obj: Mapping[str, Any]) -> "Owner":
        kind, uid = obj["kind"], obj["metadata"]["uid"]
        name = f"{kind}.{ref.resource.group}/{ref}"
        return cls(ref, kind, uid, {OWNER: name, OWNER_UID: uid})

    def owns(self, obj: Mapping[str, Any]) -> bool:
        return self._annotates(obj) or any(r.get("uid") == self.uid for r in _references(obj))

    def added_to(self, obj: Mapping[str, Any], namespace: str | None) -> Object:
        """The metadata to lay over that of `obj`, which lives in `namespace`."""
        if self.owns(obj):
            return {}
        if self.ref.namespace not in (None, namespace):
            return {"annotations": {**_annotations(obj), **self.annotations}}
        reference = {
            "apiVersion": self.ref.resource.api_version,
            "kind": self.kind,
            "name": self.ref.name,
            "uid": self.uid,
        }
        return {"ownerReferences": [*_references(obj), reference]}

    def removed_from(self, obj: Mapping[str, Any]) -> Object:
        """The metadata of a merge patch that takes this owner off `obj`."""
        if not self.owns(obj):
            return {}
        others = [reference for reference in _references(obj) if reference["uid"] != self.uid]
        annotations = dict.fromkeys(self.annotations) if self._annotates(obj) else {}
        return {"ownerReferences": others or None, "annotations": annotations}

    def _annotates(self, obj: Mapping[str, Any]) -> bool:
        return self.annotations.items() <= _annotations(obj).items()


async def set_owned(api: Api, owner: Owner, ref: Ref, obj: Object, owned: bool) -> None:
    """Add the owner to a live object or remove it, unless another object has taken its name."""
    uid = obj["metadata"]["uid"]
    for tries_left in reversed(range(_TRIES)):
        change = owner.added_to(obj, ref.namespace) if owned else owner.removed_from(obj)
        if not change:
            return
        change["resourceVersion"] = obj["metadata"]["resourceVersion"]
        try:
            await api.merge(ref, {"metadata": change})
        except ApiError as error:
            if error.status not in (404, 409) or not tries_left:
                raise
        else:
            return
        live = await api.get(ref)
        if live is None or live["metadata"]["uid"] != uid:
            return
        obj = live
