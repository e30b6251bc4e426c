"""Applies a manifest's objects in order. One that fails does not stop the others."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from .cluster_api import ApiError, Cluster, Object, annotations, terminating
from .manifest_ceded import ignored_paths, with_ceded
from .manifest_inventory import MANAGED_BY, Entry, Holder, Stage
from .manifest_jobs import Jobs
from .manifest_neighbours import Neighbours
from .manifest_ownership import Ownership
from .manifest_replacement import (
    REPLACE,
    asks_for_replacement,
    can_be_replaced,
    is_immutable,
    make_way,
    reason,
)
from .manifest_replicas import Autoscalers
from .manifest_tidying import tidied, without_refused_nulls
from .sync_failure import Failure, Refusal

_TRIES = 5
_PATIENCE = 30.0
_IN_EVERY_NAMESPACE = {("", "ServiceAccount", "default"), ("", "ConfigMap", "kube-root-ca.crt")}


class Conflict(Failure):
    """The object is someone else's."""


@dataclass
class Applied:
    changed: bool = False
    written: dict[Entry, Object] = field(default_factory=dict)
    conflicts: dict[Entry, str] = field(default_factory=dict)
    failures: dict[Entry, str] = field(default_factory=dict)
    untouched: set[Entry] = field(default_factory=set)
    """Failures that are known to have created nothing."""
    immutable: dict[Entry, Object] = field(default_factory=dict)
    """Failures that left an object as it was, and that no retry will mend."""


@dataclass
class Applier:
    cluster: Cluster
    holder: Holder
    neighbours: Neighbours
    autoscalers: Autoscalers
    jobs: Jobs
    applied: Applied = field(default_factory=Applied)

    def run(self, wanted: Mapping[Entry, Object]) -> Applied:
        """A Namespace needs no wait: it is active from its creation until its deletion."""
        for stage in Stage:
            entries = [entry for entry in wanted if entry.stage is stage]
            for entry in entries:
                self._attempt(entry, wanted[entry])
            if stage is Stage.DEFINITIONS:
                deadline = time.monotonic() + _PATIENCE
                for entry in filter(self.applied.written.__contains__, entries):
                    path = self._path(entry, wanted[entry])
                    if problem := self.cluster.await_definition(path, deadline):
                        self.applied.failures[entry] = f"{entry} is not served: {problem}"
        return self.applied

    def _attempt(self, entry: Entry, obj: Object) -> None:
        try:
            ignored_paths(obj)  # so that a mistake shows before the object exists, too
            path = self._path(entry, obj)
            for tries_left in reversed(range(_TRIES)):
                try:
                    return self._apply(entry, path, obj)
                except ApiError as error:
                    mended = without_refused_nulls(obj, error)
                    if not (tries_left and (mended or error.status == 409)):
                        raise
                    obj = mended or obj
        except Conflict as conflict:
            self.applied.conflicts[entry] = f"Conflict: {entry} {conflict}"
        except Refusal as error:
            self.applied.failures[entry] = f"{entry}: {error}"
            self.applied.untouched.add(entry)
        except ApiError as error:
            self.applied.failures[entry] = f"{entry}: {reason(error)}"
            # A field of the wrong type is a 500, though the server has stored nothing.
            if error.status < 500 or "typed patch object" in str(error):
                self.applied.untouched.add(entry)
        return None

    def _path(self, entry: Entry, obj: Object) -> str:
        if resource := self.cluster.resource(obj["apiVersion"], entry.kind):
            return resource.path(entry.namespace, entry.name)
        raise ApiError(404, f"the cluster has no kind {entry.kind} in {obj['apiVersion']}")

    def _apply(self, entry: Entry, path: str, obj: Object) -> None:
        live = self.cluster.get(path)
        if live and not self.holder.manages(live):
            live = self._take(entry, path, live)
        if (not live or terminating(live)) and self.jobs.has_run(entry, obj):
            return
        if live and terminating(live):
            raise ApiError(410, "it is being deleted, and is created again once it has gone")
        tidy = tidied(entry, obj, live)
        written = self._update(entry, path, tidy, live) if live else self._create(entry, path, tidy)
        version = written["metadata"]["resourceVersion"]
        self.applied.changed |= not live or version != live["metadata"]["resourceVersion"]
        self.applied.written[entry] = written
        self.jobs.note(entry, obj, written)

    def _take(self, entry: Entry, path: str, live: Object) -> Object:
        other = annotations(live).get(MANAGED_BY)
        in_ours = Entry("", "Namespace", "", entry.namespace) in self.applied.written
        if not other and in_ours and (entry.group, entry.kind, entry.name) in _IN_EVERY_NAMESPACE:
            return live
        if former := self.neighbours.former_holder(entry, live):
            return former.hand_over(self.cluster, path, live, self.holder)
        self.holder.release(self.cluster, path, live)
        whose = f"is managed by the VidraResource {other}" if other else "was made by someone else"
        raise Conflict(
            f"{whose}, and is left alone. To hand it over, annotate it {MANAGED_BY}={self.holder}"
        )

    def _create(self, entry: Entry, path: str, obj: Object) -> Object:
        new = self.holder.marked(self.jobs.until_seen(entry, obj, None))
        return self.cluster.apply(path, new, None)

    def _update(self, entry: Entry, path: str, obj: Object, live: Object) -> Object:
        ownership = Ownership(live, obj["apiVersion"])
        sent = self.autoscalers.with_count(entry, obj, live, ownership.ours)
        sent = with_ceded(self.jobs.until_seen(entry, sent, live), live, ownership.ours)
        sent = self.holder.marked(sent)
        if managers := ownership.ready_for(sent):
            live = self.cluster.edit_metadata(path, live, {"managedFields": managers})
        try:
            return self.cluster.apply(path, sent, live)
        except ApiError as error:
            if not is_immutable(error):
                raise
            possible = can_be_replaced(entry, obj, live)
            if not (possible and asks_for_replacement(obj, live)):
                self.applied.immutable[entry] = live
                way_out = f'. To have it deleted and made again, annotate it {REPLACE}: "true"'
                raise ApiError(422, reason(error) + (way_out if possible else "")) from None
        make_way(self.cluster, path, obj, live)
        self.applied.changed = True
        if self.cluster.get(path):
            raise ApiError(410, "it is being replaced, and is created again once it has gone")
        return self._create(entry, path, obj)
