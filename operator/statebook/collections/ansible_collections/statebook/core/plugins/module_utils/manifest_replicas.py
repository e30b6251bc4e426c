"""Whose a workload's count of replicas is: an autoscaler's while there is one, and else ours."""

from collections.abc import Container, Mapping

from .cluster_api import ApiError, Cluster, Object, Resource, terminating
from .manifest_fields import Fields
from .manifest_inventory import Entry

AUTOSCALER = ("autoscaling", "HorizontalPodAutoscaler")

_AUTOSCALERS = Resource("autoscaling/v1", AUTOSCALER[1], "horizontalpodautoscalers", True)
_WRITE_FOR_AN_AUTOSCALER = {"kube-controller-manager", "k3s", "keda"}
"""Of any other writer to /scale we cannot tell whether it has gone, so it keeps the count."""


class Autoscalers:
    def __init__(
        self, cluster: Cluster, wanted: Mapping[Entry, Object], deleted: Container[Entry] = ()
    ) -> None:
        """In check mode, the cluster still lists those that were `deleted`."""
        self._cluster, self._wanted, self._deleted = cluster, wanted, deleted
        self._listed: dict[str, list[Object] | None] = {}

    def with_count(self, entry: Entry, obj: Object, live: Object, ours: Fields) -> Object:
        """`kubectl scale` is drift, and so no autoscaler's doing."""
        if not isinstance(spec := obj.get("spec"), dict):
            return obj
        writers = {
            writer.get("manager", "")
            for writer in live["metadata"].get("managedFields") or ()
            if writer.get("subresource") == "scale"
            and not writer.get("manager", "").startswith("kubectl")
        }
        is_ours = "f:replicas" in ours.get("f:spec", {})
        if "replicas" in spec:
            # Scaling to zero, as KEDA does, takes the field from us and records no writer.
            asleep = not is_ours and live.get("spec", {}).get("replicas") == 0
            unknown = writers - _WRITE_FOR_AN_AUTOSCALER
            if unknown or (writers and self._may_scale(entry)) or (asleep and self._scales(entry)):
                return obj | {"spec": {key: spec[key] for key in spec if key != "replicas"}}
        elif is_ours and self._may_scale(entry):
            # Until the autoscaler has written a count, dropping ours would reset it to 1.
            return obj | {"spec": spec | {"replicas": live["spec"].get("replicas")}}
        return obj

    def _may_scale(self, entry: Entry) -> bool:
        """Also if the autoscalers cannot be listed, since a wrong cut does more harm."""
        return self._list(entry.namespace) is None or self._scales(entry)

    def _scales(self, entry: Entry) -> bool:
        live = self._list(entry.namespace) or ()
        home = (*AUTOSCALER, entry.namespace)
        coming = [obj for other, obj in self._wanted.items() if other[:3] == home]
        return any(_target(each) == (entry.kind, entry.name) for each in (*live, *coming))

    def _list(self, namespace: str) -> list[Object] | None:
        if namespace not in self._listed:
            try:
                items = (self._cluster.get(_AUTOSCALERS.path(namespace)) or {}).get("items") or ()
                self._listed[namespace] = [
                    each
                    for each in items
                    if not terminating(each)
                    and Entry(*AUTOSCALER, namespace, each["metadata"]["name"]) not in self._deleted
                ]
            except ApiError as error:
                if error.status != 403:
                    raise
                self._listed[namespace] = None
        return self._listed[namespace]


def _target(autoscaler: Object) -> tuple[str, str] | None:
    match autoscaler:
        case {"spec": {"scaleTargetRef": {"kind": str(kind), "name": str(name)}}}:
            return kind, name
    return None
