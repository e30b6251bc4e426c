"""When an object's playbook runs next, and why."""

from statebook.lifecycle.backoff import backoff
from statebook.lifecycle.machine import State
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record
from statebook.lifecycle.tracker import Reason

FREE_RUNS = 5
"""So many runs may each lead to the next, through a child or an input, before the brake is on."""
QUIET = 30.0
"""So many seconds without drift release it."""


def next_run(state: State, seen: Observation, record: Record, now: float) -> NextRun | None:
    planned = record.next_run
    if (resume := _echo_brake(seen, record)) > now:
        return NextRun(resume, Reason.TRANSITION)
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
    if record.permanent or not state.settled:
        return planned
    ended = before.finished_at or before.started_at
    options = [planned] if planned else []
    if seen.context.drifts:
        options.append(NextRun(ended + _brake(record.drifts), Reason.DRIFT))
    if (period := seen.annotations.reapply_period) and not record.failures:
        options.append(NextRun(ended + period, Reason.REAPPLY))
    return min(options, key=lambda option: option.at, default=None)


def count_drift(record: Record, now: float) -> int:
    """The value of `drifts` for a drift run that starts now."""
    ended = record.last_run.finished_at if record.last_run else None
    soon = ended is not None and now - ended < _brake(record.drifts) + QUIET
    return record.drifts + 1 if soon else 1


def throttle_note(seen: Observation, record: Record) -> str | None:
    if _echo_brake(seen, record):
        return (
            "Throttled: the spec or a dependency changes during each run. The playbook may do it."
        )
    if not seen.context.drifts or record.drifts < FREE_RUNS:
        return None
    names = ", ".join(str(drift.child) for drift in seen.context.drifts[:3])
    return f"Throttled: {names} keeps changing after each run. Something else may be writing it."


def _echo_brake(seen: Observation, record: Record) -> float:
    """Until when a changed input has to wait, or zero."""
    last = record.last_run
    if record.echoes < FREE_RUNS or last is None or last.inputs == seen.inputs or seen.requested:
        return 0.0
    return (last.finished_at or last.started_at) + _brake(record.echoes)


def _brake(runs: int) -> float:
    return backoff(runs - FREE_RUNS + 1) if runs >= FREE_RUNS else 0.0
