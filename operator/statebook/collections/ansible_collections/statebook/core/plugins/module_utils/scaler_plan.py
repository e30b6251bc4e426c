"""One scaling, as it is frozen in a StackableScaler's status and shown to its hooks."""

from dataclasses import dataclass
from typing import Any, Self

from .scaler_workload import Workload

Fields = dict[str, Any]


def target_of(spec: Fields) -> Fields:
    """All that the spec says but the count. It may be edited mid-flight, so a plan copies it."""
    name = f"{spec['clusterRef']['name']}-{spec['role']}-{spec['roleGroup']}"
    workload = spec.get("targetRef") or {"kind": "StatefulSet", "name": name}
    return {
        "kind": workload["kind"],
        "name": workload["name"],
        **{key: spec[key] for key in ("clusterRef", "role", "roleGroup")},
    }


@dataclass(frozen=True)
class Plan:
    target: Fields
    previous: int
    desired: int

    @classmethod
    def of(cls, target: Fields, workload: Workload, desired: int) -> Self:
        identity = {"uid": workload.uid, "firstOrdinal": workload.first_ordinal}
        return cls(target | identity, workload.size, desired)

    @classmethod
    def stored(cls, status: Fields) -> Self | None:
        try:
            return cls(status["target"], status["previousReplicas"], status["desiredReplicas"])
        except KeyError:
            return None

    def __str__(self) -> str:
        return f"{self.target['name']} from {self.previous} to {self.desired}"

    @property
    def resizes(self) -> bool:
        return self.previous != self.desired

    def status(self, prepared: int | None = None) -> Fields:
        """`prepared` is the workload's generation that the pre-scale hook is about to see."""
        return {
            "target": self.target | {"preparedGeneration": prepared},
            "previousReplicas": self.previous,
            "desiredReplicas": self.desired,
        }

    def is_prepared_for(self, workload: Workload) -> bool:
        return bool(self.target.get("preparedGeneration") == workload.generation)

    def is_wanted_by(self, spec: Fields) -> bool:
        return spec["replicas"] == self.desired and target_of(spec).items() <= self.target.items()

    def upset_by(self, workload: Workload, sizes: tuple[int, ...]) -> str | None:
        """Why the ordinals that the hooks were given no longer describe this workload."""
        subject = f"the {workload.kind} {workload.name}"
        if workload.uid != self.target["uid"]:
            return f"{subject} was replaced"
        if workload.first_ordinal != self.target["firstOrdinal"]:
            return f"{subject} now numbers its pods from {workload.first_ordinal}"
        if workload.size not in sizes:
            return f"something else resized {subject} to {workload.size}"
        return None

    def hook_input(self) -> Fields:
        target, kept = self.target, min(self.previous, self.desired)
        return {
            "direction": "up" if self.desired > self.previous else "down",
            "previous_replicas": self.previous,
            "desired_replicas": self.desired,
            "kept_ordinals": self._ordinals(0, kept),
            "added_ordinals": self._ordinals(kept, self.desired),
            "removed_ordinals": self._ordinals(kept, self.previous),
            "workload": {"kind": target["kind"], "name": target["name"]},
            "cluster_ref": target["clusterRef"],
            "role": target["role"],
            "role_group": target["roleGroup"],
        }

    def _ordinals(self, start: int, stop: int) -> list[int]:
        if self.target["kind"] != "StatefulSet":
            return []
        return [self.target["firstOrdinal"] + offset for offset in range(start, stop)]
