"""What a state's playbook is given, and what its facts mean to the lifecycle."""

import asyncio
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace

from statebook.config.watch import Watch
from statebook.control.live_run import LiveRun
from statebook.control.object_limits import readable
from statebook.control.reconciler import Services
from statebook.control.runner import Identity, Reporting
from statebook.errors import StatebookError
from statebook.execution.redaction import Redactor
from statebook.execution.run import Facts as RawFacts
from statebook.execution.run import Mode, Run
from statebook.kube.children import ChildSet, ref_of
from statebook.kube.client.ownership import Owner
from statebook.lifecycle.conclude import Outcome
from statebook.lifecycle.facts import read_facts, without_conditions
from statebook.lifecycle.hosts.plan import is_removal
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.start import playbook_input
from statebook.lifecycle.status import feature_conditions
from statebook.styles.states.credentials_in_use import CredentialsInUse
from statebook.styles.states.dependencies import Dependencies
from statebook.styles.states.host_run import HostRun
from statebook.styles.states.status_writer import Notes

_SAVE_CHILDREN_EVERY = 1.0


async def run_state(
    services: Services,
    watch: Watch,
    writer: Notes,
    live: LiveRun,
    owner: Owner,
    dependencies: Dependencies,
    time_left: float | None,
    drifts: Iterable[Drift] = (),
    pretended: Sequence[str] | None = None,
) -> Outcome:
    """The record must name the run. `time_left` is until the state's deadline, or a preview's.

    With `pretended` it is part of a preview, which has already run those playbooks.
    """
    seen, state, preview = writer.seen, writer.seen.record.state, pretended is not None
    hosts = HostRun(watch, seen.record, services.slots, owner.ref)
    removed = watch.removed if is_removal(seen.record.runs.running) else None
    playbook = removed or watch.playbooks[state]
    children = ChildSet(seen.record.children, watch.child_status)
    children.deleted_by_others = {ref_of(d.child): str(d.child) for d in drifts if not d.digest}
    dependencies = hosts.to_mask(dependencies)
    redactor = Redactor(dependencies.secrets)
    mask = redactor.mask_message
    credentials = CredentialsInUse(
        services.api, watch, owner, seen, dependencies.credentials, children, preview
    )

    async def save(raw: RawFacts) -> None:
        facts = read_facts(raw, mask)
        await writer.save(facts)
        await credentials.save(facts)
        if facts.problem:
            raise StatebookError(facts.problem)

    given = replace(seen, object=await asyncio.to_thread(readable, seen.object))
    inputs = playbook_input(given, dependencies.values, pretended) | credentials.inputs
    run = Run(
        playbook=replace(playbook, timeout=min(playbook.timeout, time_left or playbook.timeout)),
        inputs={"statebook": inputs},
        vars=watch.vars,
        secrets=dependencies.secrets,
        redactor=redactor,
        save=save,
        mode=Mode.CHECK if preview else Mode.APPLY,
        allow_empty_plays=watch.allow_empty_plays,
    )
    run = live.watching(run, seen.annotations.verbosity)
    run = hosts.given(run, dependencies)
    pinning = asyncio.create_task(hosts.pin_keys(writer))
    started, saving = time.monotonic(), asyncio.create_task(_save_children(writer, children))
    try:
        reporting = Reporting(seen.object, state, writer.log)
        result = await credentials.run(services.runner, run, Identity(owner, children), reporting)
    finally:
        saving.cancel()
        pinning.cancel()
    failure = result.failure.message if result.failure else None
    cut_by_deadline = time_left == run.playbook.timeout and not preview
    if failure and cut_by_deadline and time.monotonic() - started >= run.playbook.timeout:
        failure = f"{state} passed its deadline: {failure}"
    facts = without_conditions(read_facts(result.facts, mask), feature_conditions(watch.rules))
    if facts.next_state and facts.next_state not in watch.rules.machine.states:
        facts = replace(facts, next_state=mask(facts.next_state))  # an error will quote it
    outcome = Outcome(
        facts=facts,
        failure=failure,
        interrupted=bool(result.failure and result.failure.interrupted),
        changed=bool(result.stats.get("changed")),
        children=children.children,
        terminating=children.terminating,
        cancelled=live.cancelled.is_set(),
        seconds=round(live.seconds, 3),
        counts=live.progress.counts,
    )
    return hosts.concluded(outcome, result)


async def _save_children(writer: Notes, children: ChildSet) -> None:
    """So that a crash cannot hide them from `orphan`. A quick run is spared the extra writes."""
    with suppress(StatebookError):  # the conclusion meets the same error, and reports it
        while True:
            await asyncio.sleep(_SAVE_CHILDREN_EVERY)
            if children.children != writer.seen.record.children:
                await writer.save_children(children.children)
