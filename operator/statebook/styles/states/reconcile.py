"""The reconcile step of a kind with `states`. It does the I/O, and `lifecycle` decides.

1. Observe the object, its dependencies and the children that have changed.
2. Decide: ignore, release, hold, preview or start. The last two need their hosts and a run slot.
   A run for a new revision first needs its turn in the rollout: see `rollout.py`.
3. Write the finalizer, and then the status. Before a run, that status names the run. Both writes
   need the version that was read, so a conflict starts the step again before anything has run.
4. Run the state's playbook, or a preview: see `preview.py`.
5. Conclude, and write the result. A conflict repeats only this.
"""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from statebook.config.watch import Watch
from statebook.control import metrics
from statebook.control.drift import LOOK_AGAIN
from statebook.control.reconciler import Requeue, Services
from statebook.kube.children import ref_of
from statebook.kube.client.api import ApiError
from statebook.kube.client.discovery import Served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.conclude import Outcome
from statebook.lifecycle.decide import decide
from statebook.lifecycle.decisions import Decision, Hold, Ignore, Preview, Release, Start, start_of
from statebook.lifecycle.hosts.plan import is_removal, targets_of, with_busy_host
from statebook.lifecycle.observation import Drift, Observation
from statebook.lifecycle.writes import writes_for
from statebook.styles.states.census import Census
from statebook.styles.states.dependencies import Dependencies, locate, read_dependencies
from statebook.styles.states.letting_go import release
from statebook.styles.states.observe import observe_alone, observe_in_cluster
from statebook.styles.states.overseen import overseen
from statebook.styles.states.playbook import run_state
from statebook.styles.states.preview import run_preview
from statebook.styles.states.protector import Protector
from statebook.styles.states.rollout import Rollout
from statebook.styles.states.status_writer import LostError, PlainCrdError, StatusWriter
from statebook.styles.states.stranded_secrets import StrandedSecrets


class StatesReconciler:
    def __init__(self, watch: Watch, served: Served, services: Services) -> None:
        self.served = served
        self.longest_run = watch.longest_run
        self._watch, self._services = watch, services
        self._rules = replace(watch.rules, backoff=services.timing.backoff)
        self._census = Census(watch.kind)
        self._told: set[Ref] = set()
        self._pruned: dict[Ref, tuple[str, float]] = {}
        """The version that was left without its record, and when to write it again."""
        self._protector = Protector(watch, served, services)
        self._stranded = StrandedSecrets(services.api)
        services.duties.extend((self._protector.work, self._stranded.work))
        self._rollout = Rollout(watch, served, services)
        for each in watch.dependencies.values():
            if each.is_elsewhere:
                home = services.api.credentials.namespace
                services.references.confine(each.api_version, each.namespace or home)

    async def reconcile(self, ref: Ref, obj: Object) -> Requeue | None:
        # A write that is pruned still makes a new version, whose event would have us write again.
        version, until = self._pruned.get(ref, ("", 0.0))
        if version == obj["metadata"]["resourceVersion"] and until > time.monotonic():
            return Requeue(until - time.monotonic())
        self._pruned.pop(ref, None)
        try:
            return await self._step(ref, obj)
        except ApiError as error:
            self._rollout.step_failed(ref, error)
            if isinstance(error, PlainCrdError):
                self._pruned[ref] = error.version, time.monotonic() + LOOK_AGAIN
            raise

    def urgency(self, obj: Mapping[str, Any]) -> bool | None:
        self._services.oversight.notice(Ref.of(self.served.resource, dict(obj)), obj)
        seen = observe_alone(self._watch, obj)
        edited = seen.record.generation != seen.inputs.generation
        plan = seen.record.changes.plan
        approved = plan is not None and plan.id == seen.annotations.approve
        return seen.deleting or seen.requested or edited or approved or seen.asks_for_preview

    def forget(self, ref: Ref) -> None:
        self._services.references.follow(ref, (), ())
        self._protector.track(ref, ())
        self._stranded.forget(ref)
        self._rollout.forget(ref)
        self._census.drop(ref)
        self._told.discard(ref)
        self._pruned.pop(ref, None)

    async def _step(self, ref: Ref, obj: Object) -> Requeue | None:
        services, owner = self._services, Owner.of(ref, obj)
        seen, dependencies = await self._observe(owner, obj)
        seen, decision = self._decide(ref, seen)
        writer = StatusWriter(services, self._rules, ref, seen)
        if isinstance(decision, Ignore):
            self._ignore(writer, ref, decision.note)
            return None
        services.oversight.catch_up(self._watch, ref, obj, seen.record.runs)
        if isinstance(decision, Release):
            self._stranded.leave(ref)
            await release(services, self._watch, writer, owner, decision)
            return None
        if (start := start_of(decision)) and not services.slots.claim(ref, start.reason):
            return Requeue(start.time_left) if start.time_left else None
        await self._write(writer, ref, decision, dependencies)
        if isinstance(decision, Preview):
            await run_preview(services, self._watch, writer, owner, seen, decision, dependencies)
            return Requeue(0, same_change=decision.confirms)
        if isinstance(decision, Hold):
            return self._next_look(seen, decision, dependencies)
        self._rollout.stored(ref, writer.seen)
        again = await self._run(writer, owner, decision, dependencies, seen.context.drifts)
        self._rollout.stored(ref, writer.seen)
        return again

    async def _observe(self, owner: Owner, obj: Object) -> tuple[Observation, Dependencies]:
        services = self._services
        warn = partial(services.events.post, obj, warning=True)
        seen, dependencies = await observe_in_cluster(
            services.api, self._watch, owner, obj, services.references, warn, self._protector
        )
        self._stranded.note(owner, dependencies.credentials.connection)
        return seen, dependencies

    def _decide(self, ref: Ref, seen: Observation) -> tuple[Observation, Decision]:
        """Only a start shows which turns and hosts are needed. If one is taken, decide again."""
        now, run_id = time.time(), secrets.token_hex(4)
        decision = decide(self._rules, seen, now, run_id)
        if paced := self._rollout.pace(ref, seen, decision):
            seen = seen.within(replace(seen.context, paced=paced))
            decision = decide(self._rules, seen, now, run_id)
        if (start := start_of(decision)) and self._watch.ssh:
            hosts = list(targets_of(start.record).values())
            if isinstance(decision, Preview):  # it may go on to the playbook for hosts that left
                hosts += start.record.hosts.departed
            endpoints = {host.endpoint for host in hosts}
            if busy := self._services.slots.await_hosts(ref, endpoints):
                seen = with_busy_host(seen, busy)
                decision = decide(self._rules, seen, now, run_id)
        return seen, decision

    async def _write(
        self, writer: StatusWriter, ref: Ref, decision: Hold | Start, dependencies: Dependencies
    ) -> None:
        for write in writes_for(self._rules, writer.seen, decision):
            if isinstance(write, Hold):
                await writer.write(write)
            else:
                await writer.write_metadata(write.add_finalizer)
        self._census.count(ref, writer.seen, bool(dependencies.awaited))
        self._protector.track(ref, writer.seen.record.uses)

    def _next_look(self, seen: Observation, hold: Hold, found: Dependencies) -> Requeue | None:
        """For what no watch will tell of."""
        waits = [LOOK_AGAIN] if seen.context.terminating else []
        soon = 10 * self._services.timing.retry
        waits += [soon] if found.unwatched else []
        if seen.deleting and seen.context.missing:  # it may go on once its namespace is deleted
            waits.append(min(soon, LOOK_AGAIN))
        waits += [] if hold.until is None else [hold.until - time.time()]
        return Requeue(min(waits)) if waits else None

    async def _run(
        self,
        writer: StatusWriter,
        owner: Owner,
        start: Start,
        dependencies: Dependencies,
        drifts: tuple[Drift, ...],
    ) -> Requeue:
        services, watch, before = self._services, self._watch, writer.seen
        writer.log.info("Running: %s", start.reason.value)
        async with overseen(services.oversight, watch, owner.ref, writer, drifts) as live:
            outcome = await run_state(
                services, watch, writer, live, owner, dependencies, start.time_left, drifts
            )
            with suppress(ApiError):  # then the next step notices a change, and Ready blinks
                dependencies = await self._dependencies_now(
                    owner.ref, writer.seen, dependencies, outcome
                )
            return await self._conclude(writer, before, outcome, dependencies)

    def _ignore(self, writer: StatusWriter, ref: Ref, note: str | None) -> None:
        """Its status is another operator's to write, so a note goes into an Event, once."""
        told = ref in self._told
        self.forget(ref)
        if note:
            self._told.add(ref)
        if note and not told:
            writer.log.warning("%s", note)
            self._services.events.post(writer.seen.object, "ManagedElsewhere", note, True)

    async def _dependencies_now(
        self, ref: Ref, seen: Observation, given: Dependencies, outcome: Outcome
    ) -> Dependencies:
        """Reads them a second time only if they may have changed during the run."""
        api, declared = self._services.api, self._watch.dependencies
        located = await locate(api, declared, seen.object)
        # The watch may not yet have shown what the run itself has just written.
        written = any(ref_of(child) in given.changes for child in outcome.children)
        quiet = self._services.references.unchanged(given.changes)
        if quiet and not written and located == given.located:
            return given
        return await read_dependencies(api, declared, located, ref)

    async def _conclude(
        self, writer: StatusWriter, before: Observation, outcome: Outcome, found: Dependencies
    ) -> Requeue:
        run = before.record.runs.running
        assert run
        context = found.into(before.context)
        if not writer.seen.deleting:  # the next step finds out which of them have gone meanwhile
            context = replace(context, terminating=outcome.terminating + context.terminating)
        try:
            await writer.conclude(before, outcome, context)
        except LostError as error:
            writer.log.info("The run's outcome is not written: %s.", error)
            result = "lost"
        else:
            record = writer.seen.record
            failed = record.hosts.removal if is_removal(run) else record.retry.error
            result = "failure" if failed else "success"
        metrics.RUNS.labels(self._watch.kind, run.state, run.reason.value, result).inc()
        planned = writer.seen.record.runs.next_run
        return Requeue(0, same_change=planned is not None and planned.at <= time.time())
