"""Takes turns from the queue, and takes one reconcile step for each."""

import asyncio
import logging
import random
import time
from collections.abc import Callable, Mapping
from functools import cache

from statebook.control import metrics
from statebook.control.queue import Item, WorkQueue
from statebook.control.reconciler import Reconciler, Requeue, Services
from statebook.control.runlog import object_log
from statebook.control.slots import Step
from statebook.kube.client.api import ApiError
from statebook.kube.resources import Object, Ref, Resource

_WORKERS = 4
"""Steps that talk to the API server at once. One that runs a playbook holds a slot instead."""
_SLOW_STEP = 1.0
"""A step that takes longer, say at a webhook that hangs, goes on without its worker."""
_FREE_CONFLICTS = 5
_LONGEST_WAIT_FOR_THE_API = 15.0


class Workers:
    def __init__(
        self, queue: WorkQueue[Ref], reconcilers: Mapping[Resource, Reconciler], services: Services
    ) -> None:
        self._queue, self._reconcilers, self._services = queue, reconcilers, services
        self._idle = asyncio.Semaphore(_WORKERS)
        self._steps: dict[asyncio.Task[None], float] = {}
        self._errors: dict[Ref, int] = {}
        self._known: set[Ref] = set()
        self._working_since: float | None = None
        for reconciler in reconcilers.values():  # a rate misses the first error of a new series
            metrics.STEP_ERRORS.labels(reconciler.served.kind)

    async def work(self) -> None:
        """Start steps until cancelled. Those under way go on until `finish`."""
        self._working_since = time.monotonic()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._services.slots.supervise())
            for duty in self._services.duties:
                tasks.create_task(duty())
            while True:
                await self._start_step()

    async def _start_step(self) -> None:
        await self._idle.acquire()
        try:
            turn = await self._queue.take()
        except asyncio.CancelledError:
            self._idle.release()
            raise
        step = asyncio.create_task(self._take_turn(turn, free_worker=cache(self._idle.release)))
        longest = self._reconcilers[turn.key.resource].longest_run
        self._steps[step] = time.monotonic() + longest + self._services.timing.stuck
        step.add_done_callback(self._steps.pop)
        await asyncio.sleep(0)  # a task cancelled before it starts would never free its worker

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
        self._services.slots.clear()
        while self._known:
            ref = self._known.pop()
            self._reconcilers[ref.resource].forget(ref)
            self._services.oversight.forget(ref)
            self._queue.add(ref)

    def deleted(self, ref: Ref) -> None:
        """A standby takes no turns, so its queue would keep the name of every object ever made."""
        if self._working_since is None:
            self._queue.discard(ref)
            self._services.oversight.forget(ref)
            self._reconcilers[ref.resource].forget(ref)

    def stuck(self) -> bool:
        return any(limit < time.monotonic() for limit in self._steps.values())

    def recheck(self, resource: Resource) -> None:
        """A watch that starts afresh says nothing of the objects deleted while it was away."""
        for ref in self._known:
            if ref.resource == resource:
                self._queue.add(ref)

    async def _take_turn(self, turn: Item[Ref], free_worker: Callable[[], None]) -> None:
        """Only the first call of `free_worker` counts."""
        began = time.monotonic()

        def count_wait(until: float) -> None:
            # Time spent standing by says nothing of the load.
            waited = until - max(step.since, self._working_since or 0)
            metrics.QUEUE_WAIT.labels(metrics.priority(step.urgent)).observe(waited)

        def on_start() -> None:
            count_wait(time.monotonic())
            free_worker()

        step = Step(turn.urgent, began - turn.waited, on_start)
        slow = asyncio.get_running_loop().call_later(_SLOW_STEP, free_worker)
        again: Requeue | None = Requeue(0, same_change=True)
        try:
            with self._services.slots.during(turn.key, step):
                again = await self._step(turn.key)
        finally:
            if not (step.started or step.refused):
                count_wait(began)
            urgent = step.urgent and again is not None and again.same_change
            self._queue.done(turn.key, again.seconds if again else None, urgent)
            slow.cancel()
            free_worker()

    async def _step(self, ref: Ref) -> Requeue | None:
        reconciler, obj, again = self._reconcilers[ref.resource], None, None
        try:
            if (obj := await self._services.api.get(ref)) is None:
                self._known.discard(ref)
                reconciler.forget(ref)
                self._services.oversight.forget(ref, gone=True)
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
