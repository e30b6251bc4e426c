"""Moves fields between an object's managers, so that an apply removes what kubectl's would.

Server-side apply removes a field only if its manager was the last to own it. `kubectl apply` also
removes one that it shares, one that it applied before a hand-over, and the default that a new
choice rules out. Each is made ours alone in `managedFields`, and the apply then removes it.
"""

import copy
import json
from collections.abc import Iterator
from typing import Any

from .cluster_api import FIELD_MANAGER, Object
from .manifest_fields import OURS, FieldPath, Fields, is_item, manager, merge

_KUBECTL_APPLY = {("kubectl-client-side-apply", "Update"), ("kubectl", "Apply")}
_SHARED = {"f:metadata", "f:labels", "f:annotations", "f:finalizers", "f:ownerReferences"}
"""Many write to these, so only our own part of them ever leaves."""


class Ownership:
    def __init__(self, live: Object, api_version: str) -> None:
        self._live, self._api_version = live, api_version
        self._before: list[Object] = live["metadata"].get("managedFields") or []
        self._entries = copy.deepcopy(self._before)
        self._own = next((each for each in self._entries if manager(each) == OURS), None)
        self._is_first_apply = self._own is None
        self.ours: Fields = self._own.get("fieldsV1", {}) if self._own else {}
        if self._is_first_apply:
            for entry in [each for each in self._entries if manager(each) in _KUBECTL_APPLY]:
                self._entries.remove(entry)
                self._api_version = entry["apiVersion"]
                merge(self.ours, entry.get("fieldsV1", {}))

    def ready_for(self, obj: Object) -> list[Object] | None:
        """The managedFields to store before `obj` is applied, or None if the present ones do."""
        leaving = [] if self._is_first_apply else list(_leaving(self.ours, obj, ()))
        for path in ruled_out(obj, self._live):
            leaving.append((path, True))
            node = self.ours
            for step in path:
                node = node.setdefault(step, {})
        for entry in self._entries:
            if entry is not self._own and manager(entry):
                for path, whole in leaving:
                    _remove(entry.get("fieldsV1", {}), path, whole)
        if self.ours and not self._own:
            own = {"manager": FIELD_MANAGER, "operation": "Apply", "apiVersion": self._api_version}
            self._entries.append(own | {"fieldsType": "FieldsV1", "fieldsV1": self.ours})
        return None if self._entries == self._before else self._entries

    def removed_by(self, obj: Object) -> Iterator[FieldPath]:
        """The fields that an apply of `obj` removes, once the managedFields are ready for it."""
        others = [each.get("fieldsV1", {}) for each in self._entries if each is not self._own]
        for path, _ in _leaving(self.ours, obj, ()):
            if not any(_has(fields, path) for fields in others):
                yield path


def ruled_out(obj: Object, live: Object) -> list[FieldPath]:
    """What is left of another choice in a strategy or a volume, which would make it invalid."""
    return list(_ruled_out(obj, live)) if obj["apiVersion"] in ("apps/v1", "batch/v1") else []


def _has(fields: Fields, path: FieldPath) -> bool:
    return not path or (path[0] in fields and _has(fields[path[0]], path[1:]))


def _leaving(ours: Fields, wanted: Any, path: FieldPath) -> Iterator[tuple[FieldPath, bool]]:
    """What we applied and no longer want, and whether all that is below it goes along."""
    for key, below in ours.items():
        if key == ".":
            continue
        if isinstance(wanted, list):
            found = next((item for item in wanted if is_item(key, item)), None)
        else:
            found = wanted.get(key[2:]) if isinstance(wanted, dict) else None
        if found is not None or key in _SHARED:
            yield from _leaving(below, found, (*path, key))
        else:
            yield (*path, key), bool(below)


def _remove(fields: Fields, path: FieldPath, whole: bool) -> None:
    key, rest = path[0], path[1:]
    if not rest:
        if whole or not fields.get(key):
            fields.pop(key, None)
    elif below := fields.get(key):
        _remove(below, rest, whole)
        if not below:  # an empty node would stand for the field itself
            del fields[key]


def _ruled_out(wanted: Any, live: Any, path: FieldPath = ()) -> Iterator[FieldPath]:
    if not (isinstance(wanted, dict) and isinstance(live, dict)):
        return
    for key, value in wanted.items():
        here, present = (*path, f"f:{key}"), live.get(key)
        if key in ("strategy", "updateStrategy") and isinstance(value, dict):
            if value.get("type") in ("Recreate", "OnDelete") and isinstance(present, dict):
                yield from ((*here, f"f:{k}") for k in present.keys() - value & {"rollingUpdate"})
        elif key == "volumes" and "containers" in wanted:
            yield from _other_sources(value, present, here)
        else:
            yield from _ruled_out(value, present, here)


def _other_sources(wanted: Any, live: Any, path: FieldPath) -> Iterator[FieldPath]:
    for volume in wanted if isinstance(wanted, list) and isinstance(live, list) else ():
        match volume:
            case {"name": str(name), **source} if source:
                key = "k:" + json.dumps({"name": name}, separators=(",", ":"))
                for present in (each for each in live if is_item(key, each)):
                    yield from ((*path, key, f"f:{other}") for other in present.keys() - volume)
