"""Reads and resizes a StatefulSet or a Deployment, with no discovery and no typed models."""

from dataclasses import dataclass, replace
from typing import Any

from .cluster_api import ApiError, Cluster, Resource
from .cluster_rehearsal import Rehearsal
from .sync_failure import Failure

_PLURALS = {"StatefulSet": "statefulsets", "Deployment": "deployments"}


class Problem(Failure):
    """The stage cannot go on."""


class Missing(Problem):
    """The workload does not exist, or is on its way out."""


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

    def __init__(self, cluster: Cluster, namespace: str) -> None:
        self._cluster, self._namespace = cluster, namespace
        self.diff: list[dict[str, str]] = []

    def read(self, kind: str, name: str) -> Workload:
        obj = self._request("GET", kind, name)
        metadata, spec, status = obj["metadata"], obj["spec"], obj.get("status", {})
        if "deletionTimestamp" in metadata:
            raise Missing(f"the {kind} {name} is being deleted")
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
        name = f"{workload.kind} {self._namespace}/{workload.name}"
        sizes = {"before": f"replicas: {workload.size}\n", "after": f"replicas: {size}\n"}
        self.diff = [{"before_header": name, "after_header": name, **sizes}]

    def _request(
        self, method: str, kind: str, name: str, subresource: str = "", body: object = None
    ) -> Any:
        path = Resource("apps/v1", kind, _PLURALS[kind], True).path(self._namespace, name)
        try:
            return self._cluster.request(method, path + subresource, body)
        except ApiError as error:
            if error.status == 404:
                where = f"the namespace {self._namespace}"
                raise Missing(f"the {kind} {name} does not exist in {where}") from None
            passing = error.status in (409, 429) or error.status >= 500
            raise (Unavailable if passing else Problem)(f"{error} (HTTP {error.status})") from None
        except Failure as error:
            raise Unavailable(f"no answer about the {kind} {name}: {error}") from None


class PretendedWorkloads(Workloads):
    """For check mode: a resize is a dry run, after which the workload is ready at its new size."""

    def __init__(self, cluster: Cluster, namespace: str, size: int | None = None) -> None:
        """`size` is the one that an earlier task pretended to give it."""
        super().__init__(Rehearsal(cluster), namespace)
        self._size = size

    def read(self, kind: str, name: str) -> Workload:
        workload, size = super().read(kind, name), self._size
        if size is None:
            return workload
        return replace(workload, size=size, pods=size, ready_pods=size, observed=True)

    def resize(self, workload: Workload, size: int) -> None:
        super().resize(workload, size)
        self._size = size
