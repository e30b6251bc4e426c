"""The client for check mode: it stores nothing, and answers as if its writes had been stored.

Guarantees
- Every write is a dry run, also to a cluster that is not behind the run's proxy.
- What it deleted is gone at once, and a kind that it defined is served at once.
- An object that the server refuses only for want of an earlier write is taken as it was sent. The
  diff names each such object.
"""

import copy
import re
from collections.abc import Mapping
from typing import Any

from .cluster_api import FIELD_MANAGER, ApiError, Cluster, Object, Resource, annotations
from .cluster_recording import Recording
from .manifest_diffs import Diff, label
from .manifest_fields import OURS, applied_by_us, fields_of, merge, remove, value_at
from .manifest_ownership import Ownership, ruled_out

_MISSING = re.compile(r'"([^"]+)" not found|with name (\S+) was found')
"""As in the refusals for a Namespace, ServiceAccount, Role, RuntimeClass or PriorityClass."""
_SCHEMA_REFUSALS = (400, 404, 422, 500)


class Rehearsal(Recording):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster)
        self._gone: set[str] = set()
        self._with_other_managers: set[str] = set()
        self._new_names: set[str] = set()
        self._definitions: dict[str, Object] = {}
        """By path, the spec of each CRD that is new or has changed."""
        self._unchecked: dict[str, str] = {}

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        if method != "GET":
            params = {**(params or {}), "dryRun": "All"}
        if method == "DELETE" and isinstance(body, dict):  # with a body, the query is ignored
            body = body | {"dryRun": ["All"]}
        return super().request(method, path, body, params, headers)

    def get(self, path: str, **query: str) -> Object | None:
        return None if path in self._gone else super().get(path, **query)

    def edit_metadata(self, path: str, live: Object, change: Object) -> Object:
        if "managedFields" in change:
            self._with_other_managers.add(path)
        return super().edit_metadata(path, live, change)

    def delete(self, path: str, live: Object) -> None:
        super().delete(path, live)
        self._gone.add(path)

    def resource(self, api_version: str, kind: str) -> Resource | None:
        """The objects of a version that is yet to be served are found under one that is."""
        served = super().resource
        if not (spec := self._definition(api_version, kind)):
            return served(api_version, kind)
        others = (f"{spec['group']}/{version['name']}" for version in spec["versions"])
        found = filter(None, (served(each, kind) for each in (api_version, *others)))
        namespaced = spec["scope"] == "Namespaced"
        return next(found, Resource(api_version, kind, spec["names"]["plural"], namespaced))

    def await_definition(self, path: str, deadline: float) -> str | None:
        return None if path in self._definitions else super().await_definition(path, deadline)

    def with_changes(self, result: dict[str, Any], diff: bool) -> dict[str, Any]:
        """A dry run leaves the resourceVersion as it was, so only the content tells of a change."""
        diffs = self._diffs()
        return result | {"changed": bool(diffs)} | ({"diff": diffs} if diff and diffs else {})

    def _diffs(self) -> list[Diff]:
        diffs = super()._diffs()
        if diffs and self._unchecked:
            why = "The API server could not check these, since they need an earlier change:"
            diffs.append({"prepared": "\n  ".join([why, *self._unchecked.values()]) + "\n"})
        return diffs

    def _apply(self, path: str, obj: Object, live: Object | None) -> Object:
        if path in self._gone:  # it is being replaced, and its successor has had a dry run
            self._gone.remove(path)
            return _as_sent(obj, None)
        try:
            if live and path in self._with_other_managers:
                written = self._apply_with_other_managers(path, obj, live)
            else:
                written = super()._apply(path, obj, live)
        except ApiError as error:
            if not self._lacks_earlier_write(obj, error):
                raise
            written, self._unchecked[path] = _as_sent(obj, live), label(obj)
        if not live:
            self._new_names.add(obj["metadata"]["name"])
        is_definition = path.startswith("/apis/apiextensions.k8s.io/")
        if is_definition and written["spec"] != (live or {}).get("spec"):
            self._definitions[path] = written["spec"]
        return written

    def _apply_with_other_managers(self, path: str, obj: Object, live: Object) -> Object:
        """The server lacks the managedFields of `live`, so it keeps what they would have it remove.

        1. Apply, but with the old choice wherever the new one would clash with what is left of it.
        2. Put the new choices into the result, and take out what would have been removed.
        3. Have the server check that, and fill in its defaults.
        """
        choices = {place[:-1] for place in ruled_out(obj, live)}
        trial = copy.deepcopy(obj)
        for place in choices:
            _overwrite(value_at(trial, place), value_at(live, place))
        merged = super()._apply(path, trial, live)
        for place in choices:
            _overwrite(value_at(merged, place), choice := value_at(obj, place))
            ours = applied_by_us(merged)
            for step in place:
                ours = ours.setdefault(step, {})
            merge(ours, fields_of(choice))
        for place in Ownership(live, obj["apiVersion"]).removed_by(obj):
            remove(merged, place)
        patch = [{"op": "remove", "path": f"/{key}"} for key in live.keys() - merged]
        patch += [{"op": "add", "path": f"/{key}", "value": merged[key]} for key in merged]
        as_patch = {"Content-Type": "application/json-patch+json"}
        written = self._object("PATCH", path, patch, {"fieldManager": FIELD_MANAGER}, as_patch)
        written["metadata"]["managedFields"] = merged["metadata"]["managedFields"]
        return written

    def _lacks_earlier_write(self, obj: Object, error: ApiError) -> bool:
        if self._definition(obj["apiVersion"], obj["kind"]) and error.status in _SCHEMA_REFUSALS:
            return True
        missing = {"".join(names) for names in _MISSING.findall(str(error))}
        return error.status in (403, 404) and bool(missing & self._new_names)

    def _definition(self, api_version: str, kind: str) -> Object | None:
        for spec in self._definitions.values():
            served = (f"{spec['group']}/{v['name']}" for v in spec["versions"] if v["served"])
            if spec["names"]["kind"] == kind and api_version in served:
                return spec
        return None


def recorded(cluster: Cluster, check_mode: bool) -> Recording:
    return Rehearsal(cluster) if check_mode else Recording(cluster)


def _as_sent(obj: Object, live: Object | None) -> Object:
    """What an apply would return if the server added nothing."""
    stored = live["metadata"] if live else {"resourceVersion": ""}
    ours = {"manager": OURS[0], "operation": OURS[1], "fieldsV1": fields_of(obj)}
    notes = {**(annotations(live) if live else {}), **annotations(obj)}
    metadata = stored | obj["metadata"] | {"annotations": notes, "managedFields": [ours]}
    return obj | {"metadata": metadata}


def _overwrite(mapping: Object, content: Object) -> None:
    mapping.clear()
    mapping.update(copy.deepcopy(content))
