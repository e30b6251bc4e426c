"""When an object's playbook runs next, and why."""

from dataclasses import replace

from statebook.lifecycle.changes.drift import has_new_drift, has_new_status
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record, RunRecord
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason

THROTTLE_AFTER = 5
"""Runs that trigger themselves are throttled after this many in a row."""
QUICK = 1.0
"""A playbook that asks to run again in fewer seconds than this triggers itself."""
QUIET = 30.0
"""After this many seconds without drift, the count of drift runs starts again."""


def next_run(rules: Rules, seen: Observation, record: Record, now: float) -> NextRun | None:
    """The first rule that applies wins. None means that only a change can start a run."""
    state, runs = rules.machine.states[record.state], record.runs
    planned, before = runs.next_run, runs.running or runs.last_run

    # A playbook that keeps changing its own inputs waits, whatever else is due.
    if (resume := _self_trigger_ends(rules, seen, record)) > now:
        return NextRun(resume, Reason.TRANSITION)

    # A state that has just been entered runs first.
    if planned and planned.reason is Reason.TRANSITION and (state.halted or planned.at <= now):
        return planned
    if runs.running and state.halted:  # its playbook tells entry from resuming by the reason
        return NextRun(now, runs.running.reason)
    if before is None:
        return NextRun(now, Reason.TRANSITION)

    # A request, a changed input or a crash cuts any wait short.
    if seen.requested:
        return NextRun(now, Reason.REQUESTED)
    change = seen.inputs.change_since(before.inputs)
    if change and (change is Reason.SPEC_CHANGED or not state.halted or record.retry.failures):
        return NextRun(now, change)
    if runs.running:
        return NextRun(now, Reason.RETRY)
    if record.retry.permanent or state.halted:
        return planned

    # What the last run relied on has gone, so its work has to be done again.
    gone = seen.lost_what_it_relied_on
    if gone and not state.settled and (planned is None or planned.reason is Reason.RETRY):
        # The pause grows, in case each run meets something else that is terminating.
        entered = record.transitions[-1].at if record.transitions else before.started_at
        at = before.ended_at + min((before.ended_at - entered) / 2, rules.poll_interval)
        return NextRun(min(at, planned.at) if planned else at, Reason.RETRY)

    # A child's status counts in any state. Only a settled object has drift and reapply runs.
    options = [planned] if planned else []
    looked = _last_look(record, before, now)
    braked = looked + _delay(rules, record.throttle.drifts)
    if state.settled and (gone or has_new_drift(seen, record)):
        options.append(NextRun(braked, Reason.DRIFT))
    elif has_new_status(seen, record):
        options.append(NextRun(braked, Reason.CHILD_CHANGED))
    if state.settled and (period := seen.annotations.reapply_period) and not record.retry.failures:
        options.append(NextRun(looked + period, Reason.REAPPLY))
    if rules.hosts and (count := record.hosts.degraded_runs) and not record.retry.failures:
        options.append(NextRun(before.ended_at + rules.backoff(count), Reason.RETRY))
    return min(options, key=lambda option: option.at, default=None)


def plan_poll(rules: Rules, record: Record, asked: float | None, now: float) -> Record:
    """For a playbook that stays in its state or settles. `asked` is `statebook_requeue_after`."""
    settled = rules.machine.states[record.state].settled
    count = record.throttle.quick_polls + 1 if asked is not None and asked < QUICK else 0
    record = replace(record, throttle=replace(record.throttle, quick_polls=count))
    if asked is None:
        return record.planning(None if settled else NextRun(now + rules.poll_interval, Reason.POLL))
    # An unsettled playbook may be working through a backlog, so it is slowed less.
    longest = QUIET if settled else rules.backoff.first
    wait = max(asked, min(_delay(rules, count - 1), longest))
    return record.planning(NextRun(now + wait, Reason.POLL))


def count_drift(rules: Rules, record: Record, now: float) -> int:
    """The value of `drifts` for a drift run that starts now."""
    last, drifts = record.runs.last_run, record.throttle.drifts
    soon = last is not None and now - _last_look(record, last, now) < _delay(rules, drifts) + QUIET
    return drifts + 1 if soon else 1


def throttle_note(rules: Rules, seen: Observation, record: Record) -> str | None:
    if _self_trigger_ends(rules, seen, record):
        return (
            "Throttled: the spec or a dependency changes during each run. The playbook may do it."
        )
    if record.throttle.quick_polls > THROTTLE_AFTER and rules.machine.states[record.state].settled:
        return "Throttled: statebook_requeue_after asks for another run at once, after each run."
    news = has_new_drift(seen, record) or has_new_status(seen, record)
    if not (seen.context.drifts and news) or record.throttle.drifts < THROTTLE_AFTER:
        return None
    names = ", ".join(str(drift.child) for drift in seen.context.drifts[:3])
    return f"Throttled: {names} keeps changing after each run. Something else may be writing it."


def _last_look(record: Record, last: RunRecord, now: float) -> float:
    """With `drift: report`, a preview takes the place of a run."""
    report = record.changes.drift_report
    return max(last.ended_at, min(report.finished_at, now)) if report else last.ended_at


def _self_trigger_ends(rules: Rules, seen: Observation, record: Record) -> float:
    """Until when a changed input has to wait, or zero."""
    last, count = record.runs.last_run, record.throttle.self_triggered
    if count < THROTTLE_AFTER or last is None or last.inputs == seen.inputs or seen.requested:
        return 0.0
    return last.ended_at + _delay(rules, count)


def _delay(rules: Rules, runs: int) -> float:
    return rules.backoff(runs - THROTTLE_AFTER + 1) if runs >= THROTTLE_AFTER else 0.0
