"""A sync and its children: one VidraResource for each artifact.

A child's annotations say which artifact it holds, and what its manifest was when the sync wrote
it. So each poll can tell an intact child from an edited one without a download.
"""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from .cluster_api import (
    FIELD_MANAGER,
    Cluster,
    Object,
    Resource,
    annotations,
    refers_to,
    retained,
    terminating,
)
from .sync_failure import Failure

SYNC_UID = "sync.statebook.dev/sync-uid"
ARTIFACT = "sync.statebook.dev/artifact"
CHECKSUM = "sync.statebook.dev/checksum"
DIGEST = "sync.statebook.dev/manifest-sha256"
FILES = "sync.statebook.dev/files"

_PASSED_ON = ("wait", "timeout")
_LONGEST_FILES = 64 * 1024
"""An object's annotations may take 256 KiB together."""

_CHILDREN = Resource(
    "sync.statebook.dev/v1alpha1", "VidraResource", "vidraresources", namespaced=True
)


@dataclass(frozen=True)
class Child:
    name: str
    live: Object | None

    @property
    def checksum(self) -> str | None:
        """None unless it holds what the sync last wrote."""
        if not self.live or terminating(self.live):
            return None
        notes = annotations(self.live)
        intact = notes.get(DIGEST) == _sha256(self.live["spec"]["manifest"])
        return notes.get(CHECKSUM) if intact else None

    @property
    def files(self) -> dict[str, int]:
        """The line on which each of the source's files begins in its manifest."""
        with suppress(KeyError, ValueError, TypeError, AttributeError):
            if self.live:
                stored = json.loads(annotations(self.live)[FILES])
                return {name: int(line) for name, line in stored.items()}
        return {}


class Family:
    def __init__(self, cluster: Cluster, sync: Object) -> None:
        self._cluster, self._sync, metadata = cluster, sync, sync["metadata"]
        self._namespace, self._name = metadata["namespace"], metadata["name"]
        self._uid = metadata["uid"]
        # All of it is stated, so that a field which someone adds to a child is set back.
        defaults = {"namespace": self._namespace, "serviceAccountName": "default"}
        self._destination = defaults | (sync["spec"].get("destination") or {})
        # Without `wait`, a `timeout` may be the source's own, as for its requests.
        stated = _PASSED_ON if isinstance(sync["spec"].get("wait"), bool) else ()
        self._passed_on = {key: sync["spec"][key] for key in stated if key in sync["spec"]}
        self.changed = False

    def children(self) -> dict[str, Child]:
        """By artifact. A copy that someone made under another name is none of them."""
        path = _CHILDREN.path(self._namespace)
        listing = self._cluster.get(path, labelSelector=f"{SYNC_UID}={self._uid}")
        if listing is None:
            raise Failure("the cluster has no kind VidraResource; install its CRD")
        found = ((annotations(live).get(ARTIFACT, ""), live) for live in listing["items"])
        return {
            artifact: Child(live["metadata"]["name"], live)
            for artifact, live in found
            if live["metadata"]["name"] == self._child_name(artifact)
        }

    def find(self, artifact: str) -> Child:
        """Also one that lost its label, or that an earlier sync of this name left behind."""
        name = self._child_name(artifact)
        live = self._cluster.get(self._path(name))
        if live and annotations(live).get(ARTIFACT) != artifact and not refers_to(live, self._uid):
            raise Failure(f"the VidraResource {name} was made by someone else, and is left alone")
        return Child(name, live)

    def is_current(self, live: Object) -> bool:
        wanted = {"destination": self._destination, **self._passed_on}
        dropped = _applied_fields(live).intersection(_PASSED_ON) - wanted.keys()
        same = all(live["spec"].get(key) == value for key, value in wanted.items())
        return same and not dropped and self._has_label(live)

    def write(
        self,
        child: Child,
        artifact: str,
        checksum: str,
        manifest: str,
        files: Mapping[str, int] | None = None,
    ) -> Child:
        live = child.live
        metadata: Object = {
            "name": child.name,
            "labels": {SYNC_UID: self._uid},
            "annotations": {ARTIFACT: artifact, CHECKSUM: checksum, DIGEST: _sha256(manifest)},
        }
        if files and len(note := json.dumps(files)) <= _LONGEST_FILES:
            metadata["annotations"][FILES] = note
        if (
            live
            and not retained(live)
            and (refers_to(live, self._uid) or not self._has_label(live))
        ):
            # Statebook marks only what a run creates, not what it takes over from a predecessor.
            owner = {key: self._sync[key] for key in ("apiVersion", "kind")}
            metadata["ownerReferences"] = [owner | {"name": self._name, "uid": self._uid}]
        obj = {"apiVersion": _CHILDREN.api_version, "kind": _CHILDREN.kind, "metadata": metadata}
        spec = {"manifest": manifest, "destination": self._destination, **self._passed_on}
        written = self._cluster.apply(self._path(child.name), obj | {"spec": spec}, live)
        self.changed |= not live or written["spec"] != live["spec"]
        return Child(child.name, written)

    def prune(self, child: Child) -> None:
        if child.live and not (retained(child.live) or terminating(child.live)):
            self._cluster.delete(self._path(child.name), child.live)
            self.changed = True

    def _has_label(self, live: Object) -> bool:
        return bool((live["metadata"].get("labels") or {}).get(SYNC_UID) == self._uid)

    def _child_name(self, artifact: str) -> str:
        """Two syncs never share one, even of two kinds with one name and one artifact."""
        unique = _sha256(f"{self._sync['kind']}/{self._name}/{artifact}")[:12]
        return f"{self._name[:50].rstrip('.-')}-{unique}"

    def _path(self, name: str) -> str:
        return _CHILDREN.path(self._namespace, name)


def _applied_fields(live: Object) -> set[str]:
    """The fields of its spec that the sync set, and not a person or a default."""
    return {
        field.removeprefix("f:")
        for entry in live["metadata"].get("managedFields") or ()
        if entry["manager"] == FIELD_MANAGER
        for field in entry["fieldsV1"].get("f:spec", ())
    }


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
