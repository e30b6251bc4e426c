"""Wakes an object when a dependency or a child of it changes.

Only names are kept. The watches carry metadata alone and list nothing, so a cluster's unrelated
Secrets cost no memory. Whenever a watch starts, or has lost events, all its users are woken to
read for themselves: that is what makes it safe to read before the watch is up.

A dependency may have a thousand users and change with each of its own runs. So it is read once for
all of them, and only those are woken to whom it now means something else: see `narrow`.
"""

import asyncio
import logging
import random
from collections.abc import Callable, Collection, Coroutine, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import as_served
from statebook.kube.client.metadata_watch import present_version, watch_metadata
from statebook.kube.resources import Object, Ref, Resource
from statebook.timing import Timing

log = logging.getLogger(__name__)

_LONGEST_WAIT = 10.0
_LONGEST_WAIT_FOR_A_CRD = 3.0

View = Callable[[Object | None], object]
"""Picks what matters to a user from an object, or from its absence. Equal views are called once."""


@dataclass(slots=True)
class Followed:
    users: dict[Ref, bool] = field(default_factory=dict)
    """Each with whether a change is urgent to it."""
    changes: int = 0
    version: str | None = None
    digest: str | None = None
    """With `version`, what a user last read. Both are cleared by a change."""
    views: dict[Ref, tuple[View, object]] = field(default_factory=dict)
    """By user, with what each showed when that user last read the object."""
    sifting: bool = False
    told: set[Ref] = field(default_factory=set)
    """The users that know that its watch is forbidden."""


class References:
    def __init__(
        self,
        api: Api,
        wake: Callable[[Ref, bool], None],
        all_namespaces: bool,
        timing: Timing = Timing(),
    ) -> None:
        self._timing = timing
        self._api, self._wake, self._all_namespaces = api, wake, all_namespaces
        self._scopes: dict[tuple[Resource, str | None], dict[Ref, Followed]] = {}
        self._working: set[tuple[Resource, str | None]] = set()
        self._refusals: dict[tuple[Resource, str | None], str] = {}
        self._uses: dict[Ref, tuple[Ref, ...]] = {}
        self._confined: set[tuple[str, str | None]] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    def confine(self, api_version: str, namespace: str) -> None:
        """Watch that namespace by itself, as the roles may allow no more. Call before `follow`."""
        self._confined.add((api_version, namespace))

    def follow(self, user: Ref, dependencies: Collection[Ref], children: Collection[Ref]) -> None:
        """Replaces all that `user` followed."""
        wanted = dict.fromkeys(children, False) | dict.fromkeys(dependencies, True)
        for ref in set(self._uses.pop(user, ())):
            self[ref].views.pop(user, None)
            if ref not in wanted:
                followed = self._scopes[self._scope(ref)]
                del followed[ref].users[user]
                followed[ref].told.discard(user)
                if not followed[ref].users:
                    del followed[ref]
        for ref, urgent in wanted.items():
            scope = self._scope(ref)
            if scope not in self._scopes:
                self._scopes[scope] = {}
                self._spawn(self._watch(*scope))
            self._scopes[scope].setdefault(ref, Followed()).users[user] = urgent
        if wanted:
            self._uses[user] = (*dependencies, *children)

    def narrow(self, user: Ref, ref: Ref, view: View, shown: object, changes: int) -> None:
        """Until its next `follow`, wake `user` only if `view` shows something else of `ref`.

        `changes` is from before the read. A change since then has woken the user already.
        """
        entry = self[ref]
        # A user that follows it for a second reason may care about more than this view shows.
        if entry.changes == changes and self._uses[user].count(ref) == 1:
            entry.views[user] = view, shown

    def __getitem__(self, ref: Ref) -> Followed:
        return self._scopes[self._scope(ref)][ref]

    def changes(self, refs: Iterable[Ref]) -> dict[Ref, int]:
        """How many have been seen of each. Take this before reading them, and compare later."""
        return {ref: self[ref].changes for ref in refs}

    def unchanged(self, changes: Mapping[Ref, int]) -> bool:
        """Whether working watches have shown no change since `changes` was taken."""
        watched = all(self._scope(ref) in self._working for ref in changes)
        return watched and self.changes(changes) == changes

    def untold_refusal(self, user: Ref, ref: Ref) -> str | None:
        """Why the API server forbids the watch of `ref`. Each user gets the answer once."""
        refusal = self._refusals.get(self._scope(ref))
        if refusal is None or user in self[ref].told:
            return None
        self[ref].told.add(user)
        return refusal

    def close(self) -> None:
        for task in self._tasks:
            task.cancel()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _scope(self, ref: Ref) -> tuple[Resource, str | None]:
        confined = (ref.resource.api_version, ref.namespace) in self._confined
        return ref.resource, None if self._all_namespaces and not confined else ref.namespace

    async def _watch(self, resource: Resource, namespace: str | None) -> None:
        followed, path = self._scopes[resource, namespace], resource.path(namespace)
        since, failures = None, 0
        while followed:
            try:
                if since is None:
                    if failures:  # a child is recorded under the version that it was written in
                        path = (await as_served(self._api, resource)).path(namespace)
                    since = await present_version(self._api, path)
                    for ref, entry in followed.items():
                        self._changed(ref, entry, in_doubt=True)
                if not failures:
                    self._working.add((resource, namespace))
                async for event, metadata in watch_metadata(self._api, path, since, self._timing):
                    since, failures = metadata["resourceVersion"], 0
                    self._refusals.pop((resource, namespace), None)
                    ref = Ref(resource, metadata.get("namespace"), metadata.get("name", ""))
                    if ref in followed and (event == "DELETED" or followed[ref].version != since):
                        self._changed(ref, followed[ref])
                failures = 0
                self._refusals.pop((resource, namespace), None)
                await asyncio.sleep(0.1)
            except ApiError as error:
                failures += 1
                self._working.discard((resource, namespace))
                if error.status in (404, 410, 504):  # 504: a version from before a restore
                    since = None
                if error.status == 403 and (resource, namespace) not in self._refusals:
                    self._refusals[resource, namespace] = str(error)
                    for entry in followed.values():
                        entry.told.clear()
                        dependents = {user for user, urgent in entry.users.items() if urgent}
                        self._wake_users(entry, dependents, in_doubt=True)
                if failures == 3:
                    log.warning("Changes to %s go unseen until this passes: %s", resource, error)
                longest = _LONGEST_WAIT_FOR_A_CRD if error.status == 404 else _LONGEST_WAIT
                wait = min(self._timing.backoff(failures, random.random()), longest)
                await asyncio.sleep(max(wait, error.retry_after))
        del self._scopes[resource, namespace]
        self._refusals.pop((resource, namespace), None)
        self._working.discard((resource, namespace))

    def _changed(self, ref: Ref, entry: Followed, in_doubt: bool = False) -> None:
        entry.changes += 1
        entry.version = entry.digest = None
        if in_doubt:
            entry.views.clear()
        self._wake_users(entry, entry.users.keys() - entry.views.keys(), in_doubt)
        if entry.views and not entry.sifting:
            entry.sifting = True
            self._spawn(self._sift(ref, entry))

    async def _sift(self, ref: Ref, entry: Followed) -> None:
        changes = None
        try:
            while entry.views and changes != entry.changes:
                changes = entry.changes
                obj = await self._api.get(ref)
                now = {view: view(obj) for view in {view for view, _ in entry.views.values()}}
                stale = {user for user, (view, shown) in entry.views.items() if now[view] != shown}
                self._wake_users(entry, stale)
        except Exception:  # each user's own step meets the same error, and reports it
            self._wake_users(entry, set(entry.views))
        finally:
            entry.sifting = False

    def _wake_users(self, entry: Followed, users: Collection[Ref], in_doubt: bool = False) -> None:
        # The many users of a shared dependency must not be looked at before an edited object.
        may_be_urgent = len(entry.users) == 1 and not in_doubt
        for user, urgent in entry.users.items() if users else ():
            if user in users:
                entry.views.pop(user, None)
                self._wake(user, urgent and may_be_urgent)
