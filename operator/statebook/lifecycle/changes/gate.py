"""Stands between the decision to run a playbook and the real run.

1. Forget a preview that a crash cut short, and a plan whose inputs have changed.
2. A run that would apply a change that needs approval:
   a. is previewed, which makes a plan;
   b. waits until the annotation names that plan, unless the plan is to do nothing;
   c. is previewed again, and goes back to b if that shows something else;
   d. starts, and its inputs are the approved ones from then on.
3. A preview that a person asks for comes before any other run.
4. With `drift: report`, a run for drift or a reapply is only a preview.
5. A run that a rollout has not reached waits.

Guarantees
- Every `Start` passes through here, whatever its reason, so none is given unapproved inputs.
- What `decide` prepared for a run, such as a move to DeletionRequested or a new list of hosts, is
  stored only when that run starts. So an edit that is taken back leaves no trace.
"""

from collections.abc import Callable
from dataclasses import replace

from statebook.lifecycle.changes.drift import is_only_reported
from statebook.lifecycle.changes.inputs import (
    approve_present_inputs,
    approved_so_far,
    awaiting_approval,
    basis_of,
    is_cleared,
)
from statebook.lifecycle.changes.values import Change, Changes, Findings, PreviewRecord
from statebook.lifecycle.decisions import Decision, Hold, Preview, Start
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.protection import not_admitted
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason
from statebook.lifecycle.transitions import deadline_of

FRESH_FOR = 300.0
"""A run that starts later than this after its plan was confirmed is previewed once more."""

Decide = Callable[[Observation], Decision]


def gate(rules: Rules, seen: Observation, decide: Decide, now: float, run_id: str) -> Decision:
    """`decide` says what would be done without change control."""
    seen = replace(seen, record=replace(seen.record, changes=_tidied(rules, seen)))
    due = decide(seen)
    if not isinstance(due, Hold | Start) or seen.unreadable:
        return due
    changes = awaiting_approval(rules, seen)
    state = rules.machine.states.get(seen.record.state)
    # A change that waits does not resume a halted object, or the next state's deadline would run.
    if changes and state and state.halted:
        resumed = _after_moves(seen, due, decide, now)
        due = resumed if isinstance(resumed, Start) else due
    if isinstance(due, Hold):
        if changes:
            due = replace(due, record=replace(due.record, hosts=seen.record.hosts))
        return _on_request(seen, due, decide, now, run_id) if seen.asks_for_preview else due
    deadline = deadline_of(rules.machine.states[due.record.state], seen.record)
    until = deadline if due.record.state == seen.record.state else None
    held = Hold(replace(seen.record, generation=seen.inputs.generation), until)
    if changes:
        return _through_approval(rules, seen, held, due, now, run_id)
    if seen.asks_for_preview:
        return _preview(seen, held, due, now, run_id)
    if seen.context.paced:
        return replace(held, note=seen.context.paced)
    if is_only_reported(rules, seen, due.reason):
        return _preview(seen, held, due, now, run_id)
    return _let_through(rules, seen, due, None)


def _tidied(rules: Rules, seen: Observation) -> Changes:
    changes, plan = seen.record.changes, seen.record.changes.plan
    # Inputs that could not all be read say nothing against a plan.
    known = not (seen.context.refused or seen.unreadable)
    if plan and known and (plan.basis != basis_of(seen) or not awaiting_approval(rules, seen)):
        plan = None
    return Changes(
        preview=None if changes.previewing else changes.preview,
        plan=plan,
        approved=approved_so_far(seen, seen.record) if rules.approval else None,
        drift_report=changes.drift_report if rules.report_drift else None,
    )


def _after_moves(seen: Observation, due: Decision, decide: Decide, now: float) -> Decision:
    """Passing a deadline, and leaving a halted state without a playbook, each take a step."""
    left = {seen.record.state}
    while isinstance(due, Hold) and due.until == now and due.record.state not in left:
        left.add(due.record.state)
        due = decide(replace(seen, record=due.record))
    return due


def _through_approval(
    rules: Rules, seen: Observation, held: Hold, due: Start, now: float, run_id: str
) -> Decision:
    only_revision = awaiting_approval(rules, seen) == (Change.REVISION,)

    def saying(message: str, record: Record) -> Hold:
        """New playbooks that wait leave the object as Ready as it was."""
        stays_ready = only_revision and record.progress.tracker is not None
        return Hold(record, held.until, waiting=None if stays_ready else message)

    plan = seen.record.changes.plan
    if plan is None or plan.state != due.record.state:
        record = held.record.with_changes(plan=None)
        return _preview(seen, saying("Previewing the change.", record), due, now, run_id)
    unconfirmed = held.record.with_changes(plan=replace(plan, confirmed_at=None))
    if not is_cleared(seen, plan):
        note = f"Waiting for approval of plan {plan.id}."
        held = replace(saying(note, unconfirmed), note=note)
    elif seen.context.paced:
        held = Hold(unconfirmed, held.until, note=seen.context.paced)
    elif plan.confirmed_at is not None and abs(now - plan.confirmed_at) <= FRESH_FOR:
        return _let_through(rules, seen, due, None if plan.harmless else plan.id)
    else:
        held = saying(f"Checking that plan {plan.id} still holds.", unconfirmed)
        return _preview(seen, held, due, now, run_id, confirms=True)
    return _preview(seen, held, due, now, run_id) if seen.asks_for_preview else held


def _let_through(rules: Rules, seen: Observation, due: Start, plan: str | None) -> Start:
    approved = approve_present_inputs(seen, plan) if rules.approval else None
    # The playbook for hosts that left repairs nothing.
    report = due.record.changes.drift_report if due.reason is Reason.HOSTS_REMOVED else None
    record = due.record.with_changes(plan=None, approved=approved, drift_report=report)
    return replace(due, record=record)


def _on_request(seen: Observation, held: Hold, decide: Decide, now: float, run_id: str) -> Hold:
    """Previews what `reconcile-at` would start. Pausing, editing and previewing is a fair order."""
    if held.until == now:
        return held  # a later step goes on by itself
    seen = replace(seen, annotations=replace(seen.annotations, skip=False))
    due = decide(seen)
    if not isinstance(due, Start):
        asked = replace(seen.annotations, request=seen.annotations.request or "")
        unanswered = replace(seen.record, runs=replace(seen.record.runs, request=None))
        seen = replace(seen, annotations=asked, record=unanswered)
        due = _after_moves(seen, decide(seen), decide, now)
    if isinstance(due, Start):
        return _preview(seen, held, due, now, run_id)
    if isinstance(due, Hold) and seen.context.hosts.busy:
        return held
    if isinstance(due, Hold) and due.until == now and _is_about_to_protect(seen):
        return replace(held, until=now)
    why = (due.stalled or due.waiting or due.note) if isinstance(due, Hold) else None
    findings = Findings(incomplete=why or "No playbook would run.")
    answer = PreviewRecord(run_id, now, seen.annotations.preview, now, findings)
    return replace(held, record=held.record.with_changes(preview=answer))


def _is_about_to_protect(seen: Observation) -> bool:
    """This step stores the `Use`, and the next one adds the finalizer."""
    return any(not (each.deleting or each.refusal) for each in not_admitted(seen))


def _preview(
    seen: Observation, held: Hold, due: Start, now: float, run_id: str, confirms: bool = False
) -> Preview:
    named = held.record.with_changes(preview=PreviewRecord(run_id, now, seen.annotations.preview))
    return Preview(**vars(replace(held, record=named)), start=due, confirms=confirms)
