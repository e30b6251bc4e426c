"""Stores PlaybookRuns in the background, and deletes those that are not to be kept.

Guarantees
- No method that a step calls waits or raises, so history cannot fail, slow or block a run.
- An object's records are written in order, and only the latest version of each.
- Room is made before a record is written, so a kill in between leaves no more than are kept.
- A quick run costs one write, and one deletion once `keep` is reached.

Assumptions
- An object has one run at a time, so any other record that says Running lost its operator.

Caveats
- What is stored is remembered, and listed again only now and then. So a record that someone else
  deletes leaves its place unused for a while.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from statebook.history.playbook_run import (
    PLAYBOOK_RUNS,
    RESULT,
    ROUTINE,
    PlaybookRun,
    RunResult,
    RunSpec,
    RunStatus,
    encode,
    selector,
)
from statebook.history.retention import Kept, name_for, surplus
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.metadata_watch import METADATA_LIST
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.backoff import Backoff

log = logging.getLogger(__name__)

OPERATOR_STOPPED = "The operator stopped before it could record the end of this run."

_AT_ONCE = 4
_LIST_AGAIN = 600.0
_TRIES = 10
_SMALL = 200
"""A record of more lines than this is compressed in a thread."""


@dataclass
class Shelf:
    """The records of one object."""

    about: Object
    """The object, without its content."""
    namespace: str
    keep: int
    kept: dict[str, Kept] | None = None
    """By name. None if they have to be listed."""
    listed_at: float = field(default_factory=time.monotonic)
    latest_run: str | None = None
    """The id of the last one that this process has heard of."""
    latest_preview: str | None = None
    named: frozenset[str] = frozenset()
    """The ids of the previews that the object's status refers to."""
    running: str | None = None
    pending: dict[str, PlaybookRun] = field(default_factory=dict)
    lost: RunSpec | None = None
    """A run whose operator was killed, perhaps before it had a record."""
    discarded: bool = False
    due: bool = False
    worker: asyncio.Task[None] | None = None


class Archive:
    def __init__(
        self, api: Api, backoff: Backoff, on_error: Callable[[Shelf, ApiError], None]
    ) -> None:
        self._api, self._backoff, self._on_error = api, backoff, on_error
        self._shelves: dict[Ref, Shelf] = {}
        self._workers: set[asyncio.Task[None]] = set()
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def shelf(self, ref: Ref, obj: Mapping[str, Any], keep: int) -> Shelf:
        metadata, old = obj["metadata"], self._shelves.get(ref)
        if old and old.about["metadata"]["uid"] == metadata["uid"]:
            return old
        self.discard(ref)
        names = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
        about = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "metadata": names}
        self._shelves[ref] = Shelf(about, ref.namespace or self._api.credentials.namespace, keep)
        return self._shelves[ref]

    def store(self, shelf: Shelf, run: PlaybookRun) -> None:
        shelf.pending[run.spec.id] = run
        shelf.running = run.spec.id if run.status.result is RunResult.RUNNING else None
        if len(shelf.pending) > shelf.keep:  # the API server is not keeping up
            waiting = {run_id: Kept.of(each) for run_id, each in shelf.pending.items()}
            for run_id in surplus(waiting, shelf.keep + 1, run.spec.id, shelf.named):
                del shelf.pending[run_id]
        self._wake(shelf)

    def keep_named(self, shelf: Shelf, named: frozenset[str]) -> None:
        released, shelf.named = shelf.named - named, named
        if released:
            self._wake(shelf)

    def tidy(self, shelf: Shelf, lost: RunSpec | None = None) -> None:
        """Finishes what an earlier operator may have left undone."""
        shelf.kept, shelf.lost = None, lost
        self._wake(shelf)

    def discard(self, ref: Ref) -> None:
        """Deletes an object's records, which the garbage collector spares if it is orphaned."""
        if shelf := self._shelves.pop(ref, None):
            shelf.discarded = True
            self._wake(shelf)

    def forget(self, ref: Ref) -> None:
        self._shelves.pop(ref, None)

    @asynccontextmanager
    async def working(self) -> AsyncIterator["Archive"]:
        """Leaving gives the last writes a moment, such as those of runs that a shutdown ended."""
        try:
            yield self
        finally:
            if self._workers:
                await asyncio.wait(self._workers, timeout=2)
            for worker in self._workers:
                worker.cancel()

    def _wake(self, shelf: Shelf) -> None:
        shelf.due = True
        if shelf.worker is None:
            shelf.worker = asyncio.create_task(self._work(shelf))
            self._workers.add(shelf.worker)
            shelf.worker.add_done_callback(self._workers.discard)

    async def _work(self, shelf: Shelf) -> None:
        failures = 0
        while shelf.due:
            shelf.due = False
            try:
                async with self._turns:
                    await self._catch_up(shelf)
                failures = 0
            except ApiError as error:
                shelf.kept, failures = None, failures + 1  # a write may have landed all the same
                passes = error.status in (0, 409, 429) or error.status >= 500
                if passes and not error.invalid and failures < _TRIES:
                    await asyncio.sleep(max(self._backoff(failures), error.retry_after))
                    shelf.due = True
                else:
                    shelf.pending.clear()
                    self._on_error(shelf, error)
            except Exception:
                shelf.pending.clear()
                log.exception("A bug in Statebook: a run is not recorded")
        shelf.worker = None

    async def _catch_up(self, shelf: Shelf) -> None:
        kept = shelf.kept
        if kept is None or time.monotonic() > shelf.listed_at + _LIST_AGAIN:
            kept = await self._list(shelf)
        if lost := shelf.lost:
            shelf.lost = None
            if lost.id not in {each.id for each in kept.values()} | shelf.pending.keys():
                run = PlaybookRun(lost, RunStatus(RunResult.INTERRUPTED, message=OPERATOR_STOPPED))
                shelf.pending = {lost.id: run, **shelf.pending}
        while shelf.pending and not shelf.discarded:
            run = next(iter(shelf.pending.values()))
            await self._write(shelf, kept, run)
            if shelf.pending.get(run.spec.id) is run:
                del shelf.pending[run.spec.id]
        extra = list(kept) if shelf.discarded else surplus(kept, shelf.keep, named=shelf.named)
        await self._delete(shelf, kept, extra)

    async def _list(self, shelf: Shelf) -> dict[str, Kept]:
        listing = await self._api.request(
            "GET",
            PLAYBOOK_RUNS.path(shelf.namespace),
            params={"labelSelector": selector(shelf.about["metadata"]["uid"])},
            headers={"Accept": METADATA_LIST},
        )
        kept = {}
        for item in listing.get("items") or ():
            each = Kept.from_metadata(item["metadata"])
            ours = each.id == shelf.running or each.id in shelf.pending
            if each.running and not (ours or shelf.discarded):
                await self._mark_interrupted(item)
                each = replace(each, running=False, uneventful=False)
            kept[item["metadata"]["name"]] = each
        shelf.kept, shelf.listed_at = kept, time.monotonic()
        return kept

    async def _mark_interrupted(self, item: Object) -> None:
        result, version = RunResult.INTERRUPTED.value, item["metadata"]["resourceVersion"]
        patch = {
            "metadata": {"resourceVersion": version, "labels": {RESULT: result, ROUTINE: "false"}},
            "status": {"result": result, "message": OPERATOR_STOPPED},
        }
        with _unless_gone():
            await self._api.merge(Ref.of(PLAYBOOK_RUNS, item), patch)

    async def _write(self, shelf: Shelf, kept: dict[str, Kept], run: PlaybookRun) -> None:
        name = name_for(run, kept)
        extra = surplus({**kept, name: Kept.of(run)}, shelf.keep, name, shelf.named)
        await self._delete(shelf, kept, [each for each in extra if each != name])
        if name in extra and name not in kept:
            return
        arguments = run, shelf.namespace, name
        small = run.status.output.length < _SMALL
        body = encode(*arguments) if small else await asyncio.to_thread(encode, *arguments)
        await self._api.apply(Ref(PLAYBOOK_RUNS, shelf.namespace, name), body, "statebook")
        kept[name] = Kept.of(run)

    async def _delete(self, shelf: Shelf, kept: dict[str, Kept], names: list[str]) -> None:
        for name in names:
            with _unless_gone():
                await self._api.request("DELETE", Ref(PLAYBOOK_RUNS, shelf.namespace, name).path)
            del kept[name]


@contextmanager
def _unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 404:
            raise
