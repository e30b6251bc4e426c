"""The reconcile step of a kind that has one playbook or role and no states.

Guarantees
- The finalizer is on an object before its first run, and comes off only after a complete run of
  the finalizer's playbook.
- A write that fails after a run is repeated, and the run is not.

Caveats
- No record is stored on the object, so a restart runs every object once, unless it was cancelled.
"""

import random
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statebook.config.watch import SdkWatch
from statebook.control.drift import LOOK_AGAIN
from statebook.control.object_limits import refusal
from statebook.control.reconciler import Requeue, Scope, Services
from statebook.control.runlog import object_log
from statebook.history.cancellation import (
    Cancellation,
    cancellation_of_lost_run,
    stored_cancellation,
)
from statebook.history.playbook_run import RunSpec
from statebook.history.specs import spec_of
from statebook.kube.client.api import ApiError
from statebook.kube.client.discovery import Served
from statebook.kube.resources import Object, Ref, finalizers
from statebook.lifecycle.annotations import CANCEL, RECONCILE_AT
from statebook.lifecycle.durations import format_duration, format_time
from statebook.lifecycle.record import RunRecord, Runs
from statebook.lifecycle.selectors import parse_selector
from statebook.lifecycle.tracker import Reason, Tracker
from statebook.styles.sdk import conditions
from statebook.styles.sdk.children import Children, owner_of
from statebook.styles.sdk.concurrency import ConcurrencyLimit
from statebook.styles.sdk.conditions import Conditions, Outcome
from statebook.styles.sdk.playbook import run_entry
from statebook.styles.sdk.schedule import Due, Schedule, annotations_of, tracker_of
from statebook.styles.sdk.settings import Settings, for_kind, for_object, verbosity_of
from statebook.styles.sdk.writes import write_annotation, write_conditions, write_finalizer

_URGENT = (Reason.SPEC_CHANGED, Reason.REQUESTED)


@dataclass
class _Memory:
    children: Children
    schedule: Schedule
    unwritten: Outcome | None = None
    finalized: bool = False
    written: Conditions | None = None
    refused: str | None = None
    announced: Cancellation | None = None


class SdkReconciler:
    def __init__(
        self, watch: SdkWatch, served: Served, services: Services, flags: Settings, scope: Scope
    ) -> None:
        self.served, self.longest_run = served, watch.playbook.timeout
        self._watch, self._services, self._scope = watch, services, scope
        self._settings = for_kind(flags, watch)
        self._selects = parse_selector(watch.selector)
        self._has_status = watch.manage_status and "status" in served.subresources
        self._limit = ConcurrencyLimit(self._settings.runs_at_once, scope.wake)
        self._started = format_time(time.time(), "seconds")
        self._memories: dict[Ref, _Memory] = {}
        self._last_events: dict[Ref, tuple[object, ...]] = {}
        """What mattered in each object's last event."""

    def urgency(self, obj: Mapping[str, Any]) -> bool | None:
        """`_last_events` is shared with the watching thread, by single operations only."""
        ref, selected = Ref.of(self.served.resource, dict(obj)), self._is_selected(obj)
        before = self._last_events.get(ref)
        if not self._scope.has(ref) or not (selected or before):
            return None
        request, cancel = map(annotations_of(obj).get, (RECONCILE_AT, CANCEL))
        if cancel:
            self._services.oversight.notice(ref, obj)
        now = self._last_events[ref] = tracker_of(self._watch, obj), selected, request, cancel
        return None if now == before else before is not None or self._is_new(obj)

    async def reconcile(self, ref: Ref, obj: Object) -> Requeue | None:
        memory = self._memories.get(ref)
        if memory and memory.children.owner.uid != obj["metadata"]["uid"]:
            self._drop_memory(ref)
            memory = None
        if memory is None and self._is_selected(obj):
            memory = self._memories[ref] = await self._first_memory(ref, obj)
        waits = False
        try:
            if memory:
                obj = await self._write_outcome(ref, obj, memory)
            if memory is None or not self._has_work(obj, memory):
                self._services.references.follow(ref, (), ())
                return None
            due = await self._next_run(obj, memory)
            obj = await self._write_cancel(ref, obj, memory)
            if due is None or due.at > time.monotonic():
                pauses = [LOOK_AGAIN] if memory.children.terminating else []
                pauses += [due.at - time.monotonic()] if due else []
                return Requeue(min(pauses)) if pauses else None
            if "deletionTimestamp" not in obj["metadata"] and (
                refused := refusal(obj, needs_room=self._has_status)
            ):
                await self._refuse(ref, obj, memory, refused)
                return None
            first = due.reason is Reason.TRANSITION
            urgent = self._is_new(obj) if first else due.reason in _URGENT
            slots = self._services.slots
            if waits := not (self._limit.enter(ref, urgent) and slots.claim(ref, due.reason)):
                return None
            await self._run(ref, obj, memory, due.reason)
            return Requeue(0)
        finally:
            if not waits:
                self._limit.leave(ref)

    def forget(self, ref: Ref) -> None:
        self._drop_memory(ref)
        self._last_events.pop(ref, None)
        self._limit.leave(ref)
        self._services.references.follow(ref, (), ())

    async def _first_memory(self, ref: Ref, obj: Object) -> _Memory:
        watch, oversight = self._watch, self._services.oversight
        never_ran = self._has_status and not conditions.of_runs(obj)
        oversight.catch_up(watch, ref, obj, Runs() if never_ran else None)
        schedule = Schedule(self._services.timing.backoff)
        cancel = stored = stored_cancellation(obj)
        if watch.history and not stored and CANCEL in annotations_of(obj):
            cancel = await cancellation_of_lost_run(self._services.api, obj, tracker_of(watch, obj))
        if cancel:
            request = annotations_of(obj).get(RECONCILE_AT)
            schedule.stay_cancelled(cancel, tracker_of(watch, obj), request)
            if watch.history:  # no run follows, which would close a record that says Running
                oversight.archive.tidy(oversight.archive.shelf(ref, obj, watch.history.keep))
        children = Children(watch, owner_of(ref, obj), self._scope.namespaces)
        return _Memory(children, schedule, announced=stored)

    def _drop_memory(self, ref: Ref) -> None:
        if memory := self._memories.pop(ref, None):
            self._services.runner.discard(memory.children.owner.uid)

    def _has_work(self, obj: Object, memory: _Memory) -> bool:
        """An object that was ours since start-up is still cleaned up once it is not selected.

        Any other may be a second operator's, which has the same finalizer and another selector.
        So may one whose conditions are no longer those that we wrote.
        """
        if "deletionTimestamp" not in obj["metadata"]:
            return self._is_selected(obj)
        if not self._is_selected(obj) and memory.written not in (None, conditions.of_runs(obj)):
            return False
        finalizer = self._watch.finalizer
        return bool(finalizer and finalizer.name in finalizers(obj) and not memory.finalized)

    async def _next_run(self, obj: Object, memory: _Memory) -> Due | None:
        asked = annotations_of(obj)
        memory.schedule.see(tracker_of(self._watch, obj), time.monotonic(), asked.get(RECONCILE_AT))
        memory.schedule.cancel(asked.get(CANCEL, "").strip())
        if await memory.children.changed(self._services.api, self._services.references):
            memory.schedule.child_changed(time.monotonic())
        if await memory.children.wait_ended(self._services.api):
            memory.schedule.child_changed(time.monotonic(), even_if_failing=True)
        return memory.schedule.due

    async def _refuse(self, ref: Ref, obj: Object, memory: _Memory, why: str) -> None:
        """Its run stays due, and `urgency` passes on its next event, even one for its status."""
        self._last_events[ref] = "", True
        if why != memory.refused:
            object_log(self._watch.kind, ref).warning("%s", why)
            self._services.events.post(obj, "Refused", why, True)
            memory.refused = why
        if (wanted := conditions.refused(conditions.stored(obj), why, time.time())) is not None:
            await self._write(ref, obj, memory, wanted)

    async def _run(self, ref: Ref, obj: Object, memory: _Memory, reason: Reason) -> None:
        api, watch, schedule = self._services.api, self._watch, memory.schedule
        spec, deleting = self._spec(obj, memory, reason), "deletionTimestamp" in obj["metadata"]
        log = object_log(watch.kind, ref, run=spec.id)
        settings, problems = for_object(self._settings, obj)
        verbosity, bad_verbosity = verbosity_of(watch, self._settings, settings, obj)
        settings = replace(settings, verbosity=verbosity)
        memory.refused = None
        obj = await write_annotation(api, ref, obj, None)
        if watch.finalizer:
            obj = await write_finalizer(api, ref, obj, watch.finalizer.name, True)
        obj = await self._write(
            ref, obj, memory, conditions.at_start(conditions.stored(obj), time.time())
        )
        for problem in filter(None, (*problems, bad_verbosity)):
            log.warning("%s", problem)
            self._services.events.post(obj, "BadAnnotation", problem, True)
        runner, at_rest = self._services.runner, reason is not Reason.POLL
        with self._services.oversight.following(watch, ref, obj, spec, at_rest) as run:
            outcome = await run_entry(runner, watch, settings, obj, memory.children, run, log)
        schedule.ran(outcome, settings.period, time.monotonic(), random.random())
        idle_poll = reason is Reason.POLL and not (outcome.failure or outcome.stats.get("changed"))
        schedule.name_run(spec.id, may_be_unrecorded=idle_poll and watch.history is not None)
        if run.cancelled.is_set():
            schedule.cancel(spec.id)
        memory.unwritten, memory.finalized = outcome, deleting and outcome.complete
        if outcome.failure and schedule.due:
            pause = format_duration(schedule.due.at - schedule.ended)
            retry = f"Attempt {schedule.failures}; next in {pause}."
            log.warning("%s. %s", outcome.failure.rstrip("."), retry)
            if deleting and not self._has_status:
                self._services.events.post(obj, "FinalizerFailed", outcome.failure, True)
        live = await api.get(ref)
        if live and live["metadata"]["uid"] == obj["metadata"]["uid"]:
            await self._write_outcome(ref, live, memory)

    def _spec(self, obj: Object, memory: _Memory, reason: Reason) -> RunSpec:
        metadata = obj["metadata"]
        state = "Finalize" if "deletionTimestamp" in metadata else "Reconcile"
        # Not our tracker: for a Secret, whoever reads the record could test guesses against it.
        version = "" if "generation" in metadata else metadata["resourceVersion"]
        inputs = Tracker(metadata.get("generation", 0), version)
        request = annotations_of(obj).get(RECONCILE_AT)
        run = RunRecord(secrets.token_hex(4), state, reason, inputs, time.time(), request=request)
        spec = spec_of(obj, run, memory.children.drifted)
        at_start_up = reason is Reason.TRANSITION and not self._is_new(obj)
        return replace(spec, routine=spec.routine or at_start_up)

    async def _write_cancel(self, ref: Ref, obj: Object, memory: _Memory) -> Object:
        cancel = memory.schedule.cancelled
        if cancel is None or cancel == memory.announced:
            return obj
        wanted = conditions.cancelled(conditions.stored(obj), str(cancel), time.time())
        obj = await self._write(ref, obj, memory, wanted)
        if stored_cancellation(obj) != cancel:
            obj = await write_annotation(self._services.api, ref, obj, cancel)
        memory.announced, message = cancel, cancel.message
        if stored_cancellation(obj) != cancel:
            message += " The operator cannot store that on the object, so a restart also runs it."
        object_log(self._watch.kind, ref).warning("%s", message)
        self._services.events.post(obj, "Cancelled", message, True, optional=True)
        return obj

    async def _write_outcome(self, ref: Ref, obj: Object, memory: _Memory) -> Object:
        obj = await self._write_cancel(ref, obj, memory)
        if memory.unwritten:
            ended = conditions.at_end(conditions.stored(obj), memory.unwritten, time.time())
            obj = await self._write(ref, obj, memory, ended)
            memory.unwritten = None
        if memory.finalized and (finalizer := self._watch.finalizer):
            obj = await write_finalizer(self._services.api, ref, obj, finalizer.name, False)
        return obj

    async def _write(self, ref: Ref, obj: Object, memory: _Memory, wanted: Conditions) -> Object:
        if not self._has_status:
            return obj
        try:
            obj = await write_conditions(self._services.api, ref, obj, wanted)
            memory.written = conditions.of_runs(obj)
            return obj
        except ApiError as error:
            if not error.invalid:
                raise
            fix = "Allow them in its schema, or set `manageStatus: false`."
            fix = "Make the object smaller." if error.too_large else fix
            object_log(self._watch.kind, ref).warning(
                "The conditions are refused: %s. %s", error, fix
            )
            return obj

    def _is_selected(self, obj: Mapping[str, Any]) -> bool:
        return self._selects(obj["metadata"].get("labels") or {})

    def _is_new(self, obj: Mapping[str, Any]) -> bool:
        """Whether an object's first run here is more than the routine one at start-up."""
        metadata = obj["metadata"]
        if "deletionTimestamp" in metadata:
            return True
        if self._has_status:
            return not conditions.has_run(obj)
        return str(metadata["creationTimestamp"]) >= self._started
