"""A project, and the object of which a comparison creates copies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from benchmarks.sites import wait_ready
from statebook.local.api import Object
from statebook.testing.cluster import Cluster


@dataclass(frozen=True)
class Workload:
    watches: Path
    sample: str
    """The object, as YAML. `$NAME` stands for a copy's name, which is also its namespace's."""
    prerequisites: Sequence[Path | list[Object]]
    """CRDs and whatever else must be there before the operator starts."""
    env: Mapping[str, str] = field(default_factory=dict)
    ignored: Sequence[str] = ()
    """Keys whose values may differ between the sides' objects."""

    def copy(self, name: str) -> Object:
        obj = yaml.safe_load(self.sample.replace("$NAME", name))
        return {**obj, "metadata": {**obj.get("metadata", {}), "name": name, "namespace": name}}

    def make_ready(self, cluster: Cluster, names: Sequence[str]) -> None:
        first = self.copy(names[0])
        resource = cluster.resource(first["kind"], first["apiVersion"])
        created = [cluster.request("POST", resource.path(n), self.copy(n)) for n in names]
        wait_ready(cluster, resource.path(None), created)

    def task_counts(self, cluster: Cluster, name: str) -> str:
        """Those of the copy's last run. Only Operator SDK's conditions have them."""
        status = cluster.get(self.copy(name)).get("status", {})
        for condition in status.get("conditions", []):
            if result := condition.get("ansibleResult"):
                return f"{result['ok']} ok, {result['skipped']} skipped"
        return ""
