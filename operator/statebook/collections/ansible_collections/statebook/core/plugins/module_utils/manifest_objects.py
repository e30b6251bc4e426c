"""Turns a manifest into objects that are fit to apply, or refuses all of it."""

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass

from .cluster_api import Object, annotations
from .manifest_documents import Document, is_list, open_lists, read_documents
from .sync_failure import Refusal

MOST_OBJECTS = 1000
"""The inventory has to fit in the same stored object as the manifest."""

OWNER_ANNOTATIONS = ("statebook.dev/owner", "statebook.dev/owner-uid")
"""What Statebook puts on a child that cannot have an owner reference."""
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"

_API_VERSION = re.compile(r"([a-z0-9]([a-z0-9.-]*[a-z0-9])?/)?[a-z0-9][a-z0-9-]*")
_NAME = re.compile(r"(?!\.\.?$)[^/%\x00-\x1f]{1,253}")
_EXPORTED = {
    *("uid", "resourceVersion", "generation", "selfLink", "managedFields", "ownerReferences"),
    *("creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds"),
}
"""What `kubectl get -o yaml` prints about another life of the object."""
_EXPORTED_ANNOTATIONS = {*OWNER_ANNOTATIONS, LAST_APPLIED}
_IDLE_HOOKS = {
    *("pre-delete", "post-delete", "pre-rollback", "post-rollback"),
    *("test", "test-success", "test-failure"),
}


@dataclass(frozen=True)
class Written:
    place: str
    object: Object


def read_objects(manifest: str) -> list[Written]:
    try:
        documents = read_documents(manifest, last_key_wins=True)
        found = [written for document in documents for written in _objects(document)]
    except Refusal as error:
        raise Refusal(f"the manifest does not parse: {error}") from None
    if len(found) > MOST_OBJECTS:
        raise Refusal(f"the manifest has {len(found)} objects and the limit is {MOST_OBJECTS}")
    return found


def is_empty(manifest: str) -> bool:
    """One that does not parse is not, since it prunes nothing."""
    try:
        return all(is_idle_hook(written.object) for written in read_objects(manifest))
    except Refusal:
        return False


def hook_events(obj: Object) -> set[str]:
    """When Helm would create the object, if it is a hook of a rendered chart."""
    return set(re.findall(r"[^\s,]+", str(annotations(obj).get("helm.sh/hook") or "").lower()))


def is_idle_hook(obj: Object) -> bool:
    """Whether it is only for occasions that applying is not: deletion, rollback and tests."""
    return bool(events := hook_events(obj)) and events <= _IDLE_HOOKS


def _objects(document: Document) -> Iterator[Written]:
    for value, steps in open_lists(document.value):
        items = (f"item {step + 1}" for step in steps if isinstance(step, int))
        place = ", ".join([str(document), *items])
        if not isinstance(value, dict):
            raise Refusal(f"{place}: it must be a mapping with apiVersion, kind and metadata")
        if is_list(value):
            raise Refusal(f"{place}: a {value['kind']} needs a list under items")
        yield Written(place, _cleaned(value, place))


def _cleaned(obj: Object, place: str) -> Object:
    metadata = _mapping(obj, "metadata", place)
    namespace = metadata.get("namespace")  # a bare n is false, which must not pass for none
    for field, value, form in (
        ("apiVersion", obj.get("apiVersion"), _API_VERSION),
        ("kind", obj.get("kind"), _NAME),
        ("metadata.name", metadata.get("name"), _NAME),
        ("metadata.namespace", "default" if namespace in (None, "") else namespace, _NAME),
    ):
        if not isinstance(value, str) or not form.fullmatch(value):
            fault = "is not valid" if isinstance(value, str) else "must be text; put it in quotes"
            raise Refusal(f"{place}: {field} {'is missing' if value is None else fault}")
    notes = _mapping(metadata, "annotations", place)
    metadata = {k: v for k, v in metadata.items() if k not in _EXPORTED and v is not None}
    metadata["annotations"] = {k: v for k, v in notes.items() if k not in _EXPORTED_ANNOTATIONS}
    cleaned = {key: value for key, value in obj.items() if key != "status"} | {"metadata": metadata}
    if (obj["apiVersion"], obj["kind"]) == ("v1", "Secret"):
        data = _texts(obj, "data", place)
        if "stringData" in obj:
            cleaned["data"] = data | _encoded(obj, place)
            del cleaned["stringData"]
    return cleaned


def _encoded(secret: Object, place: str) -> dict[str, str]:
    """Applied as stringData, a key would stay in the Secret after it left the manifest."""
    return {
        key: base64.b64encode((value or "").encode(errors="replace")).decode()
        for key, value in _texts(secret, "stringData", place).items()
    }


def _texts(secret: Object, field: str, place: str) -> Object:
    """The API server's own refusal would quote the value."""
    values = _mapping(secret, field, place)
    for key, value in values.items():
        if not isinstance(value, str | None):
            raise Refusal(f"{place}: {field}.{key} must be text; put it in quotes")
    return values


def _mapping(parent: Object, key: str, place: str) -> Object:
    if not isinstance(value := parent.get(key) or {}, dict):
        raise Refusal(f"{place}: {key} must be a mapping")
    return value
