"""With `drift: report`: which runs are only previews, and what has been reported already."""

from statebook.lifecycle.changes.values import DriftReport, Findings
from statebook.lifecycle.observation import Drift, Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, digest

_NAMED = 3


def is_only_reported(rules: Rules, seen: Observation, reason: Reason) -> bool:
    """A run that redoes lost work finishes a change, so it is real.

    Work is lost with a terminating object, or to the clean-up of a host, which plans a reapply.
    """
    routine, planned = reason in (Reason.DRIFT, Reason.REAPPLY), seen.record.runs.next_run
    redoes = seen.lost_what_it_relied_on or (planned and planned.reason is Reason.REAPPLY)
    return rules.report_drift and routine and not redoes


def has_new_drift(seen: Observation, record: Record) -> bool:
    """A child that someone puts right by hand is news too."""
    report = record.changes.drift_report
    return _digest(seen) != (report.children if report else "")


def has_unrepaired_drift(record: Record) -> bool:
    """An edit to a child that the playbook is known to leave alone is none."""
    if (report := record.changes.drift_report) is None:
        return False
    return not report.findings.nothing_to_do if report.children else report.findings.changed > 0


def has_new_status(seen: Observation, record: Record) -> bool:
    """Whether a child's status calls for a run. That run is real, so it must repair nothing."""
    reported = record.changes.drift_report is not None
    return not has_unrepaired_drift(record) and any(
        each.only_status or (reported and each.status != each.child.status)
        for each in seen.context.drifts
    )


def drift_report(seen: Observation, run: str, findings: Findings, now: float) -> DriftReport:
    names = [f"{d.child} was {'changed' if d.digest else 'deleted'}" for d in _drifts(seen)]
    more = [f"and {len(names) - _NAMED} more"] if len(names) > _NAMED else []
    return DriftReport(run, now, findings, _digest(seen), ", ".join(names[:_NAMED] + more))


def _drifts(seen: Observation) -> list[Drift]:
    return sorted((d for d in seen.context.drifts if not d.only_status), key=lambda d: str(d.child))


def _digest(seen: Observation) -> str:
    found = [(str(each.child), each.digest) for each in _drifts(seen)]
    return digest(found) if found else ""
