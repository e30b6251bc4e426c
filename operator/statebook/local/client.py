"""A small synchronous client for a local control plane. Objects are plain dicts."""

import builtins
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

from statebook.config.files.manifests import objects_in, parse_manifests, read_manifests
from statebook.config.files.mistakes import Mistakes, Place
from statebook.config.files.trees import Document
from statebook.errors import StatebookError
from statebook.local.api import APPLY, ApiError, Object, Resource
from statebook.local.control_plane import ControlPlane

Manifests = Object | list[Object] | Path | str


class Client:
    def __init__(self, control_plane: ControlPlane) -> None:
        self.control_plane = control_plane
        self.request = control_plane.api.request
        self._api = control_plane.api

    def apply(self, manifests: Manifests, namespace: str | None = None) -> Any:
        """Server-side apply of objects, a YAML file or YAML text. A CRD is served on return.

        Returns the stored object, or a list of them if a list or several documents were given.
        """
        return self._write(manifests, namespace, create=False)

    def create(self, manifests: Manifests, namespace: str | None = None) -> Any:
        """Like `apply`, but an object that exists is an error."""
        return self._write(manifests, namespace, create=True)

    def get(self, kind: str | Object, name: str = "", namespace: str | None = None) -> Any:
        """The object, or None. Takes `Kind` or `Kind.group` and a name, or an earlier copy."""
        if not isinstance(kind, str):
            return self._api.get(self.path(kind))
        return self._api.get(self.resource(kind).path(namespace or None, name))

    def list(
        self, kind: str, namespace: str | None = None, selector: str = ""
    ) -> builtins.list[Object]:
        resource = self.resource(kind)
        answer = self.request("GET", resource.path(namespace), params={"labelSelector": selector})
        identity = {"apiVersion": resource.api_version, "kind": resource.kind}
        return [{**identity, **item} for item in answer["items"]]

    def patch(self, obj: Object, merge_patch: Object, subresource: str | None = None) -> Any:
        path = f"{self.path(obj)}/{subresource}" if subresource else self.path(obj)
        return self.request("PATCH", path, merge_patch)

    def delete(self, obj: Object) -> None:
        """Ask for deletion without waiting for it. An object that is gone already is fine."""
        try:
            self.request("DELETE", self.path(obj))
        except ApiError as error:
            if error.status != 404:
                raise

    def events(self, obj: Object) -> builtins.list[Object]:
        """The object's Events, the one written last at the end."""
        uid = obj["metadata"].get("uid") or self.request("GET", self.path(obj))["metadata"]["uid"]
        about = {"fieldSelector": f"involvedObject.uid={uid}"}
        events = self.request("GET", "/api/v1/events", params=about)["items"]
        return sorted(events, key=lambda event: int(event["metadata"]["resourceVersion"]))

    def kubectl(self, *args: str | Path, input: str = "") -> str:
        """What kubectl prints. If it fails, the error holds its complaint."""
        kubeconfig = self.control_plane.kubeconfig
        cache = f"--cache-dir={kubeconfig.parent / 'kubectl'}"
        result = subprocess.run(
            [self.control_plane.kubectl_path, cache, *args],
            env={**os.environ, "KUBECONFIG": str(kubeconfig)},
            input=input,
            capture_output=True,
            text=True,
        )
        if result.returncode:
            complaint = result.stderr.strip() or result.stdout.strip()
            raise StatebookError(f"kubectl {' '.join(map(str, args))}: {complaint}")
        return result.stdout

    def path(self, obj: Object) -> str:
        resource = self.resource(obj["kind"], obj["apiVersion"])
        return resource.path(obj["metadata"].get("namespace") or None, obj["metadata"]["name"])

    def resource(self, kind: str, api_version: str | None = None) -> Resource:
        found = self._matching(kind, api_version)
        if not found:
            self._api.forget_kinds()
            found = self._matching(kind, api_version)
        if not found:
            wanted = f"{kind} in {api_version}" if api_version else kind
            raise StatebookError(f"the cluster has no kind {wanted}: apply its CRD first")
        if len(found) > 1:
            names = sorted(f"{kind}.{each.group}" for each in found)
            raise StatebookError(f"several groups have a {kind}: say {' or '.join(names)}")
        return found[0]

    def _matching(self, kind: str, api_version: str | None) -> builtins.list[Resource]:
        """A kind of the core group hides its namesakes, such as the other Event."""
        kind, _, group = kind.partition(".")
        if api_version:
            found = [self._api.resource(api_version, kind)]
        elif own := self._api.any_version(group, kind):
            found = [own]
        else:
            found = []
            for each in () if group else self._api.groups():
                with suppress(ApiError):  # an aggregated API that is down, as none can run here
                    found.append(self._api.any_version(each, kind))
        return [resource for resource in found if resource]

    def _write(self, manifests: Manifests, namespace: str | None, create: bool) -> Any:
        objects = _objects(manifests)
        stored = [self._write_one(obj, namespace, create) for obj in objects]
        return stored[0] if len(stored) == 1 and not isinstance(manifests, list) else stored

    def _write_one(self, obj: Object, namespace: str | None, create: bool) -> Any:
        resource = self.resource(obj["kind"], obj["apiVersion"])
        metadata = dict(obj["metadata"])
        for stale in ("managedFields", "resourceVersion"):
            metadata.pop(stale, None)
        if resource.namespaced:
            metadata["namespace"] = namespace or metadata.get("namespace") or "default"
        obj = {**obj, "metadata": metadata}
        params = {"fieldManager": "statebook-client", "fieldValidation": "Strict"}
        if create or "name" not in metadata:
            collection = resource.path(metadata.get("namespace"))
            stored = self.request("POST", collection, obj, params=params)
        else:
            stored = self.request("PATCH", self.path(obj), obj, params | {"force": "true"}, APPLY)
        if resource.kind == "CustomResourceDefinition" and (
            problem := self._api.await_definition(self.path(stored), time.monotonic() + 60)
        ):
            raise StatebookError(f"the CRD {stored['metadata']['name']} is not served: {problem}")
        return stored


def _objects(manifests: Manifests) -> list[Object]:
    if isinstance(manifests, str) and "\n" not in manifests and not manifests.startswith("{"):
        manifests = Path(manifests)
    if isinstance(manifests, Path):
        documents = read_manifests(Mistakes(manifests))
    elif isinstance(manifests, str):
        documents = parse_manifests(manifests, Mistakes(Path("<text>")))
    else:
        documents = [Document(manifests, Place(Mistakes(Path()), {}))]
    return [_checked(obj) for obj, _ in objects_in(documents)]


def _checked(obj: object) -> Object:
    match obj:
        case {"apiVersion": str(), "kind": str(), "metadata": dict(metadata)} if isinstance(
            metadata.get("name") or metadata.get("generateName"), str
        ):
            if isinstance(metadata.get("namespace"), str | None):
                return cast(Object, obj)
            raise StatebookError("metadata.namespace must be text; put it in quotes")
    raise StatebookError("an object needs an apiVersion, a kind and a metadata.name, all text")
