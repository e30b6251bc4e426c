"""What the annotation `statebook.dev/cancel: RUN-ID` does to the record.

The operator kills a run that is going, and `conclude` hears of that. The rest is decided here:

- The run's operator died: it is not repeated.
- The run has ended, and none has begun since. If its change is still under way, as between polls
  or retries, that change is cancelled. Otherwise nothing happens.
- It was the last try of the playbook for hosts that left: that is not tried again.
- Any other id does nothing, so a late annotation never ends a later run.

The record notes the id that it has answered, so the annotation can stay on the object.
"""

from dataclasses import replace

from statebook.lifecycle.hosts.results import without_retries
from statebook.lifecycle.machine import DELETION_STATES
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record, RunRecord
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.transitions import take_on_error

_DELETION = {state.name for state in DELETION_STATES}


def answer_cancel(rules: Rules, seen: Observation, record: Record, now: float) -> Record:
    asked, runs = seen.annotations.cancel, record.runs
    known = (runs.running, runs.last_run, runs.last_removal)
    named = next((run for run in known if run and run.id == asked), None)
    if named is None or asked == runs.cancel:
        return record
    record = replace(record, runs=replace(runs, cancel=asked))
    if named is runs.last_removal:
        return without_retries(seen, record, named)
    if record.state not in rules.playbooks:
        return record
    if named is runs.running:
        last = replace(named, finished_at=now, request=None, task=None)
        closed = replace(record.runs, running=None, last_run=last, request=named.request)
        return cancel_change(rules, replace(record, runs=closed), "the run was cancelled", now)
    if runs.running or not _under_way(rules, record, named):
        return record
    before = f". Before that: {record.retry.error}" if record.retry.error else ""
    return cancel_change(rules, record, f"the change was cancelled after run {asked}{before}", now)


def cancel_change(rules: Rules, record: Record, error: str, now: float) -> Record:
    """For a record whose last run is the cancelled one."""
    assert record.runs.last_run
    record = replace(
        record,
        runs=replace(record.runs, cancel=record.runs.last_run.id, next_run=None),
        retry=replace(record.retry, interrupted=True),
        progress=replace(record.progress, stale_checksums=True),
    )
    if rules.machine.states[record.state].on_error not in (None, record.state):
        return take_on_error(rules, record, error, now)
    return replace(record, retry=replace(record.retry, error=error, permanent=True, cancelled=True))


def stays_cancelled(seen: Observation, record: Record) -> bool:
    """Only a person resumes it. A run that did harm may well have changed its own dependency."""
    last = record.runs.last_run
    edited = last is None or last.inputs.generation != seen.inputs.generation
    return record.retry.cancelled and not (edited or seen.requested)


def _under_way(rules: Rules, record: Record, last: RunRecord) -> bool:
    """Whether more runs of the change that `last` belongs to are to come."""
    retry = record.retry
    if retry.permanent or (last.state in _DELETION) != (record.state in _DELETION):
        return False
    if retry.failures:
        return True
    # A state that was entered through `onError`, or a halted one, deals with a failure.
    if retry.error or rules.machine.states[record.state].halted:
        return False
    return record.progress.tracker is None
