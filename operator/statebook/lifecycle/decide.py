"""What to do about an object, from what it says now and never from how it got there."""

from dataclasses import replace

from statebook.lifecycle.annotations import DELETION_POLICY, RECONCILE_AT
from statebook.lifecycle.decisions import Decision, Hold, Ignore, Release, Start
from statebook.lifecycle.durations import format_duration
from statebook.lifecycle.identity import follow_import, id_conflict, is_copy
from statebook.lifecycle.intent import intend
from statebook.lifecycle.machine import DELETED, DELETION_REQUESTED, IMPORT_REQUESTED, State
from statebook.lifecycle.observation import MissingDependency, Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import next_run, throttle_note
from statebook.lifecycle.transitions import deadline_of, enter, take_on_error

_ASK_AGAIN = f"Edit the spec, or set {RECONCILE_AT} to a new value."
_LEAVE = f"To delete it and leave the upstream alone, set {DELETION_POLICY}: orphan."


def decide(rules: Rules, seen: Observation, now: float, run_id: str) -> Decision:
    if seen.deleting:
        return _decide_deletion(rules, seen, now, run_id)
    if not seen.context.selected:
        return Ignore()
    if hold := _barred(rules, seen):
        return hold
    record = follow_import(rules, seen, now)
    if conflict := id_conflict(rules, seen, record):
        return _stall(seen, record, conflict)
    if record.state not in rules.machine.states:
        fix = "Declare it in watches.yaml again until its objects have left it."
        return _stall(seen, record, f"The state {record.state} no longer exists. {fix}")
    return _advance(rules, seen, record, now, run_id)


def wants_finalizer(rules: Rules, seen: Observation, decision: Decision) -> bool:
    """Orphaning needs one too: without it the children are collected before we hear of it."""
    has_work = DELETION_REQUESTED in rules.playbooks or seen.annotations.orphan
    began = seen.record.attempted or isinstance(decision, Start)
    return has_work and began and not seen.deleting


def _decide_deletion(rules: Rules, seen: Observation, now: float, run_id: str) -> Decision:
    record = seen.record
    if not seen.has_finalizer:
        return Ignore()
    if record.state == DELETED:
        return Release(record, seen.annotations.orphan)
    deleted = replace(enter(record, DELETED, now), next_run=None, running=None)
    if seen.annotations.orphan and not seen.unreadable:  # only the record knows the children
        return Release(deleted, orphan=True)
    if hold := _barred(rules, seen):
        return hold
    if problem := seen.annotations.bad_deletion_policy:
        return _stall(seen, record, problem)
    nothing_made = not record.attempted or record.state == IMPORT_REQUESTED or is_copy(seen)
    if nothing_made or DELETION_REQUESTED not in rules.playbooks:
        return Release(deleted)
    under_way = (DELETION_REQUESTED, *rules.machine.states[DELETION_REQUESTED].next)
    if record.state not in under_way or record.state not in rules.playbooks:
        record = enter(replace(record, visited=(), echoes=0), DELETION_REQUESTED, now)
    return _advance(rules, seen, record, now, run_id)


def _barred(rules: Rules, seen: Observation) -> Hold | None:
    if problem := seen.unreadable or seen.annotations.bad_policy:
        return _stall(seen, seen.record, problem)
    if seen.annotations.skip:
        note = f"Nothing runs while {rules.names.policy_annotation} is skip."
        return Hold(seen.record, waiting=note if seen.deleting else None, note=note)
    return None


def _advance(rules: Rules, seen: Observation, record: Record, now: float, run_id: str) -> Decision:
    state = rules.machine.states[record.state]
    deadline = deadline_of(state, record)
    if deadline is not None and now >= deadline:
        error = f"{state.name} passed its deadline of {format_duration(state.deadline or 0)}"
        error += f": {record.message}" if record.message else ""
        cut_short = record.interrupted or record.running is not None
        record = replace(record, running=None, interrupted=cut_short)
        return Hold(take_on_error(rules, record, error, now), until=now)
    if state.name not in rules.playbooks:
        return _without_playbook(seen, record, state, now)
    if missing := [a for a in seen.context.missing if a.needed_for_deletion or not seen.deleting]:
        return _await_dependencies(seen, record, missing, deadline)
    due = next_run(state, seen, record, now)
    if due is None:
        return _at_rest(seen, record, state)
    if due.at > now:
        until = min(due.at, deadline or due.at)
        return Hold(record, until=until, note=throttle_note(seen, record))
    time_left = None if deadline is None else deadline - now
    return Start(intend(rules, seen, record, due.reason, now, run_id), due.reason, time_left)


def _at_rest(seen: Observation, record: Record, state: State) -> Hold:
    if record.permanent:
        fix = f"{_ASK_AGAIN} {_LEAVE}" if seen.deleting else _ASK_AGAIN
        return _stall(seen, record, f"{_sentence(record.error)} It will not be retried. {fix}")
    if state.halted:
        why = _sentence(record.message or record.cause or "Its playbook gave no cause")
        return _stall(seen, record, f"Halted in {state.name}: {why} {_ASK_AGAIN}")
    return Hold(record)


def _without_playbook(seen: Observation, record: Record, state: State, now: float) -> Hold:
    if state.settled or state.halted:
        record = replace(record, next_run=None)
    acted_on = record.tracker or (record.last_run.inputs if record.last_run else seen.inputs)
    edited = seen.inputs.generation != acted_on.generation
    if state.halted and state.next and (edited or seen.requested):
        resumed = replace(record, visited=(), request=seen.annotations.request)
        return Hold(enter(resumed, state.next[0], now), until=now)
    if state.halted:
        return _at_rest(seen, record, state)
    if not state.settled or record.tracker is None:
        return _stall(seen, record, f"{state.name} has no playbook. Add one to watches.yaml.")
    if edited:
        fix = "Delete the object and create it again."
        problem = f"The spec was edited, and {state.name} has no playbook to apply it."
        return _stall(seen, record, f"{problem} {fix}")
    return Hold(record)


def _await_dependencies(
    seen: Observation, record: Record, missing: list[MissingDependency], until: float | None
) -> Hold:
    message = " ".join([*(absence.message for absence in missing), *[_LEAVE] * seen.deleting])
    if any(absence.needs_edit for absence in missing):
        return replace(_stall(seen, record, message), until=until)
    return Hold(replace(record, generation=seen.inputs.generation), until=until, waiting=message)


def _stall(seen: Observation, record: Record, message: str) -> Hold:
    return Hold(replace(record, generation=seen.inputs.generation), stalled=message)


def _sentence(text: str | None) -> str:
    return f"{(text or '').rstrip('. ')}."
