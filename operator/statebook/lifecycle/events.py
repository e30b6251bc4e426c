"""The Events that a write of status calls for: one per transition and per new problem."""

from dataclasses import dataclass

from statebook.lifecycle.changes.conditions import drifted
from statebook.lifecycle.changes.values import APPROVED, DRIFTED
from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.hosts.conditions import degraded
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.status import stored_conditions, warnings_of


@dataclass(frozen=True)
class Event:
    reason: str
    message: str
    warning: bool = True


def events_for(seen: Observation, hold: Hold) -> list[Event]:
    old, new = seen.record, hold.record
    told = {name: str(c.get("message", "")) for name, c in stored_conditions(seen.status).items()}
    events = []
    failed = new.retry.error is not None and new.retry.error != old.retry.error
    if failed:
        events.append(Event("Failed", str(new.retry.error)))
    if new.state != old.state:
        move = f"{old.state} -> {new.state}" + (f": {new.message}" if new.message else "")
        events.append(Event(new.state, move, warning=False))
    if hold.stalled and hold.stalled != told.get("Stalled") and not failed:
        events.append(Event("Stalled", hold.stalled))
    if new.hosts != old.hosts and not new.retry.error and not new.runs.running:
        trouble = degraded(new.hosts)
        if trouble.status == "True" and trouble.message != told.get(trouble.type):
            events.append(Event(trouble.type, trouble.message))
    fresh = (each for each in warnings_of(seen, hold) if each not in told.get("State", ""))
    return [*events, *_about_changes(seen, new), *(_about(seen, hold, each) for each in fresh)]


def _about_changes(seen: Observation, new: Record) -> list[Event]:
    events, old = [], seen.record.changes
    plan = new.changes.approved and new.changes.approved.plan
    if old.plan and plan == old.plan.id:
        events.append(Event(APPROVED, f"Plan {plan} was approved, and starts.", warning=False))
    report, known = new.changes.drift_report, old.drift_report
    if report and report.findings.changed and report.findings != (known and known.findings):
        events.append(Event(DRIFTED, drifted(seen, new).message))
    return events


def _about(seen: Observation, hold: Hold, warning: str) -> Event:
    if warning == seen.context.hosts.busy:
        return Event("WaitingForHost", warning, warning=False)
    if warning != hold.note:
        return Event("BadAnnotation", warning)
    if warning.startswith("Waiting"):
        return Event("Waiting", warning, False)
    return (
        Event("Skipped", warning, False) if seen.annotations.skip else Event("Throttled", warning)
    )
