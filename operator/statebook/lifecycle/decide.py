"""What to do about an object, from what it says now and never from how it got there.

1. Ignore it if another operator manages it, or if it is being deleted and lacks our finalizer.
2. Correct a record that was lost, restored from a backup, or stamped by a wrong clock.
   Then answer a request to cancel: see `cancelling.py`.

For a live object:

3. Hold it if its record cannot be read, its policy says to skip it, or it is too large or deep.
4. Start, correct or withdraw an import, as its annotations say.
5. Stall it if a run could touch another object's upstream, or its state no longer exists.

For an object that is being deleted:

6. Release it if it is orphaned or cleaned up. Otherwise step 3 applies, but for size and depth.
7. Release it if its record shows that it never made anything. If that record is in doubt, stall it.
8. Hold it while others use it. Then move it to DeletionRequested, unless that is under way.

Then for both:

9. Stall it if it was cancelled. Take `onError` if the state's deadline has passed.
10. Hold it if the state has no playbook, or a dependency is missing or part of a cycle.
11. Record its hosts, as `hosts/plan.py` describes.
12. Ask `schedule.py` when the next run is due. Start it, or hold the object until then.
    `waiting.py` holds a run that is due while a dependency is not ready, or not yet protected.
13. `changes/gate.py` may turn that start into a preview, or hold it for an approval or a rollout.
"""

from dataclasses import replace
from functools import partial

from statebook.lifecycle.annotations import DELETION_POLICY, RECONCILE_AT
from statebook.lifecycle.cancelling import answer_cancel, stays_cancelled
from statebook.lifecycle.changes.gate import gate
from statebook.lifecycle.decisions import Decision, Hold, Ignore, Release, Start
from statebook.lifecycle.durations import format_duration
from statebook.lifecycle.hosts.plan import next_removal, record_hosts, start_removal
from statebook.lifecycle.identity import follow_import, forgotten_upstream, id_conflict, is_copy
from statebook.lifecycle.machine import DELETED, DELETION_REQUESTED, IMPORT_REQUESTED, State
from statebook.lifecycle.managers import manages, with_this_manager
from statebook.lifecycle.observation import MissingDependency, Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.recovery import recover
from statebook.lifecycle.rollout.standing import with_trial
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import next_run, throttle_note
from statebook.lifecycle.start import begin_run, commit_to_change
from statebook.lifecycle.tracker import Reason
from statebook.lifecycle.transitions import deadline_of, enter, enter_at_once, take_on_error
from statebook.lifecycle.waiting import await_related, await_users, cycle, with_relations

_ASK_AGAIN = f"Edit the spec, or set {RECONCILE_AT} to a new value."
_LEAVE = f"To delete it and leave the upstream alone, set {DELETION_POLICY}: orphan."


def decide(rules: Rules, seen: Observation, now: float, run_id: str) -> Decision:
    if seen.deleting and not seen.has_finalizer:
        return Ignore()
    if not manages(seen) and not (seen.selected and seen.annotations.orphan):
        return Ignore(_left_to_its_manager(seen) if seen.selected else None)
    record = seen.record
    if not seen.unreadable:
        record = answer_cancel(rules, seen, recover(rules, seen, now), now)
    if not seen.deleting:
        record = with_this_manager(seen, record)
    freely = partial(decide_freely, rules, now=now, run_id=run_id)
    gated = gate(rules, replace(seen, record=record), freely, now, run_id)
    return with_trial(rules, seen, with_relations(seen, gated))


def decide_freely(rules: Rules, seen: Observation, now: float, run_id: str) -> Decision:
    """Steps 3 to 12: what would be done without change control."""
    if seen.deleting:
        return _decide_deletion(rules, seen, now, run_id)
    if hold := _blocked(rules, seen):
        return hold
    if seen.context.refused:
        return _stall(seen, seen.record, seen.context.refused)
    record = follow_import(rules, seen, seen.record, now)
    if conflict := id_conflict(rules, seen, record):
        return _stall(seen, record, conflict)
    if record.state not in rules.machine.states:
        fix = "Declare it in watches.yaml again until its objects have left it."
        return _stall(seen, record, f"The state {record.state} no longer exists. {fix}")
    return _advance(rules, seen, record, now, run_id)


def hold_after_run(rules: Rules, seen: Observation, record: Record, now: float) -> Hold:
    """Looks one step past a concluded `record`, so that Stalled is written with its cause."""
    ahead = decide(rules, replace(seen, record=record), now, "")
    # A preview needs an id and a slot, so it is left to the next step.
    if isinstance(ahead, Hold) and ahead.record.changes.preview == record.changes.preview:
        return ahead
    return Hold(record)


def _left_to_its_manager(seen: Observation) -> str:
    return (
        f"Its deletion is left to the operator that selects {seen.record.managers[-1]}, which "
        f"managed it last. If that one is gone, give it labels that match both. {_LEAVE}"
    )


def _decide_deletion(rules: Rules, seen: Observation, now: float, run_id: str) -> Decision:
    record = seen.record
    if record.state == DELETED:
        return Release(record, seen.annotations.orphan)
    deleted = enter(rules, record, DELETED, now)
    deleted = replace(deleted, runs=replace(deleted.runs, next_run=None, running=None))
    if seen.annotations.orphan and not seen.unreadable:  # only the record knows the children
        return Release(deleted, orphan=True)
    if hold := _blocked(rules, seen):
        return hold
    if problem := seen.annotations.bad_deletion_policy:
        return _stall(seen, record, problem)
    if is_copy(seen) or DELETION_REQUESTED not in rules.playbooks:
        return Release(deleted)
    if doubt := forgotten_upstream(seen):
        fix = "Restore its status, or else remove the upstream yourself."
        return _stall(seen, record, f"{doubt} {fix} {_LEAVE}")
    if not record.upstream.attempted or record.state == IMPORT_REQUESTED:
        return Release(deleted)
    if hold := await_users(seen, record):
        return hold
    under_way = (DELETION_REQUESTED, *rules.machine.states[DELETION_REQUESTED].next)
    if record.state not in under_way or record.state not in rules.playbooks:
        record = replace(record, throttle=replace(record.throttle, self_triggered=0))
        record = enter_at_once(rules, record, DELETION_REQUESTED, now)
    return _advance(rules, seen, record, now, run_id)


def _blocked(rules: Rules, seen: Observation) -> Hold | None:
    if problem := seen.unreadable or seen.annotations.bad_policy:
        return _stall(seen, seen.record, problem)
    if seen.annotations.skip:
        note = f"Nothing runs while {rules.names.policy_annotation} is skip."
        return Hold(seen.record, waiting=note if seen.deleting else None, note=note)
    return None


def _advance(rules: Rules, seen: Observation, record: Record, now: float, run_id: str) -> Decision:
    state = rules.machine.states[record.state]
    if stays_cancelled(seen, record):
        return _nothing_due(seen, record, state)
    deadline = deadline_of(state, record)
    if deadline is not None and now >= deadline:
        return Hold(_past_deadline(rules, record, state, now), until=now)
    if state.name not in rules.playbooks:
        resting = _without_playbook(rules, seen, record, now)
        if resting.stalled or not (state.settled and rules.hosts and record.hosts.departed):
            return resting
    if missing := [m for m in seen.context.missing if m.needed_for_deletion or not seen.deleting]:
        return _await_dependencies(seen, record, missing, deadline)
    if not seen.deleting and (problem := cycle(seen)):
        return replace(_stall(seen, record, problem), until=deadline)
    if isinstance(recorded := record_hosts(rules, seen, record), Hold):
        return replace(recorded, until=deadline)
    record = recorded
    due = next_run(rules, seen, record, now) if state.name in rules.playbooks else None
    due = next_removal(rules, seen, record, due, now) or due
    if due is None:
        return _nothing_due(seen, record, state)
    if due.at > now:
        until = min(due.at, deadline or due.at)
        return Hold(record, until=until, note=throttle_note(rules, seen, record))
    if hold := await_related(seen, record, due.reason, now, deadline):
        return hold
    if busy := seen.context.hosts.busy:
        return Hold(record, until=deadline, note=busy)
    if due.reason is Reason.HOSTS_REMOVED:
        return start_removal(seen, record, now, run_id)
    record = begin_run(rules, seen, record, due.reason, now, run_id)
    record = commit_to_change(rules, seen, record, due.reason, now)
    return Start(record, due.reason, None if deadline is None else deadline - now)


def _past_deadline(rules: Rules, record: Record, state: State, now: float) -> Record:
    error = f"{state.name} passed its deadline of {format_duration(state.deadline or 0)}"
    error += f": {record.message}" if record.message else ""
    if record.runs.running:  # its operator died, and the run is not repeated
        record = replace(
            record,
            runs=replace(record.runs, running=None),
            retry=replace(record.retry, interrupted=True),
        )
    return take_on_error(rules, record, error, now)


def _nothing_due(seen: Observation, record: Record, state: State) -> Hold:
    if record.retry.permanent:
        fix = f"{_ASK_AGAIN} {_LEAVE}" if seen.deleting else _ASK_AGAIN
        error = _sentence(record.retry.error)
        return _stall(seen, record, f"{error} It will not be retried. {fix}")
    if state.halted:
        why = _sentence(record.message or record.retry.cause or "Its playbook gave no cause")
        return _stall(seen, record, f"Halted in {state.name}: {why} {_ASK_AGAIN}")
    return Hold(record)


def _without_playbook(rules: Rules, seen: Observation, record: Record, now: float) -> Hold:
    """An object can rest in a settled or halted state. Any other needs its playbook back."""
    state, last = rules.machine.states[record.state], record.runs.last_run
    if state.settled or state.halted:
        record = record.planning(None)
    acted_on = record.progress.tracker or (last.inputs if last else seen.inputs)
    edited = seen.inputs.generation != acted_on.generation
    if state.halted and state.next and (edited or seen.requested):
        resumed = replace(record, runs=replace(record.runs, request=seen.annotations.request))
        return Hold(enter_at_once(rules, resumed, state.next[0], now), until=now)
    if state.halted:
        return _nothing_due(seen, record, state)
    if not state.settled or record.progress.tracker is None:
        return _stall(seen, record, f"{state.name} has no playbook. Add one to watches.yaml.")
    if edited:
        fix = "Delete the object and create it again."
        problem = f"The spec was edited, and {state.name} has no playbook to apply it."
        return _stall(seen, record, f"{problem} {fix}")
    return Hold(record)


def _await_dependencies(
    seen: Observation, record: Record, missing: list[MissingDependency], until: float | None
) -> Hold:
    message = " ".join(each.message for each in missing)
    if seen.deleting:  # most often its namespace is going, and has taken the dependency first
        restore = "Create it again, or remove the upstream yourself if the namespace is going."
        message += f" {restore} {_LEAVE}"
    if seen.deleting or any(each.needs_edit for each in missing):
        return replace(_stall(seen, record, message), until=until)
    return Hold(replace(record, generation=seen.inputs.generation), until=until, waiting=message)


def _stall(seen: Observation, record: Record, message: str) -> Hold:
    return Hold(replace(record, generation=seen.inputs.generation), stalled=message)


def _sentence(text: str | None) -> str:
    return f"{(text or '').rstrip('. ')}."
