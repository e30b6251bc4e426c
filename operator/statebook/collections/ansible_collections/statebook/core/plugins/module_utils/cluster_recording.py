"""A client that remembers what its writes have changed, for Ansible's diff."""

from dataclasses import dataclass, field
from typing import Any

from .cluster_api import Cluster, Object
from .manifest_diffs import Diff, diffs_of
from .manifest_fields import Fields, applied_by_us, merge, only


@dataclass
class Change:
    before: Object | None
    after: Object | None = None
    """Of a new object, what was sent. The server would add a uid, addresses and ports at random."""
    replaced: bool = False
    versions: list[Object] = field(default_factory=list)

    def diffs(self) -> list[Diff]:
        """Only the fields that we apply or did apply, since others may change at any moment."""
        ours: Fields = {}
        for version in self.versions:
            merge(ours, applied_by_us(version))
        before = self.before and only(self.before, ours)
        is_new = self.replaced or not self.before
        after = self.after if is_new else self.after and only(self.after, ours)
        return diffs_of(before, after, self.replaced)


class Recording(Cluster):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster.server, cluster.headers)
        self._changes: dict[str, Change] = {}

    def apply(self, path: str, obj: Object, live: Object | None) -> Object:
        written = self._apply(path, obj, live)
        earlier = self._changes.get(path)
        is_new = not live or (earlier and (earlier.replaced or not earlier.before))
        self._note(path, live, obj if is_new else written)
        return written

    def edit_metadata(self, path: str, live: Object, change: Object) -> Object:
        written = super().edit_metadata(path, live, change)
        self._note(path, live, written)
        return written

    def delete(self, path: str, live: Object) -> None:
        super().delete(path, live)
        self._note(path, live, None)

    def with_changes(self, result: dict[str, Any], diff: bool) -> dict[str, Any]:
        """A module's result, with the diff if that was asked for."""
        if diff and (diffs := self._diffs()):
            return result | {"changed": True, "diff": diffs}
        return result

    def _diffs(self) -> list[Diff]:
        return [diff for change in self._changes.values() for diff in change.diffs()]

    def _apply(self, path: str, obj: Object, live: Object | None) -> Object:
        return super().apply(path, obj, live)

    def _note(self, path: str, before: Object | None, after: Object | None) -> None:
        change = self._changes.setdefault(path, Change(before))
        change.replaced |= bool(change.before and not before)
        change.after = after
        change.versions += filter(None, (before, after))
