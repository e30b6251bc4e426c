"""Writes our part of an object, and nobody else's.

Guarantees
- A write lands only on the very version of the object that it was worked out from.
- Other writers' conditions, status fields, annotations and finalizers survive.
- What is already there is not written again.

Assumptions
- A resourceVersion is never reused, so it also tells a re-created object from the old one. That
  matters because an apply on /status ignores the uid.

Caveats
- An apply removes only what nobody else co-owns, and a restore from backup makes another manager
  own everything. So a finalizer is removed by a merge patch, and status gets a second write in
  the rare case that the apply left something behind.
"""

import json
from collections.abc import Mapping
from typing import Any

from statebook.kube.client.api import JSON_PATCH, Api, ApiError
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.observation import applied_by, status_of
from statebook.lifecycle.status import Status, stored_conditions


class Patcher:
    """Each method returns the object as written. A conflict is an ApiError with status 409."""

    def __init__(self, api: Api, ref: Ref, field_owner: str) -> None:
        self._api, self._ref, self._owner = api, ref, field_owner

    async def write_status(self, obj: Mapping[str, Any], status: Status) -> Object:
        if merged_status(obj, status) == obj.get("status"):
            return dict(obj)
        if not isinstance(obj.get("status", {}), dict):
            return await self._replace_status(obj, status)
        fields = {key: value for key, value in status.fields.items() if value is not None}
        conditions = [
            condition
            for condition in merged_status(obj, status)["conditions"]
            if condition["type"] in status.conditions
            or not _held_by_another(obj, condition["type"], self._owner)
        ]
        body = {**_identity(obj), "status": {**fields, "conditions": conditions}}
        try:
            written = await self._api.apply(self._ref, body, self._owner, "status")
        except ApiError as error:
            if not error.too_large:
                raise
            # For any patch but an apply, the server makes room by dropping managedFields.
            return await self._replace_status(obj, status)
        if not _left_behind(obj, written, status):
            return written
        return await self._replace_status(written, status)

    async def _replace_status(self, obj: Mapping[str, Any], status: Status) -> Object:
        steps = [
            {"op": "add", "path": "/metadata/resourceVersion", "value": _version(obj)},
            {"op": "add", "path": "/status", "value": merged_status(obj, status)},
        ]
        return await self._api.request(
            "PATCH",
            f"{self._ref.path}/status",
            steps,
            content_type=JSON_PATCH,
            params={"fieldManager": self._owner},
        )

    async def write_metadata(
        self, obj: Mapping[str, Any], finalizer: str | None, annotations: Mapping[str, str]
    ) -> Object:
        """Give all that we hold, each time: an apply removes what it leaves out."""
        metadata = obj["metadata"]
        finalizers = [finalizer] if finalizer else []
        # A finalizer that came with a restored object is applied once too: that we are among the
        # object's field managers is what later shows that a missing record was lost.
        applied = applied_by(obj, self._owner)
        complete = (
            set(finalizers) <= set(metadata.get("finalizers") or ())
            and annotations.items() <= (metadata.get("annotations") or {}).items()
        )
        if complete and (applied or not finalizer or "deletionTimestamp" in metadata):
            return dict(obj)
        body = _identity(obj)
        ours = {"finalizers": finalizers, "annotations": dict(annotations)}
        body["metadata"] |= {key: value for key, value in ours.items() if value}
        try:
            return await self._api.apply(self._ref, body, self._owner)
        except ApiError as error:
            if complete and error.too_large:  # no room for a field manager, and nothing else lacks
                return dict(obj)
            raise

    async def remove_finalizer(self, obj: Mapping[str, Any], finalizer: str) -> Object:
        others = [name for name in obj["metadata"].get("finalizers") or () if name != finalizer]
        metadata = {"resourceVersion": _version(obj), "finalizers": others}
        return await self._api.merge(self._ref, {"metadata": metadata})


def _version(obj: Mapping[str, Any]) -> str:
    return str(obj["metadata"]["resourceVersion"])


def _identity(obj: Mapping[str, Any]) -> Object:
    """Without the uid, an apply to a deleted object would create it again."""
    metadata = {key: obj["metadata"][key] for key in ("name", "uid", "resourceVersion")}
    return {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": metadata}


def merged_status(obj: Mapping[str, Any], status: Status) -> Object:
    """The object's whole status with our part in place."""
    stored = status_of(obj)
    conditions = {**stored_conditions(stored), **status.conditions}
    merged = {**stored, **status.fields, "conditions": [c for c in conditions.values() if c]}
    return {key: value for key, value in merged.items() if value is not None}


def _held_by_another(obj: Mapping[str, Any], condition_type: str, owner: str) -> bool:
    """Whether another writer's condition survives an apply that leaves it out.

    It does where the schema makes the list a map, which shows as a key in managedFields; sending
    it there would keep its writer from removing it. Any other list is replaced whole.
    """
    key = "k:" + json.dumps({"type": condition_type}, separators=(",", ":"))
    return any(
        key in entry.get("fieldsV1", {}).get("f:status", {}).get("f:conditions", {})
        for entry in obj["metadata"].get("managedFields") or ()
        if entry.get("manager") != owner
    )


def _left_behind(before: Mapping[str, Any], written: Object, status: Status) -> bool:
    old, new = before.get("status") or {}, written.get("status") or {}
    present = stored_conditions(new)
    return any(want is None and name in present for name, want in status.conditions.items()) or any(
        new.get(key) != want != old.get(key) and key in old for key, want in status.fields.items()
    )
