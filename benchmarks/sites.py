"""The benchmark's kind on a control plane of its own."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.local.api import Object
from statebook.local.control_plane import ControlPlane
from statebook.testing.cluster import Cluster

PROJECT = Path(__file__).with_name("project")
NAMESPACE = "default"
SITES = f"/apis/bench.statebook.dev/v1/namespaces/{NAMESPACE}/sites"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
AT_ONCE = 2
PATIENCE = 1800


@contextmanager
def fresh_cluster() -> Iterator[Cluster]:
    with ControlPlane() as control_plane:
        cluster = Cluster(control_plane)
        cluster.apply(completed_crds(load_project(PROJECT / "watches.yaml")))
        yield cluster


def site(name: str, **spec: str) -> Object:
    identity = {"apiVersion": "bench.statebook.dev/v1", "kind": "Site"}
    return {**identity, "metadata": {"name": name}, "spec": {"size": 1, **spec}}


def sites_in(namespace: str) -> str:
    return f"/apis/bench.statebook.dev/v1/namespaces/{namespace}/sites"


def make_ready(
    cluster: Cluster, names: Sequence[str], namespace: str = NAMESPACE, **spec: str
) -> None:
    """Create the objects and wait for them all."""
    path = sites_in(namespace)
    created = [cluster.request("POST", path, site(name, **spec)) for name in names]
    wait_ready(cluster, path, created)


def wait_ready(cluster: Cluster, path: str, created: Sequence[Object]) -> None:
    """One watch of the collection at `path`, since polling would take CPU from the operator."""
    waiting = {obj["metadata"]["uid"] for obj in created}
    since = created[0]["metadata"]["resourceVersion"]
    give_up = time.monotonic() + PATIENCE
    while time.monotonic() < give_up:
        params = {"resourceVersion": since, "timeoutSeconds": 30}
        for _, obj in cluster.control_plane.api.watch(path, params):
            since = obj["metadata"]["resourceVersion"]
            if _is_ready(obj):
                waiting.discard(obj["metadata"]["uid"])
            if not waiting:
                return
    raise TimeoutError(f"{len(waiting)} objects never became ready")


def _is_ready(obj: Object) -> bool:
    conditions = obj.get("status", {}).get("conditions", [])
    by_type = {condition["type"]: condition for condition in conditions}
    for failure in (by_type.get("Failure", {}), by_type.get("Ready", {})):
        if failure.get("reason") in ("Failed", "Error"):
            raise RuntimeError(f"a run failed: {failure['message']}")
    return any(by_type.get(name, {}).get("status") == "True" for name in ("Ready", "Successful"))
