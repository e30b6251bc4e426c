"""Shows a state's run while it goes on, and tells history how the lifecycle judged it."""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

from statebook.config.watch import Watch
from statebook.control.live_run import LiveRun
from statebook.control.oversight import Oversight
from statebook.errors import StatebookError
from statebook.history.playbook_run import RunResult
from statebook.history.specs import spec_of
from statebook.kube.resources import Ref
from statebook.lifecycle.hosts.plan import is_removal
from statebook.lifecycle.observation import Drift
from statebook.styles.states.status_writer import StatusWriter

SHOW_TASK_EVERY = 5.0

_LOST = "Its outcome was not written, since the object's record no longer named this run."


@asynccontextmanager
async def overseen(
    oversight: Oversight, watch: Watch, ref: Ref, writer: StatusWriter, drifts: Iterable[Drift]
) -> AsyncIterator[LiveRun]:
    """Around a run and its conclusion, since a playbook that succeeds may still set a bad fact."""
    obj, run = writer.seen.object, writer.seen.record.runs.running
    assert run
    spec = spec_of(obj, run, drifted_children(drifts))
    settled = watch.rules.machine.states[run.state].settled
    with oversight.following(watch, ref, obj, spec, at_rest=settled) as live:
        showing = asyncio.create_task(_show_task(writer, live))
        try:
            yield live
        finally:
            showing.cancel()
        runs = writer.seen.record.runs
        if runs.last_run and runs.last_run.id == run.id:
            live.ended_with(writer.seen.record.retry.error, cancelled=runs.cancel == run.id)
        elif is_removal(run) and not runs.running:
            removal = writer.seen.record.hosts.removal
            live.ended_with(removal.error if removal else None, cancelled=runs.cancel == run.id)
        else:
            live.end(RunResult.INTERRUPTED, _LOST)


def drifted_children(drifts: Iterable[Drift]) -> dict[str, bool]:
    return {str(each.child): each.digest is None for each in drifts if not each.only_status}


async def _show_task(writer: StatusWriter, live: LiveRun) -> None:
    while True:
        await asyncio.sleep(SHOW_TASK_EVERY)
        if task := live.progress.task:
            with suppress(StatebookError):  # the conclusion meets the same error, and reports it
                await writer.show_task(task)  # which writes nothing if it is the same task
