"""Reads and resizes a StatefulSet or a Deployment, with no discovery and no typed models."""

import json
from dataclasses import dataclass
from typing import Any

from kubernetes.client import ApiClient
from kubernetes.client.exceptions import ApiException
from urllib3.exceptions import HTTPError

_PATH = "/apis/apps/v1/namespaces/{namespace}/{plural}/{name}"
_PLURALS = {"StatefulSet": "statefulsets", "Deployment": "deployments"}
_TIMEOUT = 20


class Problem(Exception):
    """The stage cannot go on."""


class Unavailable(Problem):
    """The API server gave no verdict, so the same request may well succeed later."""


@dataclass(frozen=True)
class Workload:
    kind: str
    name: str
    uid: str
    version: str
    generation: int
    size: int
    """Its `spec.replicas`."""
    first_ordinal: int
    selector: str
    pods: int
    ready_pods: int
    observed: bool
    """Whether its controller has seen this generation, so that the counts of pods are news."""

    @property
    def ready(self) -> bool:
        return self.observed and self.pods == self.ready_pods == self.size


class Workloads:
    """Those of one namespace."""

    def __init__(self, client: ApiClient, namespace: str) -> None:
        self._client, self._namespace = client, namespace

    def read(self, kind: str, name: str) -> Workload:
        obj = self._request("GET", kind, name)
        metadata, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
        if "deletionTimestamp" in metadata:
            raise Problem(f"the {kind} {name} is being deleted")
        return Workload(
            kind=kind,
            name=name,
            uid=metadata["uid"],
            version=metadata["resourceVersion"],
            generation=metadata["generation"],
            size=spec["replicas"],
            first_ordinal=spec.get("ordinals", {}).get("start", 0),
            selector=self._request("GET", kind, name, "/scale")["status"].get("selector", ""),
            pods=status.get("replicas", 0),
            ready_pods=status.get("readyReplicas", 0),
            observed=status.get("observedGeneration", 0) >= metadata["generation"],
        )

    def resize(self, workload: Workload, size: int) -> None:
        """Only the version that was read is written. `/scale` makes it nobody's child."""
        patch = {"metadata": {"resourceVersion": workload.version}, "spec": {"replicas": size}}
        self._request("PATCH", workload.kind, workload.name, "/scale", patch)

    def _request(
        self, method: str, kind: str, name: str, subresource: str = "", body: object = None
    ) -> Any:
        request = self._client.param_serialize(
            method,
            _PATH + subresource,
            path_params={"namespace": self._namespace, "plural": _PLURALS[kind], "name": name},
            header_params={"Content-Type": "application/merge-patch+json"} if body else {},
            body=body,
            auth_settings=["BearerToken"],
        )
        try:
            response = self._client.call_api(*request, _request_timeout=_TIMEOUT)
            text = response.read()
        except (HTTPError, ApiException) as error:
            raise Unavailable(f"no answer about the {kind} {name}: {error}") from None
        if response.status == 200:
            return json.loads(text)
        if response.status == 404:
            raise Problem(f"the {kind} {name} does not exist in the namespace {self._namespace}")
        passing = response.status in (409, 429) or response.status >= 500
        raise (Unavailable if passing else Problem)(f"{_message(text)} (HTTP {response.status})")


def _message(text: bytes) -> str:
    try:
        return str(json.loads(text)["message"])
    except (ValueError, LookupError, TypeError):
        return text.decode(errors="replace").strip()
