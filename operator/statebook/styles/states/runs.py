"""One run of a state's playbook: its inputs, its way to the cluster, and its outcome."""

import asyncio
import time
from contextlib import suppress
from dataclasses import replace

from statebook.config.watch import Watch
from statebook.control import metrics
from statebook.control.reconciler import Services
from statebook.errors import StatebookError
from statebook.execution.events import Output
from statebook.execution.redaction import Redactor
from statebook.execution.run import Facts as RawFacts
from statebook.execution.run import Run
from statebook.kube.children import MOST_CHILDREN, ChildSet
from statebook.kube.client.ownership import Owner
from statebook.lifecycle.conclude import Outcome
from statebook.lifecycle.facts import read_facts
from statebook.lifecycle.intent import playbook_input
from statebook.styles.states.dependencies import Dependencies
from statebook.styles.states.status_writer import StatusWriter

_SAVE_CHILDREN_EVERY = 1.0


async def run_playbook(
    services: Services,
    watch: Watch,
    writer: StatusWriter,
    owner: Owner,
    dependencies: Dependencies,
    time_left: float | None,
) -> Outcome:
    """The intent must be stored. `time_left` is until the state's deadline."""
    seen, log, children = writer.seen, writer.log, ChildSet(writer.seen.record.children)
    playbook = watch.playbooks[seen.record.state]
    cut_by_deadline = time_left is not None and time_left < playbook.timeout
    mask = Redactor(dependencies.secrets).mask

    async def save(raw: RawFacts) -> None:
        facts = read_facts(raw, mask)
        await writer.save(facts)
        if facts.problem:
            raise StatebookError(facts.problem)

    async with services.proxy.admit(owner, children) as access:
        run = Run(
            playbook=replace(
                playbook, timeout=min(playbook.timeout, time_left or playbook.timeout)
            ),
            inputs={"statebook": playbook_input(seen, dependencies.values)},
            vars=watch.vars,
            secrets=dependencies.secrets | {access.token},
            kubeconfig=access.kubeconfig,
            save=save,
            on_event=lambda e: (
                log.info("%s", e.line) if isinstance(e, Output) and e.line.strip() else None
            ),
        )
        started = time.monotonic()
        saving = asyncio.create_task(_save_children(writer, children))
        try:
            with metrics.RUNNING.track_inprogress():
                result = await services.executor.run(run)
        finally:
            saving.cancel()
    seconds = time.monotonic() - started
    metrics.RUN_SECONDS.labels(watch.kind, seen.record.state).observe(seconds)
    if children.overflowed:
        warning = f"Only {MOST_CHILDREN} children are recorded, watched and orphaned."
        services.events.post(seen.object, "TooManyChildren", warning, True)
    failure = result.failure.message if result.failure else None
    if failure and cut_by_deadline and seconds >= run.playbook.timeout:
        failure = f"{seen.record.state} passed its deadline: {failure}"
    facts = read_facts(result.facts, mask)
    if facts.next_state and facts.next_state not in watch.rules.machine.states:
        facts = replace(facts, next_state=mask(facts.next_state))  # an error will quote it
    return Outcome(
        facts=facts,
        failure=failure,
        interrupted=bool(result.failure and result.failure.interrupted),
        children=children.children,
    )


async def _save_children(writer: StatusWriter, children: ChildSet) -> None:
    """So that a crash cannot hide them from `orphan`. A quick run is spared the extra writes."""
    with suppress(StatebookError):  # the conclusion meets the same error, and reports it
        while True:
            await asyncio.sleep(_SAVE_CHILDREN_EVERY)
            if children.children != writer.seen.record.children:
                await writer.save_children(children.children)
