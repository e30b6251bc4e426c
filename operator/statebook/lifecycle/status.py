"""Turns a decision into the status that tells people and tools about it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statebook.lifecycle.changes.conditions import approved, drifted
from statebook.lifecycle.changes.values import APPROVED, DRIFTED
from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.durations import format_duration, format_time
from statebook.lifecycle.facts import OUR_CONDITIONS, Condition, Facts
from statebook.lifecycle.hosts.conditions import degraded, unready
from statebook.lifecycle.hosts.values import DEGRADED
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.stored import write_record
from statebook.lifecycle.terminating import waiting_for


@dataclass(frozen=True)
class Status:
    """Our whole part of `.status`. What belongs to other writers is not in it."""

    fields: Mapping[str, Any]
    """None removes a field."""
    conditions: Mapping[str, Mapping[str, Any] | None]
    """By type; None removes one."""


def render(rules: Rules, seen: Observation, hold: Hold, now: float, facts: Facts) -> Status:
    """`facts` holds only what is to be saved now."""
    record, stored = hold.record, stored_conditions(seen.status)
    fields = {key: seen.status.get(key) for key in record.status_fields} | dict(facts.status)
    ours = (*OUR_CONDITIONS, *feature_conditions(rules))
    conditions: dict[str, Mapping[str, Any] | None] = dict.fromkeys(ours)
    conditions |= {name: stored.get(name) for name in record.condition_types}
    for condition in (*_our_conditions(rules, seen, hold), *facts.conditions):
        old = stored.get(condition.type, {})
        since = old.get("lastTransitionTime") if old.get("status") == condition.status else None
        conditions[condition.type] = {
            **vars(condition),
            "observedGeneration": record.generation,
            "lastTransitionTime": since or format_time(now, "seconds"),
        }
    record = replace(
        record,
        status_fields=tuple(key for key, value in fields.items() if value is not None),
        condition_types=tuple(
            name for name, value in conditions.items() if value and name not in ours
        ),
    )
    checksums = seen.status.get("checksums") if facts.checksums is None else facts.checksums
    fields["checksums"] = checksums or None
    fields["observedGeneration"] = record.generation
    fields["statebook"] = seen.status["statebook"] if seen.unreadable else write_record(record)
    return Status(fields, conditions)


def feature_conditions(rules: Rules) -> list[str]:
    """The types that are ours only on a kind that uses their feature."""
    used = {DEGRADED: rules.hosts, APPROVED: rules.approval, DRIFTED: rules.report_drift}
    return [name for name, feature in used.items() if feature]


def stored_conditions(status: Mapping[str, Any]) -> dict[str, Mapping[str, Any]]:
    items = status.get("conditions")
    return {
        item["type"]: item
        for item in (items if isinstance(items, list) else ())
        if isinstance(item, dict) and isinstance(item.get("type"), str)
    }


def health_of(seen: Observation) -> str:
    """The stored conditions in one word: Settled, Pending, Error or Stalled."""
    stored = stored_conditions(seen.status)
    return "Stalled" if "Stalled" in stored else stored.get("Ready", {}).get("reason", "Pending")


def warnings_of(seen: Observation, hold: Hold) -> list[str]:
    asked = seen.annotations
    found = (hold.note, asked.bad_period, asked.bad_deletion_policy, asked.bad_verbosity)
    return [warning for warning in found if warning]


def _our_conditions(rules: Rules, seen: Observation, hold: Hold) -> list[Condition]:
    record = hold.record
    message = " ".join(
        filter(None, (record.message, _present_task(hold), *warnings_of(seen, hold)))
    )
    conditions = [
        Condition("State", str(not record.retry.problem), record.state, message),
        _ready(rules, seen, hold),
    ]
    if rules.hosts:
        conditions.append(degraded(record.hosts))
    if rules.approval:
        conditions.append(approved(rules, replace(seen, record=record)))
    if rules.report_drift:
        conditions.append(drifted(seen, record))
    if hold.stalled:
        conditions.append(Condition("Stalled", "True", "NeedsAction", hold.stalled))
    return conditions


def _ready(rules: Rules, seen: Observation, hold: Hold) -> Condition:
    record, waiting = hold.record, hold.waiting or waiting_for(seen.context.terminating)
    if hold.stalled:
        return Condition("Ready", "False", "Error", hold.stalled)
    if record.retry.problem:
        message = f"{waiting} Before that: " if waiting else ""
        return Condition("Ready", "False", "Error", message + _failure(record))
    if not waiting and _applied(rules, seen, record):
        departed = rules.hosts and unready(rules.hosts, record.hosts)
        return departed or Condition("Ready", "True", "Settled")
    usual = "Applying a change." if record.runs.last_run else "Starting."
    progress = record.message or _present_task(hold) or usual
    return Condition("Ready", "False", "Pending", waiting or hold.note or progress)


def _present_task(hold: Hold) -> str | None:
    """A record that names a run while the object is held was left by a crash."""
    run, held = hold.record.runs.running, hold.stalled or hold.waiting or hold.note
    return f"Run {run.id} is in {run.task}." if run and run.task and not held else None


def _applied(rules: Rules, seen: Observation, record: Record) -> bool:
    """The revision is not compared: new playbooks leave an object Ready until its state moves."""
    state, applied = rules.machine.states.get(record.state), record.progress.tracker
    if state is None or not state.settled or applied is None or seen.deleting:
        return False
    one_shot = record.state not in rules.playbooks
    if not one_shot and any(each.needed for each in record.terminating):
        return False
    return applied.generation == seen.inputs.generation and (
        one_shot or applied.dependencies == seen.inputs.dependencies
    )


def _failure(record: Record) -> str:
    retry, last, planned = record.retry, record.runs.last_run, record.runs.next_run
    message = f"{(retry.problem or '').rstrip('. ')}."
    if not retry.failures:
        return message
    if planned and last and last.finished_at:
        wait = format_duration(max(planned.at - last.finished_at, 0))
        return f"{message} Attempt {retry.failures}; next in {wait}."
    return f"{message} Attempt {retry.failures}; trying again."
