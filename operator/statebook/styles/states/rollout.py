"""Runs one kind's rollout. `lifecycle/rollout` decides; this lists the objects and wakes them.

Nothing but the objects' records outlasts a leader. So each new one first lists them all,
and gives no turn until that is complete. From then on each step reports on its own object.
"""

import asyncio
import logging
import random
from collections.abc import AsyncIterator, Iterable, Sequence
from functools import partial
from itertools import count, islice

from statebook.config.watch import Watch
from statebook.control import metrics
from statebook.control.drift import LOOK_AGAIN
from statebook.control.reconciler import Services
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served
from statebook.kube.client.metadata_watch import pages
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.decisions import Decision
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.rollout.notes import says_halted, waiting_note
from statebook.lifecycle.rollout.queue import RolloutQueue
from statebook.lifecycle.rollout.standing import place_of
from statebook.lifecycle.rollout.values import Place, RolloutRules, Standing
from statebook.styles.states.observe import observe_alone

log = logging.getLogger(__name__)

_NOTES_PER_SECOND = 20
"""Each waiting object says whether the rollout is halted. One that halts and resumes all the time
rewrites no more notes than this, on average."""
_UNSTARTED = (Standing.DUE, Standing.WAITING, Standing.ADMITTED)


class Rollout:
    """For a kind without `rollout` it does nothing, and holds nothing."""

    def __init__(self, watch: Watch, served: Served, services: Services) -> None:
        self._watch, self._served, self._services = watch, served, services
        self._reset()
        if watch.rules.rollout is None:
            return
        services.duties.append(self._work)
        for standing in Standing:
            gauge = metrics.ROLLOUT_OBJECTS.labels(watch.kind, standing.value)
            gauge.set_function(partial(self._count, standing))
        metrics.ROLLOUT_HALTED.labels(watch.kind).set_function(lambda: self._halted)

    def pace(self, ref: Ref, seen: Observation, decision: Decision) -> str | None:
        """Hears of every decision. For a run that must wait, the note; the object will be woken."""
        self._put(ref, place_of(self._watch.rules, seen, decision))
        if self._queue.standing(ref) is not Standing.WAITING:
            return None
        halted = says_halted(seen) if self._announced is None else self._announced
        return waiting_note(seen.inputs.revision, halted)

    def stored(self, ref: Ref, seen: Observation) -> None:
        """Hears that a run has begun or ended. An end comes before its slot is passed on, so that
        a failure stops whoever waits for that slot.
        """
        self._put(ref, place_of(self._watch.rules, seen))

    def step_failed(self, ref: Ref, error: ApiError) -> None:
        """An object whose steps the API server refuses cannot use a turn, so it gives that up."""
        place = self._queue.place(ref)
        if (error.invalid or error.status == 403) and place and place.standing in _UNSTARTED:
            self._put(ref, Place(Standing.DUE, place.first))

    def forget(self, ref: Ref) -> None:
        self._put(ref, None)

    async def _work(self) -> None:
        """While this replica leads."""
        self._reset()
        try:
            await self._list_objects()
            self._wake(self._queue.open())
            await self._announce_halts()
        finally:
            self._reset()

    def _reset(self) -> None:
        self._queue = RolloutQueue[Ref](self._watch.rules.rollout or RolloutRules())
        self._heard_of: set[Ref] | None = None
        """During the listing, those whose steps have reported, and so know better than a page."""
        self._announced: bool | None = None
        """Whether the notes say that it is halted. None until the listing is complete."""
        self._moved = asyncio.Event()

    async def _list_objects(self) -> None:
        services, self._heard_of = self._services, set()
        namespaces = list(services.scope.namespaces) if self._served.namespaced else []
        for failures in count(1):
            try:
                listed = places(services.api, self._watch, self._served.resource, namespaces)
                async for ref, place in listed:
                    if services.scope.has(ref) and ref not in self._heard_of:
                        self._queue.put(ref, place)
                        services.scope.wake(ref, False)  # it may go before the watch has seen it
                break
            except Exception as error:  # it must not end the operator
                log.warning("%s's rollout waits for a list of them: %s", self._watch.kind, error)
                wait = services.timing.backoff(failures, random.random())
                await asyncio.sleep(min(wait, LOOK_AGAIN))
        self._heard_of = None

    async def _announce_halts(self) -> None:
        while True:
            self._moved.clear()
            if self._announced == self._halted:
                await self._moved.wait()
                continue
            self._log_halt()
            self._announced, waiting = self._halted, list(self._queue.those(Standing.WAITING))
            self._wake(waiting)
            await asyncio.sleep(len(waiting) / _NOTES_PER_SECOND)

    def _log_halt(self) -> None:
        what = f"{self._watch.kind}'s rollout of revision {self._watch.revision}"
        if self._halted:
            failing = ", ".join(map(str, islice(self._queue.those(Standing.FAILING), 10)))
            log.warning("%s is halted. Failing: %s", what, failing)
        elif self._announced:
            log.info("%s is no longer halted", what)

    @property
    def _halted(self) -> bool:
        """Failures halt nothing once every object has had the revision."""
        return self._queue.halted and self._queue.count(*_UNSTARTED) > 0

    def _count(self, standing: Standing) -> int:
        return self._queue.count(standing)

    def _put(self, ref: Ref, place: Place | None) -> None:
        if self._heard_of is not None:
            self._heard_of.add(ref)
        self._wake(each for each in self._queue.put(ref, place) if each != ref)

    def _wake(self, refs: Iterable[Ref]) -> None:
        self._moved.set()
        for ref in refs:
            self._services.scope.wake(ref, False)


async def places(
    api: Api, watch: Watch, resource: Resource, namespaces: Sequence[str]
) -> AsyncIterator[tuple[Ref, Place]]:
    """Of all objects, by what they have stored. No namespaces means all."""
    for namespace in namespaces or [""]:
        async for page in pages(api, resource.path(namespace)):
            for obj in page.get("items") or ():
                if place := place_of(watch.rules, observe_alone(watch, obj)):
                    yield Ref.of(resource, obj), place
