"""How a child names its owner: by an owner reference, or by annotations where none is allowed."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statebook.kube.client.api import Api
from statebook.kube.client.metadata_patch import patch_metadata
from statebook.kube.resources import Object, Ref, Resource

RETAIN = "statebook.dev/retain"
HELM_POLICY = "helm.sh/resource-policy"
OWNER = "statebook.dev/owner"
OWNER_UID = "statebook.dev/owner-uid"


def retained(obj: Mapping[str, Any]) -> bool:
    """Whether it is to outlive its owner. Helm, too, ignores case and spaces."""
    retain, policy = (str(_annotations(obj).get(key, "")).lower() for key in (RETAIN, HELM_POLICY))
    return retain == "true" or (policy.strip() == "keep" and retain != "false")


def helm_release_of(obj: Mapping[str, Any]) -> str | None:
    return _annotations(obj).get("meta.helm.sh/release-name")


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

    def predecessor_in(self, obj: Mapping[str, Any]) -> "Owner | None":
        """A deleted object of this owner's kind and name to which `obj` still refers."""
        if self.ref.namespace not in (None, obj["metadata"].get("namespace")):
            return None
        us = (self.ref.resource.group, self.kind, self.ref.name)
        for each in _references(obj):
            group = each["apiVersion"].rpartition("/")[0]
            if (group, each["kind"], each["name"]) == us and each["uid"] != self.uid:
                return replace(self, uid=each["uid"])
        return None

    def had_namesake(self, obj: Mapping[str, Any]) -> bool:
        """Whether `obj` names an owner of this name that is not known to be this one."""
        found = _annotations(obj)
        named = all(found.get(k) == v for k, v in self.annotations.items() if k != OWNER_UID)
        return bool(self.predecessor_in(obj)) or (named and found.get(OWNER_UID) != self.uid)

    def sees_going(self, obj: Mapping[str, Any]) -> bool:
        """Whether `obj` is terminating, or will be once the garbage collector gets to it."""
        return "deletionTimestamp" in obj["metadata"] or self.predecessor_in(obj) is not None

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
    ref = ref._replace(resource=Resource(obj["apiVersion"], ref.resource.plural))  # as it was read

    def change(live: Object) -> Object:
        return owner.added_to(live, ref.namespace) if owned else owner.removed_from(live)

    await patch_metadata(api, ref, obj, change)
