"""The few Kubernetes requests that the sync modules need, over one connection."""

import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .sync_failure import Failure
from .sync_http import Server

Object = dict[str, Any]

FIELD_MANAGER = "statebook-sync"
RETAIN = "statebook.dev/retain"

_NO_OBJECTS_VERSION = "1"
_TRIES = 4


class ApiError(Failure):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(frozen=True)
class Resource:
    api_version: str
    plural: str
    namespaced: bool

    def path(self, namespace: str, name: str = "") -> str:
        scope = f"/namespaces/{quote(namespace, safe='')}" if self.namespaced else ""
        collection = f"{_root(self.api_version)}{scope}/{self.plural}"
        return f"{collection}/{quote(name, safe='')}" if name else collection


class Cluster:
    def __init__(self, server: Server, headers: Mapping[str, str]) -> None:
        self.server, self._headers = server, {**headers, "Accept": "application/json"}
        self._discovered: dict[str, Object] = {}

    def acting_as(self, namespace: str, service_account: str) -> "Cluster":
        user = f"system:serviceaccount:{namespace}:{service_account}"
        return Cluster(self.server, {**self._headers, "Impersonate-User": user})

    def get(self, path: str, **query: str) -> Object | None:
        try:
            return self._request("GET", path, query=query)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def apply(self, path: str, obj: Object, live: Object | None) -> Object:
        """A 409 unless the object is still `live`, so a check made on that holds for the write.

        The server ignores the resourceVersion of an apply that creates.
        """
        version = live["metadata"]["resourceVersion"] if live else _NO_OBJECTS_VERSION
        body = {**obj, "metadata": {**obj["metadata"], "resourceVersion": version}}
        query = {"fieldManager": FIELD_MANAGER, "force": "true", "fieldValidation": "Strict"}
        return self._request("PATCH", path, body, query, "application/apply-patch+yaml")

    def edit_metadata(self, path: str, live: Object, change: Object) -> None:
        body = {"metadata": {**change, "resourceVersion": live["metadata"]["resourceVersion"]}}
        self._request("PATCH", path, body, content_type="application/merge-patch+json")

    def delete(self, path: str, live: Object) -> None:
        """A 409 unless the object is still `live`."""
        same = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        try:
            # Without a policy, a Job would leave its pods behind.
            self._request(
                "DELETE", path, {"preconditions": same, "propagationPolicy": "Background"}
            )
        except ApiError as error:
            if error.status != 404:
                raise

    def resource(self, api_version: str, kind: str) -> Resource | None:
        for found in self._discover(_root(api_version)).get("resources") or ():
            if found["kind"] == kind and "/" not in found["name"]:
                return Resource(api_version, found["name"], found["namespaced"])
        return None

    def any_version(self, group: str, kind: str) -> Resource | None:
        """None only if the cluster says that it has no such kind. An outage is an error."""
        if not group:
            return self.resource("v1", kind)
        versions = self._discover(f"/apis/{group}").get("versions") or ()
        found = (self.resource(version["groupVersion"], kind) for version in versions)
        return next(filter(None, found), None)

    def forget_kinds(self) -> None:
        self._discovered.clear()

    def _discover(self, path: str) -> Object:
        if path not in self._discovered:
            self._discovered[path] = self.get(path) or {}
        return self._discovered[path]

    def _request(
        self,
        method: str,
        path: str,
        body: Object | None = None,
        query: Mapping[str, str] | None = None,
        content_type: str = "application/json",
    ) -> Object:
        headers = {**self._headers, "Content-Type": content_type}
        for tries_left in reversed(range(_TRIES)):
            answer = self.server.request(method, path, headers, body, query)
            if answer.status != 429 or not tries_left:
                break
            time.sleep(min(answer.retry_after, 5))
        found = answer.object
        if answer.status < 300 and found:
            return found
        unexplained = f"{self.server.url} answered {answer.status} without a Kubernetes object"
        raise ApiError(answer.status, str(found.get("message") or unexplained))


def annotations(obj: Mapping[str, Any]) -> Mapping[str, str]:
    return obj["metadata"].get("annotations") or {}


def retained(obj: Mapping[str, Any]) -> bool:
    return str(annotations(obj).get(RETAIN)).lower() == "true"


def terminating(obj: Mapping[str, Any]) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def refers_to(obj: Mapping[str, Any], uid: str) -> bool:
    return any(owner["uid"] == uid for owner in obj["metadata"].get("ownerReferences") or ())


def _root(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
