"""Adds and removes the finalizers by which one kind's objects protect their dependencies.

`lifecycle/protection.py` has the protocol and its guarantees. This does the I/O. A dependency is
reviewed when it is deleted, when a user stops using it, and when this replica begins to lead, since
its users may have been removed by force meanwhile. Only the names of those to review are kept.
"""

import asyncio
import logging
import random
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

from statebook.config.watch import Dependency, Watch
from statebook.control import metrics
from statebook.control.drift import LOOK_AGAIN, read_child
from statebook.control.reconciler import Services
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served
from statebook.kube.client.metadata_patch import patch_version
from statebook.kube.client.metadata_watch import METADATA_LIST, pages, watch_metadata
from statebook.kube.client.namespaces import is_going
from statebook.kube.resources import Object, Ref, Resource
from statebook.lifecycle.protection import MARK, is_protected, lacks_finalizer, protecting, reviewed
from statebook.lifecycle.record import Record
from statebook.lifecycle.related import Related, Use, used_by, user_groups
from statebook.styles.states.children import Warn
from statebook.styles.states.dependencies import Dependencies
from statebook.styles.states.dependency_kinds import places, served_kind
from statebook.styles.states.users import Users, ref_of_use

log = logging.getLogger(__name__)


class Protector:
    def __init__(self, watch: Watch, served: Served, services: Services) -> None:
        self._watch, self._served, self._services = watch, served, services
        self._api: Api = services.api
        self._uses: dict[Ref, frozenset[Ref]] = {}
        self._warned: set[Ref] = set()
        self._due = defaultdict[str | None, set[Ref]](set)
        """The dependencies to review, by the namespace of their users."""
        self._held: set[tuple[str | None, Ref]] = set()
        self._has_work = asyncio.Event()
        metrics.HELD_DEPENDENCIES.labels(watch.kind).set_function(lambda: len(self._held))

    async def protected(
        self,
        user: Ref,
        record: Record,
        read: Callable[[], Awaitable[Dependencies]],
        warn: Warn | None,
    ) -> Dependencies:
        """What `read` finds once each dependency that the record uses has the finalizer."""
        self.track(user, record.uses)
        found = await read()
        bare = [each for each in found.related if lacks_finalizer(record, each)]
        if not bare:
            return found
        refusals = {each.use: await self._protect(user, each, warn) for each in bare}
        found = found if all(refusals.values()) else await read()
        related = tuple(replace(each, refusal=refusals.get(each.use)) for each in found.related)
        stalled = any(e.refusal and e.use and e.use.protect == "always" for e in related)
        return replace(found, related=related, unwatched=found.unwatched or stalled)

    async def _protect(self, user: Ref, dependency: Related, warn: Warn | None) -> str | None:
        """Adds the finalizer, or says why it is refused. A conflict starts the step again."""
        assert dependency.use
        ref, finalizer = ref_of_use(dependency.use), self._finalizer(user.namespace)
        try:
            obj = await self._api.get(ref)
            if obj is None or not (change := protecting(obj, finalizer)):
                return None
            if is_protected(await patch_version(self._api, ref, obj, change), finalizer):
                return None
            refusal = "an admission webhook removes the finalizer"
        except ApiError as error:
            if error.status != 403 and not error.invalid and "webhook" not in str(error):
                raise
            refusal = str(error)
        if warn and user not in self._warned:
            warn("NotProtected", f"Cannot protect {dependency.shown}: {refusal}")
            self._warned.add(user)
        return refusal

    def track(self, user: Ref, uses: Iterable[Use]) -> None:
        """Replaces all that `user` used. What it no longer does may have lost its last user."""
        refs = frozenset(map(ref_of_use, uses))
        for ref in self._uses.pop(user, frozenset()) - refs:
            self._review_soon(user.namespace, ref)
        if refs:
            self._uses[user] = refs
        else:
            self._warned.discard(user)

    async def work(self) -> None:
        """Until cancelled."""
        started: set[tuple[Resource, str | None]] = set()

        async def follow_kind(dependency: Dependency) -> None:
            while (kind := await served_kind(self._api, dependency)) is None:
                await asyncio.sleep(LOOK_AGAIN)
            watched, home = list(self._services.scope.namespaces), self._api.credentials.namespace
            for namespace in places(dependency, kind, self._served, watched, home):
                if (scope := (kind.resource, namespace)) not in started:
                    started.add(scope)
                    tasks.create_task(self._persist(partial(self._follow, *scope)))

        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._persist(self._review_for_ever))
                for dependency in self._watch.dependencies.values():
                    if dependency.protect:
                        tasks.create_task(self._persist(partial(follow_kind, dependency)))
        finally:
            self._held.clear()

    async def _persist(self, work: Callable[[], Coroutine[Any, Any, None]]) -> None:
        """No error here may end the operator, or the reviews."""
        failures = 0
        while True:
            began = time.monotonic()
            try:
                return await work()
            except Exception as error:
                failures = 1 if time.monotonic() - began > LOOK_AGAIN else failures + 1
                if failures == 3 or not isinstance(error, ApiError):
                    log.warning("%s's dependencies are not released: %r", self._watch.kind, error)
                await asyncio.sleep(self._backoff(failures))

    async def _follow(self, resource: Resource, namespace: str | None) -> None:
        """An error starts it again, and the listing makes up for the events that were lost."""
        path, since = resource.path(namespace), ""
        async for page in pages(self._api, path, METADATA_LIST):
            since = page["metadata"]["resourceVersion"]
            for obj in page.get("items") or ():
                self._notice(resource, obj, even_if_live=True)
        while True:
            async for _, metadata in watch_metadata(self._api, path, since, self._services.timing):
                since = metadata["resourceVersion"]
                self._notice(resource, {"metadata": metadata})
            await asyncio.sleep(0.1)

    def _notice(self, resource: Resource, obj: Object, even_if_live: bool = False) -> None:
        watched, deleting = self._services.scope.namespaces, "deletionTimestamp" in obj["metadata"]
        for finalizer, (_, namespace) in user_groups(obj).items():
            in_reach = not (watched and namespace) or namespace in watched
            in_doubt = even_if_live or deleting or not is_protected(obj, finalizer)
            if finalizer == self._finalizer(namespace) and in_reach and in_doubt:
                self._review_soon(namespace, Ref.of(resource, obj))

    def _review_soon(self, namespace: str | None, ref: Ref) -> None:
        self._due[namespace].add(ref)
        self._has_work.set()

    async def _review_for_ever(self) -> None:
        failures: dict[tuple[str | None, Ref], int] = {}
        loop = asyncio.get_running_loop()
        while True:
            while not self._due:
                self._has_work.clear()
                try:
                    async with asyncio.timeout(LOOK_AGAIN):
                        await self._has_work.wait()
                except TimeoutError:  # a user that no operator selects goes without a word
                    for held in self._held:
                        self._review_soon(*held)
            namespace, began = next(iter(self._due)), time.monotonic()
            refs = self._due.pop(namespace)
            errors = await self._review(namespace, refs)
            for ref in refs:
                count = failures.pop((namespace, ref), 0) + 1
                if ref in errors:
                    failures[namespace, ref] = count
                    loop.call_later(self._backoff(count), self._review_soon, namespace, ref)
                if ref in errors and count == 3:
                    log.warning("Cannot release %s %s: %s", ref.resource, ref, errors[ref])
            # While a crowd of users goes, each list then serves many of them.
            await asyncio.sleep(min(time.monotonic() - began, 2))

    async def _review(self, namespace: str | None, refs: set[Ref]) -> dict[Ref, ApiError]:
        """One list of the users serves all of `refs`, which are read before it."""
        finalizer, found, errors = self._finalizer(namespace), {}, {}
        for ref in refs:
            try:
                obj = await read_child(self._api, ref)
            except ApiError as error:
                errors[ref] = error
                continue
            if obj and finalizer in user_groups(obj):
                found[ref] = {"metadata": obj["metadata"]}
            else:
                self._held.discard((namespace, ref))
        if not found:
            return errors
        try:
            users = await Users.listed(self._api, self._served.resource, namespace, self._watch)
        except ApiError as error:
            return errors | dict.fromkeys(found, error)
        for ref, obj in found.items():
            try:
                await self._settle(namespace, ref, obj, users)
            except ApiError as error:
                if error.status in (404, 409):
                    self._review_soon(namespace, ref)
                else:
                    errors[ref] = error
        return errors

    async def _settle(self, namespace: str | None, ref: Ref, obj: Object, users: Users) -> None:
        finalizer, deleting = self._finalizer(namespace), "deletionTimestamp" in obj["metadata"]
        matters = deleting and any(user.protect == "namespace" for user in users.of(ref))
        going = matters and ref.namespace is not None and await is_going(self._api, ref.namespace)
        if change := reviewed(obj, finalizer, users.of(ref), going):
            await patch_version(self._api, ref, obj, change)
        if change == {"annotations": {finalizer: MARK}}:
            self._review_soon(namespace, ref)
        if deleting and "finalizers" not in change:
            self._held.add((namespace, ref))
        else:
            self._held.discard((namespace, ref))

    def _finalizer(self, namespace: str | None) -> str:
        return used_by(str(self._served.resource), namespace)

    def _backoff(self, failures: int) -> float:
        return min(self._services.timing.backoff(failures, random.random()), LOOK_AGAIN)
