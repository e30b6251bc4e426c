"""With `drift: report`: which runs are only previews, and what has been reported already."""

from statebook.lifecycle.changes.values import DriftReport, Findings
from statebook.lifecycle.observation import Drift, Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, digest

_NAMED = 3


def is_only_reported(rules: Rules, seen: Observation, reason: Reason) -> bool:
    """A run that redoes work which went with a terminating object finishes a change."""
    routine = reason in (Reason.DRIFT, Reason.REAPPLY)
    return rules.report_drift and routine and not seen.lost_what_it_relied_on


def has_new_drift(seen: Observation, record: Record) -> bool:
    """A child that someone puts right by hand is news too."""
    report = record.changes.drift_report
    return _digest(seen) != (report.children if report else "")


def has_unrepaired_drift(record: Record) -> bool:
    report = record.changes.drift_report
    return report is not None and bool(report.children or report.findings.changed)


def drift_report(seen: Observation, run: str, findings: Findings, now: float) -> DriftReport:
    names = [f"{d.child} was {'changed' if d.digest else 'deleted'}" for d in _drifts(seen)]
    more = [f"and {len(names) - _NAMED} more"] if len(names) > _NAMED else []
    return DriftReport(run, now, findings, _digest(seen), ", ".join(names[:_NAMED] + more))


def _drifts(seen: Observation) -> list[Drift]:
    return sorted((d for d in seen.context.drifts if not d.only_status), key=lambda d: str(d.child))


def _digest(seen: Observation) -> str:
    found = [(str(each.child), each.digest) for each in _drifts(seen)]
    return digest(found) if found else ""
