"""The conditions Approved and Drifted."""

from statebook.lifecycle.changes.drift import has_unrepaired_drift
from statebook.lifecycle.changes.inputs import awaiting_approval, is_cleared
from statebook.lifecycle.changes.values import APPROVED, DRIFTED, Findings, Plan
from statebook.lifecycle.facts import Condition, shorten
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules


def approved(rules: Rules, seen: Observation) -> Condition:
    """`seen` has the record that is being written."""
    record, plan = seen.record, seen.record.changes.plan
    if plan and not is_cleared(seen, plan):
        return Condition(APPROVED, "False", "Waiting", shorten(_waiting(seen, plan)))
    if plan and plan.harmless:
        return Condition(APPROVED, "True", "NotNeeded", "The preview showed nothing to do.")
    can_run = record.state in rules.playbooks or seen.deleting
    if not plan and can_run and awaiting_approval(rules, seen):
        message = "The change is previewed when its run is due."
        return Condition(APPROVED, "False", "Previewing", message)
    latest = plan.id if plan else record.changes.approved and record.changes.approved.plan
    if latest:
        return Condition(APPROVED, "True", "Approved", f"Plan {latest} was approved.")
    return Condition(APPROVED, "True", "NotNeeded")


def drifted(seen: Observation, record: Record) -> Condition:
    if (report := record.changes.drift_report) is None:
        return Condition(DRIFTED, "False", "NoneFound")
    findings = report.findings
    message = f"{report.named}. " if report.named else ""
    message += f"Preview {report.run} found {summary(findings)}."
    if findings.changed:
        fix = f"`statebook reconcile {_target(seen)}` repairs it."
        return Condition(DRIFTED, "True", "Differs", shorten(f"{message} {fix}"))
    if findings.incomplete or has_unrepaired_drift(record):
        return Condition(DRIFTED, "Unknown", "Incomplete", shorten(message))
    return Condition(DRIFTED, "False", "NoneFound", message)


def summary(findings: Findings) -> str:
    parts = [_count(findings.changed, "change") if findings.changed else "no change"]
    if findings.unchecked:
        parts.append(f"{_count(findings.unchecked, 'task')} that check mode could not try")
    if findings.incomplete:
        return f"{' and '.join(parts)}, and is incomplete: {findings.incomplete.rstrip('. ')}"
    if findings.failed:
        parts.append(f"{_count(findings.failed, 'task')} that failed")
    return " and ".join(parts)


def _waiting(seen: Observation, plan: Plan) -> str:
    asked, before = seen.annotations.approve, seen.record.changes.approved
    parts = [f"Plan {plan.id} ({', '.join(plan.changes)}) waits."]
    if plan.replaces:
        parts.append(f"Plan {plan.replaces} was approved, but a second preview differed.")
    elif asked and asked != (before and before.plan):
        parts.append(f"The annotation names {asked[:40]!r}, which approves nothing.")
    parts.append(f"See it with `statebook plan {_target(seen)}`.")
    if plan.children:
        parts.append(f"Its children ({plan.children}) go with the object.")
    return " ".join([*parts, f"Its preview found {summary(plan.findings)}."])


def _target(seen: Observation) -> str:
    metadata = seen.object["metadata"]
    namespace = f" -n {metadata['namespace']}" if metadata.get("namespace") else ""
    return f"{seen.object.get('kind', '').lower()}/{metadata['name']}{namespace}"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
