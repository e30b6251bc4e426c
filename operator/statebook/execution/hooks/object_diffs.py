"""Makes diffs that a person can read of the results of kubernetes.core's modules.

Their own diffs name no object, and are mostly `managedFields`. They have none for a creation, a
deletion or a task with several objects. Ours hold nothing that the API server makes up anew for
each dry run, so two previews of one change show the same.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

Object = dict[str, Any]

_BOOKKEEPING = (
    "creationTimestamp",
    "generation",
    "managedFields",
    "resourceVersion",
    "selfLink",
    "uid",
)
_LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
_ALLOCATED = ("clusterIP", "clusterIPs", "healthCheckNodePort", "nodePort")
_ASSIGNED = "(assigned by the server)"
_TOKEN_VOLUME = re.compile(r"(?<=kube-api-access-)\w{5}\b")


def diffs_of_objects(outcome: Mapping[str, Any]) -> list[tuple[str, Object]] | None:
    """The kind and diff of each object that changed. None for a result of any other module."""
    result = outcome.get("result")
    several = result.get("results") if isinstance(result, Mapping) else None
    outcomes = [
        each for each in (several if isinstance(several, list) else [outcome]) if _is_ours(each)
    ]
    if not outcomes:
        return None
    plain = json.loads(json.dumps([_needed(each) for each in outcomes], default=str))
    return [found for each in plain if each.get("changed") for found in _diffs(each)]


def _is_ours(outcome: object) -> bool:
    if not isinstance(outcome, Mapping):
        return False
    result = outcome.get("result")
    if outcome.get("method") == "delete":
        return isinstance(result, Mapping | list)
    named = isinstance(result, Mapping) and isinstance(result.get("metadata"), Mapping)
    told = "method" in outcome or isinstance(outcome.get("diff"), Mapping)
    return named and told and "kind" in outcome["result"]


def _needed(outcome: Mapping[str, Any]) -> Object:
    return {key: outcome[key] for key in ("changed", "method", "result", "diff") if key in outcome}


def _diffs(outcome: Object) -> Iterator[tuple[str, Object]]:
    obj, method = outcome["result"], outcome.get("method")
    if method == "delete":
        for each in obj if isinstance(obj, list) else obj.get("items") or [obj]:
            yield "", {"prepared": f"-{_title(each)} is deleted\n"}
        return
    diff = outcome.get("diff") or {}
    before, after = diff.get("before") or {}, diff.get("after") or {}
    title, generated = _title(obj), obj["metadata"].get("generateName")
    # An apply that creates is compared with nothing, so even the kind differs.
    if method == "create" or "kind" in after:
        if generated and obj["metadata"].get("name", generated).startswith(generated[:58]):
            title = _title(obj, f"{generated}*")
        before, after = {}, _as_created(obj)
        title += "" if obj["metadata"].get("uid") else " (not validated by the API server)"
    else:
        before, after = _tidied(before), _tidied(after)
    if obj["kind"] == "Service":
        after = _without_allocated(after, _allocated_in([before, _as_asked_for(obj) or {}]))
    if before == after:
        yield "", {"prepared": f"{title}: only what the API server keeps for itself changes\n"}
        return
    files = _take_files(before, after) if obj["kind"] == "ConfigMap" else []
    parts = [(title, before, after)] if before != after else []
    for header, old, new in parts + [(f"{title}: {name}", *texts) for name, *texts in files]:
        headers = {"before_header": header, "after_header": header}
        yield obj["kind"], {"before": old or "", "after": new, **headers}


def _take_files(before: Object, after: Object) -> list[Any]:
    """Takes a ConfigMap's values of several lines out of both sides. As JSON each is one line."""
    old, new = before.get("data") or {}, after.get("data") or {}
    names = sorted({name for name, text in (*old.items(), *new.items()) if "\n" in str(text)})
    files = [
        (name if name in new else f"{name} (removed)", old.pop(name, ""), new.pop(name, ""))
        for name in names
    ]
    for side in (before, after):
        if files and not side.get("data"):
            side.pop("data", None)
    return files


def _title(obj: Object, name: str = "") -> str:
    """A deletion may be answered with a Status, which has the plural in place of the kind."""
    is_status = obj.get("kind") == "Status"
    names = obj.get("details" if is_status else "metadata") or {}
    kind = (names if is_status else obj).get("kind", "object")
    path = "/".join(filter(None, (names.get("namespace"), name or names.get("name"))))
    return f"{kind} {path}"


def _tidied(obj: Object) -> Object:
    """A status differs only if a controller wrote it between the module's read and its write."""
    metadata = {k: v for k, v in (obj.get("metadata") or {}).items() if k not in _BOOKKEEPING}
    annotations = metadata.pop("annotations", None) or {}
    if annotations := {key: text for key, text in annotations.items() if key != _LAST_APPLIED}:
        metadata["annotations"] = annotations
    rest = {key: value for key, value in obj.items() if key not in ("metadata", "status")}
    return {**rest, "metadata": metadata} if metadata else rest


def _as_created(obj: Object) -> Object:
    """The name and kind are in the diff's header, and the owner is the run's own object."""
    shown, metadata = _tidied(_as_asked_for(obj) or obj), obj["metadata"]
    left_out = ("name", "namespace", "ownerReferences")
    shown["metadata"] = {k: v for k, v in shown.get("metadata", {}).items() if k not in left_out}
    shown = {**shown, "apiVersion": obj.get("apiVersion"), "kind": obj["kind"]}
    # `hidden_fields` can take managedFields away, and then these are all that we can recognize.
    text = _TOKEN_VOLUME.sub("*", json.dumps({k: v for k, v in shown.items() if v != {}}))
    for made_up in (metadata.get("uid"), metadata.get("generateName") and metadata.get("name")):
        text = text.replace(json.dumps(made_up), json.dumps(_ASSIGNED)) if made_up else text
    return dict(json.loads(text))


def _as_asked_for(obj: Object) -> Object | None:
    """The fields that have a manager. What admission and allocation add comes later, with none."""
    trees = [entry.get("fieldsV1") or {} for entry in obj["metadata"].get("managedFields") or ()]
    return _managed(obj, trees) if trees else None


def _managed(value: Any, trees: list[Object]) -> Any:
    if not all(trees):  # a leaf, or a structure that is managed as a whole
        return value
    if isinstance(value, dict):
        fields = {key: [t[f"f:{key}"] for t in trees if f"f:{key}" in t] for key in value}
        return {key: _managed(value[key], found) for key, found in fields.items() if found}
    if isinstance(value, list):
        items = [[t[key] for t in trees for key in t if _selects(key, item)] for item in value]
        return [_managed(item, found) for item, found in zip(value, items, strict=True) if found]
    return value


def _selects(key: str, item: Any) -> bool:
    """`k:` has the keys of an item in a list, and `v:` the value of one in a set."""
    if key.startswith("k:") and isinstance(item, dict):
        return all(item.get(name, value) == value for name, value in json.loads(key[2:]).items())
    return key.startswith("v:") and bool(json.loads(key[2:]) == item)


def _allocated_in(value: Any) -> list[tuple[str, Any]]:
    if isinstance(value, list):
        return [found for item in value for found in _allocated_in(item)]
    if not isinstance(value, dict):
        return []
    own = [(key, value[key]) for key in _ALLOCATED if key in value]
    return own + _allocated_in(list(value.values()))


def _without_allocated(value: Any, known: list[tuple[str, Any]]) -> Any:
    if isinstance(value, list):
        return [_without_allocated(item, known) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _ASSIGNED
        if key in _ALLOCATED and (key, item) not in known
        else _without_allocated(item, known)
        for key, item in value.items()
    }
