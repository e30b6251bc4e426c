"""The children of one object, held in memory, and whether someone else has changed one.

Nothing is stored on the object. Its first run after a restart finds them again, as it reads them.
"""

from collections.abc import Collection, Mapping
from typing import Any

from statebook.config.watch import SdkWatch
from statebook.control.drift import read_children, still_terminating
from statebook.control.references import References
from statebook.kube.children import MOST_CHILDREN, ChildSet, content_digest, ref_of
from statebook.kube.client.api import Api
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.tracker import digest

PRIMARY = "operator-sdk/primary-resource"
PRIMARY_TYPE = "operator-sdk/primary-resource-type"

_ROLLOUT = "deployment.kubernetes.io/revision"
"""Kubernetes sets it after each of our own changes to a Deployment."""


def owner_of(ref: Ref, obj: Object) -> Owner:
    kind = f"{obj['kind']}.{ref.resource.group}".rstrip(".")
    annotations = {PRIMARY: f"{ref.namespace or ''}/{ref.name}", PRIMARY_TYPE: kind}
    return Owner(ref, obj["kind"], obj["metadata"]["uid"], annotations)


class Children(ChildSet):
    """Only what names it as owner: two objects that write a third would wake each other."""

    def __init__(self, watch: SdkWatch, owner: Owner, namespaces: Collection[str]) -> None:
        super().__init__()
        self._watch, self._namespaces, self.owner = watch, namespaces, owner
        self._digests: dict[Ref, str] = {}
        self.drifted: dict[str, bool] = {}
        """Since the last run, by name: whether it is gone."""

    def __contains__(self, ref: Ref) -> bool:
        return ref in self._digests

    def add(self, ref: Ref, obj: Mapping[str, Any]) -> None:
        if not (self.owner.owns(obj) and self._is_watched(ref, obj["kind"])):
            self.remove(ref)
        elif ref in self or len(self._digests) < MOST_CHILDREN:
            self._digests[ref] = _digest(obj)

    def remove(self, ref: Ref) -> None:
        self._digests.pop(ref, None)

    async def changed(self, api: Api, references: References) -> bool:
        """Tells of each change once, whether or not the playbook then undoes it."""
        references.follow(self.owner.ref, (), [*self._digests, *map(ref_of, self.terminating)])
        read = read_children(api, dict(self._digests), references, lambda _, obj: _digest(obj))
        drifted = [child async for child in read if child.drifted]
        for child in drifted:  # only now, as an error above has the step repeated
            kind = child.obj["kind"] if child.obj else child.ref.resource.plural
            self.drifted[f"{kind} {child.ref}"] = child.obj is None
            if child.obj is None:
                self.remove(child.ref)
                self.deleted_by_others[child.ref] = f"{child.ref.resource.plural} {child.ref}"
                continue
            self.add(child.ref, child.obj)
            if child.ref in self and self.owner.sees_going(child.obj):
                self.await_end(child.ref, child.obj, needed=True)
        return bool(drifted)

    async def wait_ended(self, api: Api) -> bool:
        """Whether a terminating object that the last run met has gone. Tells of each once."""
        gone = set(self.terminating)
        gone -= set(await still_terminating(api, self.owner, gone))
        for each in gone:
            self.stop_awaiting(ref_of(each))
        return bool(gone)

    def begin_run(self) -> None:
        """The run shows what it still relies on. A terminating child counts in any case."""
        self.drifted = {}
        self._terminating = {k: v for k, v in self._terminating.items() if ref_of(v) in self}

    def _is_watched(self, ref: Ref, kind: str) -> bool:
        watch = self._watch
        if not watch.watch_children or (ref.resource.api_version, kind) in watch.blacklist:
            return False
        if ref.namespace is None:
            return watch.watch_cluster_scoped or self.owner.ref.namespace is None
        return not self._namespaces or ref.namespace in self._namespaces


def _digest(obj: Mapping[str, Any]) -> str:
    annotations = {**(obj["metadata"].get("annotations") or {}), _ROLLOUT: ""}
    return digest([content_digest(obj), annotations, "deletionTimestamp" in obj["metadata"]])
