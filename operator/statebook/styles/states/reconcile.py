"""The reconcile step: observe, decide, record intent, run, conclude, patch."""

import secrets
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from statebook.config.watch import Watch
from statebook.control import metrics
from statebook.control.reconciler import Requeue, Services
from statebook.kube.children import ref_of
from statebook.kube.client.api import ApiError
from statebook.kube.client.discovery import Served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref
from statebook.kube.selectors import parse_selector
from statebook.lifecycle.conclude import Outcome
from statebook.lifecycle.decide import decide, wants_finalizer
from statebook.lifecycle.decisions import Hold, Ignore, Release
from statebook.lifecycle.observation import Context, MissingDependency, Observation, observe
from statebook.lifecycle.status import health_of
from statebook.styles.states.children import find_drift, let_go
from statebook.styles.states.dependencies import Dependencies, locate, read_dependencies
from statebook.styles.states.runs import run_playbook
from statebook.styles.states.status_writer import LostError, StatusWriter


class LifecycleReconciler:
    def __init__(self, watch: Watch, served: Served, services: Services) -> None:
        self.served = served
        self.longest_run = max(playbook.timeout for playbook in watch.playbooks.values())
        self._watch, self._rules, self._services = watch, watch.rules, services
        self._selects = parse_selector(watch.selector)
        self._counts = metrics.ObjectCounts(watch.kind)

    async def reconcile(self, ref: Ref, obj: Object) -> Requeue | None:
        owner = Owner.of(ref, obj)
        seen, dependencies = await self._observe(owner, obj)
        decision = decide(self._rules, seen, time.time(), secrets.token_hex(4))
        writer = StatusWriter(self._services, self._rules, ref, seen)
        if isinstance(decision, Ignore):
            self.forget(ref)
            return None
        if isinstance(decision, Release):
            await self._release(writer, owner, decision)
            return None
        await writer.mark(wants_finalizer(self._rules, seen, decision))
        await writer.write(decision if isinstance(decision, Hold) else Hold(decision.record))
        self._counts.count(ref, decision.record.state, health_of(writer.seen))
        if isinstance(decision, Hold):
            return None if decision.until is None else Requeue(decision.until - time.time())
        before = writer.seen
        writer.log.info("Running: %s", decision.reason.value)
        outcome = await run_playbook(
            self._services, self._watch, writer, owner, dependencies, decision.time_left
        )
        return await self._conclude(writer, before, outcome)

    def urgency(self, obj: Mapping[str, Any]) -> bool | None:
        seen = observe(self._rules, obj, Context())
        return seen.deleting or seen.requested or seen.record.generation != seen.inputs.generation

    def forget(self, ref: Ref) -> None:
        self._services.references.follow(ref, (), ())
        self._counts.drop(ref)

    async def _observe(self, owner: Owner, obj: Object) -> tuple[Observation, Dependencies]:
        api, references, watch = self._services.api, self._services.references, self._watch
        selected = self._selects(obj["metadata"].get("labels") or {})
        seen = observe(self._rules, obj, Context(watch.revision, selected=selected))
        ours = seen.has_finalizer if seen.deleting else selected
        if not ours or (seen.deleting and seen.annotations.orphan):
            return seen, Dependencies()
        state = self._rules.machine.states.get(seen.record.state)
        repairs = state is not None and state.settled and state.name in watch.playbooks
        active = not (seen.deleting or seen.annotations.skip)
        children = seen.record.children if watch.watch_children and repairs and active else ()
        located = self._locate(obj)
        named = [ref for ref in located.values() if isinstance(ref, Ref)]
        references.follow(owner.ref, named, [ref_of(child) for child in children])
        found = await read_dependencies(api, watch.dependencies, located)
        drifts = await find_drift(api, references, owner, children)
        context = Context(watch.revision, found.digest, found.missing, drifts, selected)
        return observe(self._rules, obj, context), found

    def _locate(self, obj: Mapping[str, Any]) -> dict[str, Ref | MissingDependency]:
        namespace = obj["metadata"].get("namespace") or self._services.api.credentials.namespace
        return locate(self._watch.dependencies, obj, namespace)

    async def _release(self, writer: StatusWriter, owner: Owner, release: Release) -> None:
        try:
            await let_go(self._services.api, owner, release.record.children, release.orphan)
        except ApiError as error:
            if error.status == 403:
                fix = "Grant that to the operator, or give the child up with `statebook release`."
                waiting = f"Cannot keep a child from being deleted: {error}. {fix}"
                await writer.write(Hold(writer.seen.record, waiting=waiting))
            raise
        await writer.write(Hold(release.record))
        await writer.release()

    async def _conclude(
        self, writer: StatusWriter, before: Observation, outcome: Outcome
    ) -> Requeue:
        run = before.record.running
        assert run
        context = before.context
        with suppress(ApiError):  # then the next step notices a change, and Ready blinks
            located = self._locate(writer.seen.object)
            found = await read_dependencies(self._services.api, self._watch.dependencies, located)
            context = replace(context, dependencies=found.digest, missing=found.missing)
        try:
            await writer.conclude(before, outcome, context)
        except LostError as error:
            writer.log.info("The run's outcome is not written: %s.", error)
            result = "lost"
        else:
            result = "failure" if writer.seen.record.error else "success"
        metrics.RUNS.labels(self._watch.kind, run.state, run.reason.value, result).inc()
        planned = writer.seen.record.next_run
        return Requeue(0, same_change=planned is not None and planned.at <= time.time())
