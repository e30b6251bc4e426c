"""Reads the scene of one object, and then each later one.

Guarantees
- With the right to watch, no version is missed, so even a run of a few milliseconds is seen.
- Without it, both the object and its records are read once a second.
- An API server that is away for less than `_LONGEST_OUTAGE` is waited for.

Caveats
- The object and its records are two streams, so either may be slightly ahead.
"""

import asyncio
import re
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from statebook.errors import StatebookError
from statebook.history.playbook_run import PLAYBOOK_RUNS, decode, selector
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.metadata_watch import watch_objects
from statebook.kube.resources import Object, Ref
from statebook.timing import Timing
from statebook.triage.runs.scene import ADD_HISTORY, Scene

_TICK = 0.5
_LONGEST_OUTAGE = 30.0

Change = Callable[[Scene], Scene]


@dataclass
class _Collection:
    api: Api
    path: str
    which: dict[str, str]
    version: str = ""
    items: dict[str, Object] | None = None
    """By uid. None if it has to be listed."""

    async def read(self) -> list[Object]:
        listing = await self.api.request("GET", self.path, params=self.which)
        self.version = listing["metadata"]["resourceVersion"]
        self.items = {each["metadata"]["uid"]: each for each in listing.get("items") or ()}
        return list(self.items.values())

    async def follow(self, tell: Callable[[list[Object]], None]) -> None:
        may_watch, answered = True, time.monotonic()
        while True:
            try:
                if self.items is None or not may_watch:
                    tell(await self.read())
                    answered = time.monotonic()
                may_watch = may_watch and await self._watch(tell)
                answered = time.monotonic()
            except ApiError as error:
                passing = error.status in (0, 410, 429) or error.status >= 500
                if self.items is not None:  # it worked until now
                    self.items, answered = None, time.monotonic()
                if not passing or time.monotonic() > answered + _LONGEST_OUTAGE:
                    raise
            await asyncio.sleep(1)

    async def _watch(self, tell: Callable[[list[Object]], None]) -> bool:
        """Until the server ends it. False if it is not allowed."""
        assert self.items is not None
        events = watch_objects(self.api, self.path, self.version, Timing(), self.which)
        try:
            async for change, obj in events:
                self.version = obj["metadata"]["resourceVersion"]
                if change == "BOOKMARK":
                    continue
                self.items[obj["metadata"]["uid"]] = obj
                tell(list(self.items.values()))
                if change == "DELETED":
                    del self.items[obj["metadata"]["uid"]]
                    tell(list(self.items.values()))
        except ApiError as error:
            if error.status != 403:
                raise
            return False
        return True


class Feed:
    def __init__(self, api: Api, ref: Ref, obj: Object, home: str | None) -> None:
        """`home` is where a cluster-scoped object's records are. By default, any namespace."""
        self.api, self.ref, self.scene = api, ref, Scene(obj)
        self._where = ref.namespace or home
        name = re.sub(r"[\\,=]", r"\\\g<0>", ref.name)
        by_name = {"fieldSelector": f"metadata.name={name}"}
        by_owner = {"labelSelector": selector(obj["metadata"]["uid"])}
        self._object = _Collection(api, ref.resource.path(ref.namespace), by_name)
        self._records = _Collection(api, PLAYBOOK_RUNS.path(self._where), by_owner)
        self._changes: asyncio.Queue[Change | Exception] = asyncio.Queue()

    async def read_records(self) -> Scene:
        try:
            self.scene = _with_records(await self._records.read(), self.scene)
        except ApiError as error:
            if error.status not in (403, 404):
                raise
            self.scene = replace(self.scene, no_records=self._why_no_records(error))
        return self.scene

    def _why_no_records(self, error: ApiError) -> str:
        if error.status == 404:
            return f"The cluster has no PlaybookRun CRD. {ADD_HISTORY}"
        if self._where is None:
            return (
                "You may not list PlaybookRuns in all namespaces. Those of a cluster-scoped "
                "object are in its operator's namespace: name that with --namespace."
            )
        return (
            f"You may not list {PLAYBOOK_RUNS} in the namespace {self._where}. Ask for that right, "
            "which the role `view` has once `statebook manifests` has been applied."
        )

    @asynccontextmanager
    async def following(self) -> AsyncIterator[None]:
        """`advance` then gives every change that is made after entering."""
        await self.read_records()
        self.scene = _with_object(await self._object.read(), self.scene)
        sources = [(self._object, _with_object)]
        sources += [] if self.scene.no_records else [(self._records, _with_records)]
        tasks = [asyncio.create_task(self._pass_on(*source)) for source in sources]
        try:
            yield
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.wait(tasks)

    async def advance(self) -> Scene:
        """The next scene, or after a moment the same one, so that callers can keep the time."""
        with suppress(TimeoutError):
            change = await asyncio.wait_for(self._changes.get(), _TICK)
            if isinstance(change, Exception):
                raise change
            self.scene = change(self.scene)
        return self.scene

    async def until(self, holds: Callable[[Scene], object], seconds: float) -> bool:
        deadline = time.monotonic() + seconds
        while not holds(self.scene):
            if self.scene.gone or time.monotonic() > deadline:
                return False
            await self.advance()
        return True

    async def _pass_on(
        self, source: _Collection, apply: Callable[[list[Object], Scene], Scene]
    ) -> None:
        try:
            await source.follow(lambda items: self._changes.put_nowait(partial(apply, items)))
        except Exception as error:
            self._changes.put_nowait(error)


def _with_object(items: list[Object], scene: Scene) -> Scene:
    """An object that has taken its name is another one."""
    for obj in items:
        if obj["metadata"]["uid"] == scene.obj["metadata"]["uid"]:
            return replace(scene, obj={"kind": scene.obj["kind"], **obj})
    return replace(scene, gone=True)


def _with_records(items: list[Object], scene: Scene) -> Scene:
    named, unreadable = {}, []
    for item in items:
        try:
            named[item["metadata"]["name"]] = decode(item)
        except StatebookError as error:
            unreadable.append(str(error))
    runs = sorted(named.values(), key=lambda run: run.spec.started_at)
    ids = {name: run.spec.id for name, run in named.items()}
    return replace(scene, runs=tuple(runs), ids_by_name=ids, unreadable=tuple(unreadable))
