"""Turns a decision into the status that tells people and tools about it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from typing import Any

from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.durations import format_duration
from statebook.lifecycle.facts import OUR_CONDITIONS, Condition, Facts
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record, format_time, write_record
from statebook.lifecycle.rules import Rules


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
    conditions: dict[str, Mapping[str, Any] | None] = dict.fromkeys(OUR_CONDITIONS)
    conditions |= {name: stored.get(name) for name in record.condition_types}
    for condition in (*_our_conditions(rules, seen, hold), *facts.conditions):
        old = stored.get(condition.type, {})
        since = old.get("lastTransitionTime") if old.get("status") == condition.status else None
        conditions[condition.type] = {
            **asdict(condition),
            "observedGeneration": record.generation,
            "lastTransitionTime": since or format_time(now, "seconds"),
        }
    record = replace(
        record,
        status_fields=tuple(key for key, value in fields.items() if value is not None),
        condition_types=tuple(
            name for name, value in conditions.items() if value and name not in OUR_CONDITIONS
        ),
    )
    checksums = seen.status.get("checksums") if facts.checksums is None else facts.checksums
    fields["checksums"] = checksums or None
    fields["observedGeneration"] = record.generation
    fields["statebook"] = seen.status["statebook"] if seen.unreadable else write_record(record)
    return Status(fields, conditions)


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
    found = (hold.note, seen.annotations.bad_period, seen.annotations.bad_deletion_policy)
    return [warning for warning in found if warning]


def _our_conditions(rules: Rules, seen: Observation, hold: Hold) -> list[Condition]:
    record = hold.record
    message = " ".join(filter(None, (record.message, *warnings_of(seen, hold))))
    failed = bool(record.error or record.cause)
    conditions = [
        Condition("State", str(not failed), record.state, message),
        _ready(rules, seen, hold),
    ]
    if hold.stalled:
        conditions.append(Condition("Stalled", "True", "NeedsAction", hold.stalled))
    return conditions


def _ready(rules: Rules, seen: Observation, hold: Hold) -> Condition:
    record = hold.record
    if hold.stalled:
        return Condition("Ready", "False", "Error", hold.stalled)
    if record.error or record.cause:
        message = f"{hold.waiting} Before that: " if hold.waiting else ""
        return Condition("Ready", "False", "Error", message + _failure(record))
    if not hold.waiting and _applied(rules, seen, record):
        return Condition("Ready", "True", "Settled")
    progress = record.message or ("Applying a change." if record.last_run else "Starting.")
    return Condition("Ready", "False", "Pending", hold.waiting or hold.note or progress)


def _applied(rules: Rules, seen: Observation, record: Record) -> bool:
    """A new revision of the operator takes nothing from being Ready, unless the state moves."""
    state, applied = rules.machine.states.get(record.state), record.tracker
    if state is None or not state.settled or applied is None or seen.deleting:
        return False
    one_shot = record.state not in rules.playbooks
    return applied.generation == seen.inputs.generation and (
        one_shot or applied.dependencies == seen.inputs.dependencies
    )


def _failure(record: Record) -> str:
    message = f"{(record.error or record.cause or '').rstrip('. ')}."
    if not record.failures:
        return message
    if record.next_run and record.last_run and record.last_run.finished_at:
        wait = format_duration(max(record.next_run.at - record.last_run.finished_at, 0))
        return f"{message} Attempt {record.failures}; next in {wait}."
    return f"{message} Attempt {record.failures}; trying again."
