"""Takes turns from the queue, as many at once as there are run slots."""

import asyncio
import logging
import random
import time
from collections.abc import Mapping

from statebook.control import metrics
from statebook.control.queue import Item, WorkQueue
from statebook.control.reconciler import Reconciler, Requeue, Services
from statebook.control.runlog import object_log
from statebook.kube.client.api import ApiError
from statebook.kube.resources import Object, Ref, Resource

_FREE_CONFLICTS = 5
_LONGEST_WAIT_FOR_THE_API = 15.0


class Workers:
    def __init__(
        self,
        queue: WorkQueue[Ref],
        reconcilers: Mapping[Resource, Reconciler],
        services: Services,
        slots: int,
    ) -> None:
        self._queue, self._reconcilers, self._services = queue, reconcilers, services
        self._slots = asyncio.Semaphore(slots)
        self._steps: dict[asyncio.Task[None], float] = {}
        self._errors: dict[Ref, int] = {}
        self._known: set[Ref] = set()
        self._working_since: float | None = None
        metrics.RUN_SLOTS.set(slots)
        for reconciler in reconcilers.values():  # a rate misses the first error of a new series
            metrics.STEP_ERRORS.labels(reconciler.served.kind)

    async def work(self) -> None:
        """Start steps until cancelled. Those under way go on until `finish`."""
        self._working_since = time.monotonic()
        while True:
            await self._slots.acquire()
            try:
                turn = await self._queue.take()
            except asyncio.CancelledError:
                self._slots.release()
                raise
            step = asyncio.create_task(self._take_turn(turn))
            longest = self._reconcilers[turn.key.resource].longest_run
            self._steps[step] = time.monotonic() + longest + self._services.timing.stuck
            step.add_done_callback(self._steps.pop)
            await asyncio.sleep(0)  # a task cancelled before it starts would never free its slot

    async def finish(self, grace: float) -> None:
        """Give the steps under way `grace` seconds, then kill their runs."""
        try:
            if self._steps and grace > 0:
                await asyncio.wait(self._steps, timeout=grace)
        finally:
            for step in self._steps:
                step.cancel()
            await asyncio.gather(*self._steps, return_exceptions=True)

    def stand_by(self) -> None:
        """Leave the counting and following of objects to the next leader. No step may be left."""
        self._working_since = None
        self._errors.clear()
        while self._known:
            ref = self._known.pop()
            self._reconcilers[ref.resource].forget(ref)
            self._queue.add(ref)

    def deleted(self, ref: Ref) -> None:
        """A standby takes no turns, so its queue would keep the name of every object ever made."""
        if self._working_since is None:
            self._queue.discard(ref)
            self._reconcilers[ref.resource].forget(ref)

    def stuck(self) -> bool:
        return any(limit < time.monotonic() for limit in self._steps.values())

    def recheck(self, resource: Resource) -> None:
        """A watch that starts afresh says nothing of the objects deleted while it was away."""
        for ref in self._known:
            if ref.resource == resource:
                self._queue.add(ref)

    async def _take_turn(self, turn: Item[Ref]) -> None:
        # Time spent standing by says nothing of the load.
        waited = min(turn.waited, time.monotonic() - (self._working_since or 0))
        metrics.QUEUE_WAIT.labels(metrics.priority(turn.urgent)).observe(waited)
        again: Requeue | None = Requeue(0, same_change=True)
        try:
            again = await self._step(turn.key)
        finally:
            urgent = turn.urgent and again is not None and again.same_change
            self._queue.done(turn.key, again.seconds if again else None, urgent)
            self._slots.release()

    async def _step(self, ref: Ref) -> Requeue | None:
        reconciler, obj, again = self._reconcilers[ref.resource], None, None
        try:
            if (obj := await self._services.api.get(ref)) is None:
                self._known.discard(ref)
                reconciler.forget(ref)
            else:
                self._known.add(ref)
                again = await reconciler.reconcile(ref, obj)
        except Exception as error:  # one object must not stop the others
            return Requeue(self._report(reconciler.served.kind, ref, obj, error), same_change=True)
        self._errors.pop(ref, None)
        return again

    def _report(self, kind: str, ref: Ref, obj: Object | None, error: Exception) -> float:
        """Returns how long to wait before the next step."""
        count = self._errors[ref] = self._errors.get(ref, 0) + 1
        backoff = self._services.timing.backoff
        wait = backoff(count, random.random())
        if isinstance(error, ApiError) and error.status in (404, 409):
            if count <= _FREE_CONFLICTS:
                return 0
            wait = backoff(count - _FREE_CONFLICTS, random.random())
        metrics.STEP_ERRORS.labels(kind).inc()
        log = object_log(kind, ref)
        if not isinstance(error, ApiError):
            log.log(logging.ERROR, "A bug in Statebook. Next try in %.0fs.", wait, exc_info=error)
            return wait
        if not error.invalid:
            wait = max(min(wait, _LONGEST_WAIT_FOR_THE_API), error.retry_after)
        if obj and count == 1 and (error.invalid or error.status == 403):
            self._services.events.post(obj, "Refused", f"The API server refused: {error}", True)
        log.warning("%s. Next try in %.0fs.", error, wait)
        return wait
