"""Sets of an object's fields, as `managedFields` spells them."""

import json
from typing import Any

from .cluster_api import FIELD_MANAGER, Object

Fields = dict[str, Any]
"""A tree in the format FieldsV1: `f:NAME` is a field, and `k:{...}` or `v:...` a list's item."""
FieldPath = tuple[str, ...]

OURS = (FIELD_MANAGER, "Apply")

_IDENTITY: Fields = {
    "f:apiVersion": {},
    "f:kind": {},
    "f:metadata": {"f:name": {}, "f:namespace": {}, "f:ownerReferences": {}},
}


def manager(entry: Object) -> tuple[str, str] | None:
    """None for what was written through /status or /scale, which is never ours to move."""
    return None if entry.get("subresource") else (entry.get("manager", ""), entry["operation"])


def applied_by_us(obj: Object) -> Fields:
    entries = obj["metadata"].get("managedFields") or ()
    return next((each.get("fieldsV1", {}) for each in entries if manager(each) == OURS), {})


def is_item(key: str, item: Any) -> bool:
    """Whether a key of FieldsV1 names this item. It may include defaults, such as a protocol."""
    if key.startswith("k:") and isinstance(item, dict):
        return all(item.get(name, value) == value for name, value in json.loads(key[2:]).items())
    return key.startswith("v:") and bool(json.loads(key[2:]) == item)


def merge(into: Fields, fields: Fields) -> None:
    for key, below in fields.items():
        merge(into.setdefault(key, {}), below)


def fields_of(value: Any) -> Fields:
    """Each list counts as one field, since only the schema knows how its items are told apart."""
    if not isinstance(value, dict):
        return {}
    return {f"f:{key}": fields_of(item) for key, item in value.items()}


def only(obj: Object, fields: Fields) -> Object:
    """The part of the object that is among those fields, and what identifies it."""
    kept: Fields = {}
    merge(kept, fields)
    merge(kept, _IDENTITY)
    part: Object = _part(obj, kept)
    return part


def value_at(value: Any, path: FieldPath) -> Any:
    for step in path:
        if isinstance(value, list):
            value = next((item for item in value if is_item(step, item)), None)
        else:
            value = value.get(step[2:]) if isinstance(value, dict) else None
    return value


def remove(obj: Object, path: FieldPath) -> None:
    parent, last = value_at(obj, path[:-1]), path[-1]
    if isinstance(parent, list):
        parent[:] = [item for item in parent if not is_item(last, item)]
    elif isinstance(parent, dict):
        parent.pop(last[2:], None)


def _part(value: Any, fields: Fields) -> Any:
    if fields and isinstance(value, dict):
        return {k: _part(item, fields[f"f:{k}"]) for k, item in value.items() if f"f:{k}" in fields}
    if fields and isinstance(value, list):
        keys = [next((key for key in fields if is_item(key, item)), None) for item in value]
        return [_part(item, fields[key]) for item, key in zip(value, keys, strict=True) if key]
    return value
