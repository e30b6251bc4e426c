"""What `statebook explain` says of previews, plans and reported drift."""

from collections.abc import Callable, Iterator

from statebook.lifecycle.changes.conditions import summary
from statebook.lifecycle.changes.drift import has_unrepaired_drift
from statebook.lifecycle.changes.inputs import awaiting_approval, is_cleared
from statebook.lifecycle.decisions import Hold, Preview
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules


def preview_lines(seen: Observation, moment: Callable[[float], str]) -> Iterator[str]:
    preview = seen.record.changes.preview
    if preview and preview.findings is None:
        yield from (f"running since {moment(preview.started_at)}", f"id {preview.id}")
    elif preview and preview.findings and preview.findings.states:
        states = ", ".join(preview.findings.states)
        yield f"{states} at {moment(preview.started_at)}"
        yield from (f"found {summary(preview.findings)}", f"id {preview.id}")


def waiting_lines(seen: Observation, record: Record) -> list[str]:
    """Also for new playbooks, which wait while the object stays Ready."""
    plan = record.changes.plan
    if plan is None or is_cleared(seen, plan):
        return []
    return [
        f"none until plan {plan.id} ({', '.join(plan.changes)}) is approved, or that is taken back",
        "Polls, retries, repairs and requested runs wait too.",
    ]


def held_by_plan(seen: Observation, hold: Hold) -> list[str]:
    """Nothing if approving it would not be enough."""
    return [] if hold.stalled or seen.annotations.skip else waiting_lines(seen, hold.record)


def drift_note(rules: Rules, record: Record) -> str:
    if not rules.report_drift or record.changes.plan:
        return ""
    if has_unrepaired_drift(record):
        return "Its drift stays until `statebook reconcile`, or another real run, repairs it."
    return "A changed child or a reapply starts only a preview, since drift is reported."


def due_preview(rules: Rules, seen: Observation, preview: Preview) -> str:
    if preview.confirms:
        purpose = "to check that the approved plan still holds"
    elif seen.asks_for_preview:
        purpose = "on request"
    else:
        purpose = "to make a plan" if awaiting_approval(rules, seen) else "to report drift"
    return f"a preview of {preview.start.record.state} {purpose}, due now"
