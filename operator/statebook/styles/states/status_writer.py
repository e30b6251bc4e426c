"""Writes what one step decides onto its object."""

import asyncio
import random
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Protocol

from statebook.control.reconciler import Services
from statebook.control.runlog import Log, object_log
from statebook.errors import StatebookError
from statebook.kube.client.api import ApiError
from statebook.kube.client.patcher import Patcher
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.conclude import Outcome, conclude
from statebook.lifecycle.decide import hold_after_run
from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.events import Event, events_for
from statebook.lifecycle.facts import Facts
from statebook.lifecycle.identity import id_annotations, with_id
from statebook.lifecycle.observation import Context, Observation, observe
from statebook.lifecycle.record import Child, Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.status import render
from statebook.styles.states.room import within_room

_SAVE_PATIENCE = 20.0
_LONGEST_WAIT = 5.0
_NO_FACTS = Facts()
_NO_ROOM = "The object is too large to take a status. Make it smaller"
_LEAVE = ", or let it go without a clean-up by `statebook release`"


class LostError(StatebookError):
    """The object is gone, or its record has moved on without this run."""


class PlainCrdError(ApiError):
    """The CRD has been replaced by one without our schema."""

    def __init__(self, seen: Observation) -> None:
        fix = "Install the completed CRD: statebook crds | kubectl apply --server-side -f -"
        super().__init__(422, f"the CRD has no place for .status.statebook. {fix}")
        self.version: str = seen.object["metadata"]["resourceVersion"]


class Notes(Protocol):
    """Where what a playbook says in mid-run goes: to its object, or in a preview to a copy."""

    seen: Observation

    @property
    def log(self) -> Log: ...

    async def save(self, facts: Facts) -> None: ...

    async def save_children(self, children: tuple[Child, ...]) -> None: ...

    async def amend(self, change: Callable[[Record], Record]) -> None: ...


class StatusWriter:
    """`seen` is always the object as last read or written."""

    def __init__(self, services: Services, rules: Rules, ref: Ref, seen: Observation) -> None:
        self._services, self._rules, self._ref, self.seen = services, rules, ref, seen
        self._patcher = Patcher(services.api, ref, rules.names.field_owner)
        self._uid, self._run = seen.object["metadata"]["uid"], ""
        self._one_at_a_time = asyncio.Lock()

    @property
    def log(self) -> Log:
        return object_log(self.seen.object["kind"], self._ref, self.seen.record.state, self._run)

    async def write(self, hold: Hold, facts: Facts = _NO_FACTS) -> None:
        """One try. After a conflict the decision may be wrong, so the step starts again."""
        wanted, hold = hold, within_room(self._rules, self.seen, hold, facts)
        events, log = events_for(self.seen, hold), self.log
        if hold is not wanted and hold.record.children != self.seen.record.children:
            full = f"The object has room to record only {len(hold.record.children)} children."
            events.append(Event("TooManyChildren", full))
        status = render(self._rules, self.seen, hold, time.time(), facts)
        try:
            self._see(await self._patcher.write_status(self.seen.object, status))
        except ApiError as error:
            if not self.seen.has_record and "not declared in schema" in str(error):
                raise PlainCrdError(self.seen) from error
            if not error.too_large:
                raise
            advice = _NO_ROOM + _LEAVE if self.seen.deleting else _NO_ROOM
            raise ApiError(413, f"{error}. {advice}") from error
        if not self.seen.has_record:  # some schemas take the write, and then prune it
            raise PlainCrdError(self.seen)
        self._run = hold.record.present_run or self._run
        for item in events:
            (log.warning if item.warning else log.info)("%s", item.message)
            self._services.events.post(self.seen.object, item.reason, item.message, item.warning)

    async def write_metadata(self, add_finalizer: bool = False) -> None:
        """Our finalizer and annotations."""
        keep = add_finalizer or self.seen.has_finalizer
        finalizer = self._rules.names.finalizer if keep else None
        annotations = id_annotations(self._rules, self.seen)
        try:
            self._see(await self._patcher.write_metadata(self.seen.object, finalizer, annotations))
        except ApiError as error:
            # A refused object starts no run, and one that is going has its finalizer already.
            if not (error.too_large and (self.seen.context.refused or self.seen.deleting)):
                raise

    async def release(self) -> None:
        await self._patcher.remove_finalizer(self.seen.object, self._rules.names.finalizer)

    async def save(self, facts: Facts) -> None:
        """The write-ahead facts. The id goes by itself, so that a bad status cannot lose it."""
        if facts.external_id:
            await self._retry(
                lambda: self.write(Hold(with_id(self.seen, facts.external_id))), _SAVE_PATIENCE
            )
            await self._retry(self.write_metadata, _SAVE_PATIENCE)
        if facts.status:
            fields = Facts(status=facts.status)
            await self._retry(lambda: self.write(Hold(self.seen.record), fields), _SAVE_PATIENCE)

    async def save_children(self, children: tuple[Child, ...]) -> None:
        await self.amend(lambda record: replace(record, children=children))

    async def show_task(self, task: str) -> None:
        def with_task(record: Record) -> Record:
            running = record.runs.running and replace(record.runs.running, task=task)
            return replace(record, runs=replace(record.runs, running=running))

        await self.amend(with_task, _LONGEST_WAIT)

    async def amend(self, change: Callable[[Record], Record], patience: float = 1e9) -> None:
        """In mid-run. After a conflict, `change` is made to the record as it is then."""

        async def write() -> None:
            if self.seen.record.runs.running:
                await self.write(Hold(change(self.seen.record)))

        await self._retry(write, patience)

    async def conclude(self, before: Observation, outcome: Outcome, context: Context) -> None:
        """Waits out any outage: the alternative is to run the playbook again."""

        def write(outcome: Outcome) -> Awaitable[None]:
            now, jitter = time.time(), random.random()
            record, facts = conclude(self._rules, before, self.seen, outcome, now, jitter)
            return self.write(hold_after_run(self._rules, self.seen, record, now), facts)

        self.seen = self.seen.within(context)
        try:
            await self._retry(lambda: write(outcome))
        except ApiError as error:
            failure = f"the API server refused the run's facts: {error}"
            facts = Facts(external_id=outcome.facts.external_id)
            await self._retry(lambda: write(replace(outcome, facts=facts, failure=failure)))

    async def end_preview(self, result: Callable[[Observation, float], Record]) -> None:
        """`result` gets the object as it is then, and the time."""

        def write() -> Awaitable[None]:
            now = time.time()
            return self.write(hold_after_run(self._rules, self.seen, result(self.seen, now), now))

        await self._retry(write)

    async def _retry(self, write: Callable[[], Awaitable[None]], patience: float = 1e9) -> None:
        """Repeat a write of this run on whatever the object has become."""
        give_up, failures = time.monotonic() + patience, 0
        while True:
            try:
                async with self._one_at_a_time:
                    if failures:
                        await self._reread()
                    return await write()
            except ApiError as error:
                if error.invalid or time.monotonic() > give_up:
                    raise
                failures += 1
                if error.status not in (404, 409):
                    self.log.warning("%s. Trying again.", error)
                    wait = min(self._rules.backoff(failures, random.random()) / 2, _LONGEST_WAIT)
                    await asyncio.sleep(max(wait, error.retry_after))
                elif failures > 5:
                    await asyncio.sleep(random.random() / 10)

    async def _reread(self) -> None:
        obj = await self._services.api.get(self._ref)
        if obj is None or obj["metadata"]["uid"] != self._uid:
            raise LostError("the object was deleted")
        self._see(obj)
        if self.seen.record.present_run != self._run:
            raise LostError("the object's record no longer names this run")

    def _see(self, obj: Object) -> None:
        self.seen = observe(self._rules, obj, replace(self.seen.context, drifts=()))
