"""How far a preview goes, and what is stored when it ends.

A preview is the real lifecycle, played out on a copy of the object that exists only in memory. So
it takes the same states in the same order as the real change would, given the same facts.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from statebook.lifecycle.changes.drift import drift_report, is_only_reported
from statebook.lifecycle.changes.inputs import awaiting_approval, basis_of, is_cleared
from statebook.lifecycle.changes.values import Findings, Plan
from statebook.lifecycle.decide import decide_freely
from statebook.lifecycle.decisions import Hold, Preview, Start
from statebook.lifecycle.hosts.plan import is_removal
from statebook.lifecycle.machine import DELETED
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import count_drift
from statebook.lifecycle.tracker import Reason, digest

REMOVED = "hosts.removed"


@dataclass(frozen=True)
class End:
    incomplete: str | None = None
    """Why the real change would go on beyond what was seen."""
    failed: bool = False


def playbook_of(start: Start) -> str:
    return REMOVED if is_removal(start.record.runs.running) else start.record.state


def follow(rules: Rules, copy: Observation, played: Sequence[str], now: float) -> Start | End:
    """What comes after a playbook of a preview has been concluded on `copy`."""
    record, planned = copy.record, copy.record.runs.next_run
    if record.retry.error and played[-1] != REMOVED:
        return End(record.retry.error, failed=True)
    if record.state == DELETED:
        return End()
    if planned and planned.reason is Reason.TRANSITION:
        now = max(now, planned.at)
    due = decide_freely(rules, copy, now, "preview")
    settled = record.progress.tracker == copy.inputs
    is_new = isinstance(due, Start) and playbook_of(due) not in played
    if isinstance(due, Start) and is_new and (not settled or playbook_of(due) == REMOVED):
        return due
    if settled:
        return End()
    if isinstance(due, Hold) and (why := due.stalled or due.waiting):
        return End(why)
    return End(f"{record.state} would run again, and what follows is not known")


def after_preview(
    rules: Rules,
    before: Observation,
    preview: Preview,
    after: Observation,
    findings: Findings,
    now: float,
    cancelled: bool = False,
) -> Record:
    """`before` is the object that was previewed, and `after` the one about to be written."""
    record, ran = after.record, after.record.changes.preview
    assert ran
    before = replace(before, record=preview.record)  # as corrected, if it was lost or restored
    record = record.with_changes(preview=replace(ran, finished_at=now, findings=findings))
    if basis_of(after) != basis_of(before):
        return record
    if awaiting_approval(rules, before):
        return record.with_changes(plan=_plan(rules, before, preview, findings, now, cancelled))
    applied = before.record.progress.tracker == before.inputs and not before.deleting
    # A preview that took a run's place must leave a report, or that run would be due again.
    reports = applied or is_only_reported(rules, before, preview.start.reason)
    if not (rules.report_drift and reports):
        return record
    if preview.start.reason is Reason.DRIFT:
        drifts = count_drift(rules, record, ran.started_at)
        record = replace(record, throttle=replace(record.throttle, drifts=drifts))
    return record.with_changes(drift_report=drift_report(before, ran.id, findings, now))


def _plan(
    rules: Rules,
    seen: Observation,
    preview: Preview,
    findings: Findings,
    now: float,
    cancelled: bool,
) -> Plan:
    assert preview.record.changes.preview
    run, earlier = preview.record.changes.preview.id, preview.record.changes.plan
    basis, state = basis_of(seen), preview.start.record.state
    children = len(seen.record.children) if seen.deleting else 0
    plan = Plan("", awaiting_approval(rules, seen), state, basis, run, findings, children)
    if earlier and _covered(earlier) == _covered(plan) and not cancelled:
        return replace(earlier, run=run, confirmed_at=now if is_cleared(seen, earlier) else None)
    return replace(
        plan,
        # With the preview's own id, no plan has an id that was seen, guessed or approved before.
        id=digest([_covered(plan), run])[:12],
        replaces=earlier.id if earlier and earlier.id == seen.annotations.approve else None,
        confirmed_at=now if plan.harmless else None,
    )


def _covered(plan: Plan) -> list[object]:
    """Two previews that agree in this are of one plan."""
    shown = plan.findings
    return [plan.basis, plan.state, plan.children, shown.digest, shown.states, not shown.incomplete]
