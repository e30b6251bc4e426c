"""The part of a CRD's schema that holds our status, and what a schema would lose of it."""

import copy
from collections.abc import Iterator, Mapping
from typing import Any

OPEN = "x-kubernetes-preserve-unknown-fields"

Schema = Mapping[str, Any]

_CONDITION: dict[str, Any] = {
    "type": {"type": "string"},
    "status": {"type": "string"},
    "reason": {"type": "string"},
    "message": {"type": "string"},
    "lastTransitionTime": {"type": "string", "format": "date-time"},
    "observedGeneration": {"type": "integer", "format": "int64"},
}
_STATUS: dict[str, Any] = {
    "conditions": {
        "description": "State, Ready and Stalled, and conditions that others write.",
        "type": "array",
        "x-kubernetes-list-type": "map",
        "x-kubernetes-list-map-keys": ["type"],
        "items": {"type": "object", "required": ["type"], "properties": _CONDITION, OPEN: True},
    },
    "observedGeneration": {
        "description": "The generation that was last acted on; -1 before the first.",
        "type": "integer",
        "format": "int64",
    },
    "checksums": {
        "description": "The checksums that the playbooks last reported.",
        "type": "object",
        "additionalProperties": {"type": "string"},
    },
    "statebook": {
        "description": "Statebook's own record of this object.",
        "type": "object",
        "x-kubernetes-map-type": "atomic",
        OPEN: True,
    },
}
STATUS_FIELDS = tuple(_STATUS)

_WRITTEN_VALUES = {"type": {"State", "Ready", "Stalled"}, "status": {"True", "False"}}


def completed_status(own: Schema | None) -> dict[str, Any]:
    """The author's status schema with our fields. One that names no field becomes open."""
    status = {"type": "object", **(own or {})}
    if status.get("additionalProperties") is True or not status.keys() & {
        "properties",
        "additionalProperties",
    }:
        status.pop("additionalProperties", None)
        status[OPEN] = True
    properties, ours = status.get("properties") or {}, copy.deepcopy(_STATUS)
    extra = _at(properties, "conditions", "items", "properties")
    ours["conditions"]["items"]["properties"] |= {
        name: schema for name, schema in extra.items() if name not in _CONDITION
    }
    # Without this, kstatus and Flux take an object with no status yet for a finished one.
    default = {**_at(status, "default"), "observedGeneration": -1}
    return status | {"properties": {**properties, **ours}, "default": default}


def status_problems(crd: Mapping[str, Any], version: str) -> list[str]:
    """What the API server would drop or reject of our status, a sentence for each.

    The storage version counts too, as every write is converted to it and pruned again.
    """
    versions = _at(crd, "spec").get("versions") or []
    served = [each for each in versions if each.get("name") == version and each.get("served")]
    if not served:
        names = ", ".join(each["name"] for each in versions if each.get("served")) or "none"
        return [f"Version {version} is not served; the served versions are: {names}."]
    problems = []
    if _at(served[0], "subresources").get("status") is None:
        problems.append(f"Version {version} has no status subresource, so no state can be saved.")
    for each in served + [v for v in versions if v.get("storage") and v["name"] != version]:
        status = _field(_at(each, "schema", "openAPIV3Schema"), "status")
        wanted = {"type": "object", "properties": _STATUS}
        problems += [f"In version {each['name']}, {p}." for p in _losses(status, wanted, ".status")]
    return problems


def _losses(schema: Schema | None, wanted: Schema, path: str) -> Iterator[str]:
    if schema is None:
        yield f"{path} is not in the schema, so it would be dropped"
        return
    if schema.get(OPEN) and not schema.keys() & {"type", "properties"}:
        return
    if schema.get("type") != wanted["type"]:
        found = f"type {schema['type']}" if "type" in schema else "no type"
        yield f"{path} has {found} instead of {wanted['type']}, so it would be rejected"
    elif "items" in wanted:
        if (keys := schema.get("x-kubernetes-list-map-keys", ["type"])) != ["type"]:
            yield f"{path} is keyed by {', '.join(keys)} instead of type, so it would be garbled"
        yield from _losses(_at(schema, "items"), wanted["items"], f"{path}[]")
    elif "properties" in wanted:
        for name, inner in wanted["properties"].items():
            yield from _losses(_field(schema, name), inner, f"{path}.{name}")
        for name in schema.get("required") or ():
            always_written = name in _CONDITION and path != ".status"
            if not always_written and "default" not in _at(schema, "properties", name):
                yield f"{path}.{name} is required, so a status without it would be rejected"
    elif wanted["type"] == "object":
        anything = _field(schema, "")
        if "additionalProperties" in wanted:
            yield from _losses(anything, wanted["additionalProperties"], f"{path}.*")
        elif not schema.get(OPEN):
            yield f"{path} lacks `{OPEN}: true`, so its content would be dropped"
    elif "enum" in schema:
        written = _WRITTEN_VALUES.get(path.rpartition(".")[2])
        if written is None or not written <= set(schema["enum"]):
            yield f"{path} has an enum that lacks values of ours, so they would be rejected"


def _field(parent: Schema, name: str) -> Schema | None:
    """The schema that applies to a field, or None if the field is pruned."""
    if name in _at(parent, "properties"):
        return _at(parent, "properties", name)
    if additional := _at(parent, "additionalProperties"):
        return additional
    return {OPEN: True} if parent.get(OPEN) else None


def schema_of(crd: Mapping[str, Any], version: str) -> Schema:
    found: Schema = next((v for v in crd["spec"]["versions"] if v["name"] == version), {})
    return _at(found, "schema", "openAPIV3Schema")


def has_field(crd: Mapping[str, Any], version: str, path: tuple[str, ...]) -> bool:
    """Whether an object of this version can hold anything at `path`."""
    schema: Schema | None = schema_of(crd, version)
    for name in path:
        schema = None if schema is None else _field(schema, name)
    return schema is not None or path[0] == "metadata"


def _at(value: Any, *keys: str) -> Schema:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value if isinstance(value, Mapping) else {}
