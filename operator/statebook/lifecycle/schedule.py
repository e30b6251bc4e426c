"""When an object's playbook runs next, and why."""

from statebook.lifecycle.backoff import backoff
from statebook.lifecycle.machine import State
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record
from statebook.lifecycle.tracker import Reason

FREE_DRIFTS = 5
"""So many drift runs may follow each other closely before the brake comes on."""
QUIET = 30.0
"""So many seconds without drift release it."""


def next_run(state: State, seen: Observation, record: Record, now: float) -> NextRun | None:
    planned = record.next_run
    if planned and planned.reason is Reason.TRANSITION and (state.halted or planned.at <= now):
        return planned
    if record.running and state.halted:  # its playbook tells entry from resuming by the reason
        return NextRun(now, record.running.reason)
    before = record.running or record.last_run
    if before is None:
        return NextRun(now, Reason.TRANSITION)
    if seen.requested:
        return NextRun(now, Reason.REQUESTED)
    change = seen.inputs.change_since(before.inputs)
    if change and (change is Reason.SPEC_CHANGED or not state.halted or record.failures):
        return NextRun(now, change)
    if record.running:
        return NextRun(now, Reason.RETRY)
    if record.failures or not state.settled:
        return planned
    ended = before.finished_at or before.started_at
    options = [planned] if planned else []
    if seen.around.drifts:
        options.append(NextRun(ended + _brake(record), Reason.DRIFT))
    if period := seen.wishes.reapply_period:
        options.append(NextRun(ended + period, Reason.REAPPLY))
    return min(options, key=lambda option: option.at, default=None)


def count_drift(record: Record, now: float) -> int:
    """The value of `drifts` for a drift run that starts now."""
    ended = record.last_run.finished_at if record.last_run else None
    soon = ended is not None and now - ended < _brake(record) + QUIET
    return record.drifts + 1 if soon else 1


def throttle_note(seen: Observation) -> str | None:
    if not seen.around.drifts or seen.record.failures or seen.record.drifts < FREE_DRIFTS:
        return None
    names = ", ".join(str(drift.child) for drift in seen.around.drifts[:3])
    return f"Throttled: {names} keeps changing after each run. Something else may be writing it."


def _brake(record: Record) -> float:
    return backoff(record.drifts - FREE_DRIFTS + 1) if record.drifts >= FREE_DRIFTS else 0.0
