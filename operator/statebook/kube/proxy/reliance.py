"""Notes the terminating objects that a run takes for its own.

An object that is deleted and made again meets what its predecessor left: a claim that a finalizer
holds, or a Secret that the garbage collector has yet to reach. Every client finds it, sees nothing
to do and succeeds. Only the proxy sees enough to tell that the work will not last.

Guarantees
- What a run writes, fails to create or reads by name is seen, in whatever format it asks for.
- So is a predecessor's child in a list.
- What the run has deleted itself is not held against it, unless it writes to it afterwards.

Caveats
- A watch is not looked into.
"""

import re
from contextlib import suppress

from statebook.kube.children import ChildSet
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.metadata_watch import METADATA_LIST
from statebook.kube.client.ownership import Owner, helm_release_of, retained
from statebook.kube.proxy.calls import Call, Target
from statebook.kube.resources import Object, Ref

_HELM_RELEASE = re.compile(r"sh\.helm\.release\.v1\.(?P<release>.+)\.v\d+")
_SELECTORS = ("labelSelector", "fieldSelector")
_PAGE = 500


class Reliance:
    def __init__(self, owner: Owner, children: ChildSet) -> None:
        self._owner, self._children = owner, children
        self._deleted: set[Ref] = set()
        self._of_releases: dict[Ref, tuple[str, Object]] = {}
        """Terminating objects that were only read, and the Helm release that would adopt each."""

    def wrote(self, ref: Ref, obj: Object) -> None:
        if self._owner.sees_going(obj):
            self._children.await_end(ref, obj, needed=True)
        else:
            self._children.stop_awaiting(ref)

    def read(self, ref: Ref, obj: Object | None) -> None:
        self._of_releases.pop(ref, None)
        if obj is None or not self._owner.sees_going(obj):
            # Waiting for it to go is no reliance. But a child that went has still to be made.
            self._children.stop_awaiting(ref, even_if_needed=obj is not None)
        elif ref in self._deleted:
            pass
        elif ref in self._children or retained(obj) or self._owner.had_namesake(obj):
            self._children.await_end(ref, obj, needed=True)
        elif self._owner.owns(obj) or not obj["metadata"].get("ownerReferences"):
            # The run may have meant to create it, or only have looked.
            self._children.await_end(ref, obj, needed=False)
            if release := helm_release_of(obj):
                self._of_releases[ref] = release, obj

    def deleted(self, ref: Ref) -> None:
        self._deleted.add(ref)
        self._of_releases.pop(ref, None)
        self._children.stop_awaiting(ref)

    async def before_list(self, api: Api, call: Call, target: Target) -> None:
        """Makes the same list, of metadata alone, so that the run's own need not be read.

        It comes first because a predecessor's children only ever get fewer.
        """
        namespace = self._owner.ref.namespace or target.namespace
        if target.namespace not in (None, namespace) or call.query.get("continue"):
            return
        params = {key: call.query[key] for key in _SELECTORS if key in call.query}
        params |= {"limit": str(_PAGE)}
        while True:
            try:
                page = await api.request(
                    "GET",
                    target.resource.path(namespace),
                    params=params,
                    headers={"Accept": METADATA_LIST},
                )
            except ApiError as error:
                if 400 <= error.status < 429:  # cluster-scoped, or the run's list fails as well
                    return
                raise
            for item in page.get("items") or ():
                with suppress(KeyError):  # an aggregated API's items may have no name or uid
                    if self._owner.predecessor_in(item):
                        self.read(Ref.of(target.resource, item), item)
            if not (rest := page.get("metadata", {}).get("continue")):
                return
            params["continue"] = rest

    def refuse_doomed_release(self, name: object) -> None:
        """Helm never makes again what a stored release says is installed, so none is stored yet."""
        if not (match := _HELM_RELEASE.fullmatch(str(name))):
            return
        for ref, (release, obj) in self._of_releases.items():
            if release == match["release"]:
                self._children.await_end(ref, obj, needed=True)
        if needed := [str(each) for each in self._children.terminating if each.needed]:
            raise ApiError(403, f"the release has to wait for the deletion of {needed[0]}")
