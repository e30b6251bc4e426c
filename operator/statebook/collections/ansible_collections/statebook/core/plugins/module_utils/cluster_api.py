"""The synchronous Kubernetes client, for the modules, the test kit and `statebook dev`.

It lives in the collection because Ansible ships only module_utils with a module, whose Python need
not have `statebook`. It does without the `kubernetes` package, which is slow to import, follows
redirects and puts no bound on the answers of a tenant's cluster.
"""

import json
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from .sync_failure import Failure
from .sync_http import Answer, Server

Object = dict[str, Any]

APPLY = {"Content-Type": "application/apply-patch+yaml"}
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
    kind: str
    plural: str
    namespaced: bool

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.rpartition("/")[2]

    def path(self, namespace: str | None = None, name: str | None = None) -> str:
        """With a name but no namespace it is in `default`; with neither, in all of them."""
        parts = [_root(self.api_version)]
        if self.namespaced and (namespace or name):
            parts += ["namespaces", "default" if namespace is None else quote(namespace, safe="")]
        return "/".join([*parts, self.plural, *([quote(name, safe="")] if name else [])])


class Cluster:
    """A refusal raises `ApiError`, and no answer at all a plain `Failure`."""

    def __init__(self, server: Server, headers: Mapping[str, str]) -> None:
        self.server, self.headers = server, {**headers, "Accept": "application/json, */*"}
        self._discovered: dict[str, Object] = {}

    def acting_as(self, namespace: str, service_account: str) -> "Cluster":
        user = f"system:serviceaccount:{namespace}:{service_account}"
        return Cluster(self.server, {**self.headers, "Impersonate-User": user})

    def request(
        self,
        method: str,
        path: str,
        body: object = None,
        params: Mapping[str, object] | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Any:
        """The answer as JSON, or else as text. A PATCH is a merge patch unless headers differ."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        sent = {**self.headers, "Content-Type": content_type, **(headers or {})}
        for tries_left in reversed(range(_TRIES)):
            answer = self.server.request(method, path, sent, body, params)
            if answer.status != 429 or not tries_left:
                break
            time.sleep(min(answer.retry_after, 5))
        return self._decoded(answer)

    def watch(self, path: str, params: Mapping[str, object]) -> Iterator[tuple[str, Object]]:
        """Each event's type and object, until the server ends the stream."""
        query = {**params, "watch": "true"}
        with self.server.stream("GET", path, self.headers, query=query) as response:
            if response.status != 200:
                self._decoded(Answer(response.status, response.headers, response.data))
            for event in map(json.loads, response):
                if event["type"] == "ERROR":
                    raise ApiError(event["object"]["code"], event["object"]["message"])
                yield event["type"], event["object"]

    def get(self, path: str, **query: str) -> Object | None:
        try:
            return self._object("GET", path, params=query)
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
        return self._object("PATCH", path, body, query, APPLY)

    def edit_metadata(self, path: str, live: Object, change: Object) -> Object:
        body = {"metadata": {**change, "resourceVersion": live["metadata"]["resourceVersion"]}}
        return self._object("PATCH", path, body)

    def delete(self, path: str, live: Object) -> None:
        """A 409 unless the object is still `live`."""
        same = {key: live["metadata"][key] for key in ("uid", "resourceVersion")}
        try:
            # Without a policy, a Job would leave its pods behind.
            self._object("DELETE", path, {"preconditions": same, "propagationPolicy": "Background"})
        except ApiError as error:
            if error.status != 404:
                raise

    def resource(self, api_version: str, kind: str) -> Resource | None:
        for found in self._discover(_root(api_version)).get("resources") or ():
            if found["kind"] == kind and "/" not in found["name"]:
                return Resource(api_version, kind, found["name"], found["namespaced"])
        return None

    def any_version(self, group: str, kind: str) -> Resource | None:
        """None only if the cluster says that it has no such kind. An outage is an error."""
        if not group:
            return self.resource("v1", kind)
        versions = self._discover(f"/apis/{group}").get("versions") or ()
        found = (self.resource(version["groupVersion"], kind) for version in versions)
        return next(filter(None, found), None)

    def groups(self) -> list[str]:
        return [group["name"] for group in self._discover("/apis").get("groups") or ()]

    def await_definition(self, path: str, deadline: float) -> str | None:
        """Wait until discovery lists a CRD's kind, or say why it does not.

        That is a moment after the CRD is established.
        """
        while definition := self.get(path):
            spec = definition["spec"]
            for condition in definition.get("status", {}).get("conditions") or ():
                if (condition["type"], condition["status"]) == ("NamesAccepted", "False"):
                    return str(condition["message"])
            self.forget_kinds()
            served = (f"{spec['group']}/{v['name']}" for v in spec["versions"] if v["served"])
            if all(self.resource(version, spec["names"]["kind"]) for version in served):
                return None
            if time.monotonic() > deadline:
                return "it was not established in time"
            time.sleep(0.05)
        return "it was deleted"

    def forget_kinds(self) -> None:
        self._discovered.clear()

    def _discover(self, path: str) -> Object:
        if (found := self._discovered.get(path)) is None:
            found = self._discovered[path] = self.get(path) or {}
        return found

    def _object(self, *request: Any, **options: Any) -> Object:
        """A login page in front of a cluster may answer 200, too."""
        if isinstance(found := self.request(*request, **options), dict) and found:
            return found
        raise ApiError(200, f"{self.server.url} answered 200 without a Kubernetes object")

    def _decoded(self, answer: Answer) -> Any:
        if answer.status >= 300:
            unexplained = f"{self.server.url} answered {answer.status} without a Kubernetes object"
            raise ApiError(answer.status, str(answer.object.get("message") or unexplained))
        return answer.object or answer.body.decode(errors="replace")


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
