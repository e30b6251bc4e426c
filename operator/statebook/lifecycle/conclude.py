"""What an object's record becomes when a run ends."""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from statebook.lifecycle.backoff import backoff
from statebook.lifecycle.decide import decide
from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.facts import Facts, shorten
from statebook.lifecycle.identity import with_id
from statebook.lifecycle.machine import CREATING, DELETED, IMPORT_REQUESTED, INITIAL, State
from statebook.lifecycle.observation import Observation, value_at
from statebook.lifecycle.record import Child, NextRun, Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason
from statebook.lifecycle.transitions import enter, take_on_error


@dataclass(frozen=True)
class Outcome:
    facts: Facts = field(default_factory=Facts)
    failure: str | None = None
    interrupted: bool = False
    children: tuple[Child, ...] = ()
    """All of them, as the run left them."""


def conclude(
    rules: Rules,
    before: Observation,
    after: Observation,
    outcome: Outcome,
    now: float,
    jitter: float = 0.0,
) -> tuple[Hold, Facts]:
    """What to write, with the facts that go into the same write.

    `before` is the object that the run was given, and `after` the one about to be written.
    """
    facts, state = outcome.facts, rules.machine.states[after.record.state]
    record = _end_run(before, after, outcome, now)
    target = facts.next_state or _default(rules, state, record)
    saved = Facts(conditions=facts.conditions)
    if error := outcome.failure or facts.problem or _illegal(rules, state, target):
        record = _fail(rules, record, outcome, shorten(error), now, jitter)
    elif target != state.name and _guarded_field_changed(rules, target, before, after):
        record = replace(
            record,
            owned=record.owned or state.name == rules.machine.initial,
            next_run=NextRun(now, Reason.SPEC_CHANGED),
            request=after.record.request,
        )
    else:
        record = _succeed(rules, before, record, facts)
        saved = replace(saved, checksums=facts.checksums)
        if target != state.name:
            record = enter(record, target, now, jitter)
        if target == INITIAL != state.name:
            # The upstream is gone. Without an id, whatever takes its name next is not ours.
            record = replace(record, owned=record.external_id is not None or state.name == CREATING)
            saved = replace(saved, checksums={})
        record = _plan(rules, state, replace(record, message=facts.message or ""), facts, now)
    if record.tracker == after.inputs:
        record = replace(record, echoes=0)
    # Looking one step ahead lets Stalled appear in the same write as its cause.
    ahead = decide(rules, replace(after, record=record), now, "")
    return ahead if isinstance(ahead, Hold) else Hold(record), saved


def _end_run(before: Observation, after: Observation, outcome: Outcome, now: float) -> Record:
    record, run = with_id(after, outcome.facts.external_id), after.record.running
    assert run
    copied = after.annotations.external.get("id") == record.external_id
    return replace(
        record,
        running=None,
        last_run=replace(run, finished_at=now, request=None),
        request=run.request,
        former_id=None if copied else record.former_id,
        children=outcome.children,
        echoes=record.echoes + (before.inputs != after.inputs),
    )


def _default(rules: Rules, state: State, record: Record) -> str:
    if state.settled and (record.tracker == record.change or record.just_imported):
        return state.name
    return next((name for name in state.defaults if _can_enter(rules, name)), state.name)


def _can_enter(rules: Rules, name: str) -> bool:
    state = rules.machine.states[name]
    return state.settled or state.halted or name == DELETED or name in rules.playbooks


def _illegal(rules: Rules, state: State, target: str) -> str | None:
    if target == state.name:
        return None
    prefix = f'fact statebook_next_state is "{target}"'
    if target not in rules.machine.states:
        near = get_close_matches(target, rules.machine.states, n=1)
        return f"{prefix}, which is no state" + (f'; did you mean "{near[0]}"?' if near else "")
    if target not in state.next:
        allowed = ", ".join(dict.fromkeys((state.name, *state.next)))
        return f"{prefix}, but {state.name} may only go to {allowed}"
    return None if _can_enter(rules, target) else f"{prefix}, which has no playbook in watches.yaml"


def _fail(
    rules: Rules, record: Record, outcome: Outcome, error: str, now: float, jitter: float
) -> Record:
    record = replace(record, interrupted=record.interrupted or outcome.interrupted)
    if rules.machine.states[record.state].on_error not in (None, record.state):
        return take_on_error(rules, record, error, now, jitter)
    failures, permanent = record.failures + 1, outcome.facts.permanent_error
    return replace(
        record,
        failures=failures,
        error=error,
        permanent=permanent,
        stale_checksums=True,
        next_run=None if permanent else NextRun(now + backoff(failures, jitter), Reason.RETRY),
    )


def _guarded_field_changed(
    rules: Rules, target: str, before: Observation, after: Observation
) -> bool:
    return any(
        value_at(before.object, path) != value_at(after.object, path)
        for guard in rules.guards
        if target in guard.locked_in
        for path in guard.fields
    )


def _succeed(rules: Rules, before: Observation, record: Record, facts: Facts) -> Record:
    imported = record.state == IMPORT_REQUESTED and facts.next_state != IMPORT_REQUESTED
    if imported:
        named = before.annotations.external.get("id") or None
        record = replace(
            record,
            external_id=record.external_id or named,
            imported_as=named,
            importing=None,
            change=before.inputs,
            superseded=False,
        )
    return replace(
        record,
        failures=0,
        error=None,
        interrupted=False,
        owned=record.owned or imported or record.state == rules.machine.initial,
        just_imported=imported,
        stale_checksums=record.stale_checksums and facts.checksums is None,
    )


def _plan(rules: Rules, left: State, record: Record, facts: Facts, now: float) -> Record:
    """Set the next run of an object whose playbook in state `left` has succeeded."""
    state, wait = rules.machine.states[record.state], facts.requeue_after
    moved = state is not left
    if state.settled:
        return _settle(rules, left, record, wait, now)
    if state.name == DELETED or (state.halted and not moved):
        return replace(record, next_run=None)
    if not moved:
        wait = rules.poll_interval if wait is None else wait
        return replace(record, next_run=NextRun(now + wait, Reason.POLL))
    assert record.next_run
    at = max(record.next_run.at, now + (wait or 0))
    return replace(record, next_run=NextRun(at, Reason.TRANSITION))


def _settle(rules: Rules, left: State, record: Record, wait: float | None, now: float) -> Record:
    assert record.change and record.last_run
    if record.state in rules.playbooks:
        if left.halted:
            return record  # `enter` has planned the settled playbook, with backoff on a loop
        if record.superseded or record.just_imported:
            edit = record.last_run.inputs.change_since(record.change)
            catch_up = NextRun(now, edit or Reason.TRANSITION)
            return replace(record, next_run=catch_up, visited=(), laps=0)
    return replace(
        record,
        tracker=record.change,
        next_run=None if wait is None else NextRun(now + wait, Reason.POLL),
        stale_checksums=False,
        visited=(),
        laps=0,
    )
