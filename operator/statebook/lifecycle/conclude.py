"""What an object's record becomes when a run ends.

1. Close the run. Its id and its children are kept however it ended.
2. Choose the next state: the playbook's `statebook_next_state`, or else the machine's default.
3. If the run failed, set a bad fact or asked for a move that the machine forbids, take `onError`
   or plan a retry. A cancelled run gets no retry.
4. If the next state locks a field that was edited during the run, stay and run again.
   Stay too if the run relied on an object that is terminating, and run again once that has gone.
5. Otherwise the run succeeded: clear its failures, note what it owns, and move.
6. Plan the next run. In a settled state, set the tracker, unless the inputs changed on the way.

For a kind with hosts, `hosts/results.py` first says whether their failures count, and then records
them. It also concludes a run of the `removed` playbook, which is no part of any state.
"""

from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from statebook.lifecycle.cancelling import cancel_change
from statebook.lifecycle.counts import Counts
from statebook.lifecycle.facts import Facts, shorten
from statebook.lifecycle.hosts.plan import is_removal
from statebook.lifecycle.hosts.results import after_removal, after_state_run, judge
from statebook.lifecycle.hosts.values import HostsOutcome
from statebook.lifecycle.identity import with_id
from statebook.lifecycle.machine import CREATING, DELETED, IMPORT_REQUESTED, INITIAL, State
from statebook.lifecycle.observation import Observation, value_at
from statebook.lifecycle.record import Child, NextRun, Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import plan_poll
from statebook.lifecycle.terminating import Terminating
from statebook.lifecycle.tracker import Reason
from statebook.lifecycle.transitions import enter, take_on_error


@dataclass(frozen=True)
class Outcome:
    facts: Facts = field(default_factory=Facts)
    failure: str | None = None
    interrupted: bool = False
    changed: bool = False
    """A task reported a change."""
    children: tuple[Child, ...] = ()
    """All of them, as the run left them."""
    terminating: tuple[Terminating, ...] = ()
    cancelled: bool = False
    seconds: float | None = None
    counts: Counts | None = None
    hosts: HostsOutcome = field(default_factory=HostsOutcome)


def conclude(
    rules: Rules,
    before: Observation,
    after: Observation,
    outcome: Outcome,
    now: float,
    jitter: float = 0.0,
) -> tuple[Record, Facts]:
    """The record to write, with the facts that go into the same write.

    `before` is the object that the run was given, and `after` the one about to be written.
    """
    if rules.hosts is None:
        return _conclude_state(rules, before, after, outcome, now, jitter)
    failure = judge(rules.hosts, after.record, outcome.hosts, outcome.failure)
    if is_removal(after.record.runs.running):
        error = shorten(failure or outcome.facts.problem or "")
        closed = _close_run(before, after, outcome, now).runs.last_run
        runs = replace(after.record.runs, last_removal=closed)
        record = replace(after.record, runs=runs, children=outcome.children)
        cancelled = outcome.cancelled and bool(error)
        record = after_removal(rules, before, record, outcome.hosts, error, now, cancelled)
        return record, Facts(conditions=outcome.facts.conditions)
    judged = replace(outcome, failure=failure)
    record, saved = _conclude_state(rules, before, after, judged, now, jitter)
    return after_state_run(after.record, record, outcome.hosts, bool(record.retry.error)), saved


def _conclude_state(
    rules: Rules,
    before: Observation,
    after: Observation,
    outcome: Outcome,
    now: float,
    jitter: float,
) -> tuple[Record, Facts]:
    facts, state = outcome.facts, rules.machine.states[after.record.state]
    # A deletion is there to see things go, and a halted state waits for a person.
    terminating = () if after.deleting or state.halted else outcome.terminating
    record = replace(_close_run(before, after, outcome, now), terminating=terminating)
    target = facts.next_state or _default(rules, state, record)
    saved = Facts(conditions=facts.conditions)
    if outcome.failure and outcome.cancelled:
        record = cancel_change(rules, record, shorten(outcome.failure), now)
    elif error := outcome.failure or facts.problem or _forbidden(rules, state, target):
        record = _fail(rules, record, outcome, shorten(error), now, jitter)
    elif target != state.name and _locked_field_changed(rules, target, before, after):
        # The request stays unanswered too, so the next run starts as this one did.
        planned = NextRun(now, Reason.SPEC_CHANGED)
        runs = replace(record.runs, next_run=planned, request=after.record.runs.request)
        record = _own(replace(record, runs=runs), state.name == rules.machine.initial)
    elif any(each.needed for each in terminating) and _is_progress(rules, state, target):
        record = _await_terminating(rules, record, facts, now)
    else:
        record = _succeed(before, record, facts)
        # A first run that only waits has shown nothing of whose the upstream is.
        acted = outcome.changed or target != state.name or state.settled
        record = _own(record, state.name == rules.machine.initial and acted)
        saved = replace(saved, checksums=facts.checksums)
        if target != state.name:
            record = enter(rules, record, target, now, jitter)
        if target == INITIAL and state.name != INITIAL:
            record, saved = _upstream_gone(record), replace(saved, checksums={})
        record = _plan(rules, state, replace(record, message=facts.message or ""), facts, now)
    if record.progress.tracker == after.inputs:
        record = replace(record, throttle=replace(record.throttle, self_triggered=0))
    return record, saved


def _close_run(before: Observation, after: Observation, outcome: Outcome, now: float) -> Record:
    record, run = with_id(after, outcome.facts.external_id), after.record.runs.running
    assert run
    upstream, throttle = record.upstream, record.throttle
    if after.annotations.external.get("id") == upstream.external_id:
        upstream = replace(upstream, former_id=None)
    if before.inputs != after.inputs:
        throttle = replace(throttle, self_triggered=throttle.self_triggered + 1)
    finished = replace(run, finished_at=now, request=None, task=None)
    finished = replace(finished, seconds=outcome.seconds, counts=outcome.counts)
    runs = replace(record.runs, running=None, last_run=finished, request=run.request)
    return replace(
        record, runs=runs, upstream=upstream, throttle=throttle, children=outcome.children
    )


def _default(rules: Rules, state: State, record: Record) -> str:
    progress = record.progress
    if state.settled and (progress.tracker == progress.change or progress.just_imported):
        return state.name
    return next((name for name in state.defaults if _can_enter(rules, name)), state.name)


def _can_enter(rules: Rules, name: str) -> bool:
    state = rules.machine.states[name]
    return state.settled or state.halted or name == DELETED or name in rules.playbooks


def _forbidden(rules: Rules, state: State, target: str) -> str | None:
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
    retry = replace(record.retry, interrupted=record.retry.interrupted or outcome.interrupted)
    if rules.machine.states[record.state].on_error not in (None, record.state):
        return take_on_error(rules, replace(record, retry=retry), error, now, jitter)
    failures, permanent = retry.failures + 1, outcome.facts.permanent_error
    planned = None if permanent else NextRun(now + rules.backoff(failures, jitter), Reason.RETRY)
    return replace(
        record.planning(planned),
        retry=replace(retry, failures=failures, error=error, permanent=permanent),
        progress=replace(record.progress, stale_checksums=True),
    )


def _locked_field_changed(
    rules: Rules, target: str, before: Observation, after: Observation
) -> bool:
    return any(
        value_at(before.object, path) != value_at(after.object, path)
        for guard in rules.guards
        if target in guard.locked_in
        for path in guard.fields
    )


def _is_progress(rules: Rules, state: State, target: str) -> bool:
    """A playbook that polls, or that gives up, claims nothing about its children."""
    return state.settled if target == state.name else not rules.machine.states[target].halted


def _await_terminating(rules: Rules, record: Record, facts: Facts, now: float) -> Record:
    """The run's work will not last, so it counts for nothing but what it has made upstream."""
    wait = facts.requeue_after
    poll = None if wait is None else NextRun(now + max(wait, rules.poll_interval), Reason.POLL)
    record = replace(
        record.planning(poll),
        retry=replace(record.retry, failures=0, error=None),
        progress=replace(record.progress, stale_checksums=True),
    )
    return _own(record, record.state == rules.machine.initial)


def _succeed(before: Observation, record: Record, facts: Facts) -> Record:
    progress, upstream = record.progress, record.upstream
    imported = record.state == IMPORT_REQUESTED and facts.next_state != IMPORT_REQUESTED
    if imported:
        named = before.annotations.external.get("id") or None
        external_id = upstream.external_id or named
        upstream = replace(upstream, external_id=external_id, imported_as=named, importing=None)
        progress = replace(progress, change=before.inputs, superseded=False)
    stale = progress.stale_checksums and facts.checksums is None
    record = replace(
        record,
        upstream=upstream,
        progress=replace(progress, just_imported=imported, stale_checksums=stale),
        retry=replace(record.retry, failures=0, error=None, interrupted=False),
    )
    return _own(record, imported)


def _own(record: Record, earned: bool) -> Record:
    upstream = replace(record.upstream, owned=True, record_lost=False)
    return replace(record, upstream=upstream) if earned else record


def _upstream_gone(record: Record) -> Record:
    """Without an id, whatever takes the upstream's name next is not ours."""
    owned = record.upstream.external_id is not None or record.previous_state == CREATING
    return replace(record, upstream=replace(record.upstream, owned=owned))


def _plan(rules: Rules, ran: State, record: Record, facts: Facts, now: float) -> Record:
    """Set the next run of an object whose playbook in the state `ran` has succeeded."""
    state, wait = rules.machine.states[record.state], facts.requeue_after
    moved = state is not ran
    if state.settled:
        return _settle(rules, ran, record, wait, now)
    if state.name == DELETED or (state.halted and not moved):
        return record.planning(None)
    if not moved:
        return plan_poll(rules, record, wait, now)
    assert record.runs.next_run
    at = max(record.runs.next_run.at, now + (wait or 0))
    return record.planning(NextRun(at, Reason.TRANSITION))


def _settle(rules: Rules, ran: State, record: Record, wait: float | None, now: float) -> Record:
    progress, last = record.progress, record.runs.last_run
    assert progress.change and last
    has_playbook = record.state in rules.playbooks
    if has_playbook and ran.halted:
        return record  # `enter` has planned the settled playbook, with backoff on a loop
    record = replace(record, throttle=record.throttle.afresh())
    if has_playbook and (progress.superseded or progress.just_imported):
        edit = last.inputs.change_since(progress.change)
        return record.planning(NextRun(now, edit or Reason.TRANSITION))
    return replace(
        plan_poll(rules, record, wait, now),
        progress=replace(progress, tracker=progress.change, stale_checksums=False),
    )
