"""Which upstream is this object's: import, the saved id, and its copy in the annotations."""

from dataclasses import replace

from statebook.lifecycle.annotations import SAVED_FOR
from statebook.lifecycle.machine import IMPORT_REQUESTED
from statebook.lifecycle.moves import enter
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, digest


def with_id(seen: Observation, external_id: str | None) -> Record:
    """Save an id. One that an import saves makes nothing ours until that import succeeds."""
    record, annotated = seen.record, seen.wishes.external.get("id")
    if external_id is None:
        return record
    if record.state == IMPORT_REQUESTED:
        return replace(record, external_id=external_id)
    our_copy = annotated != external_id and annotated in (record.external_id, record.former_id)
    former = annotated if our_copy else None
    return replace(record, external_id=external_id, former_id=former, owned=True)


def accepted_id(record: Record) -> str | None:
    return None if record.state == IMPORT_REQUESTED else record.external_id


def id_annotations(rules: Rules, seen: Observation) -> dict[str, str]:
    """What lets a copy restored without its status be imported instead of created again."""
    ours = accepted_id(seen.record)
    if ours is None:
        return {}
    if _disagrees(seen, seen.record):
        return {SAVED_FOR: seen.full_name}
    return {f"{rules.names.external_prefix}id": ours, SAVED_FOR: seen.full_name}


def follow_import(rules: Rules, seen: Observation, now: float) -> Record:
    """Until an import succeeds it follows the annotations: they can be corrected or withdrawn."""
    record, external = seen.record, seen.wishes.external
    if IMPORT_REQUESTED not in rules.machine.states:
        return record
    if record.state == rules.machine.initial and external and record.external_id is None:
        record = enter(replace(record, visited=()), IMPORT_REQUESTED, now)
    if record.state != IMPORT_REQUESTED:
        return record
    if not external:
        withdrawn = replace(record, external_id=None, importing=None, visited=())
        return enter(withdrawn, rules.machine.initial, now)
    if record.importing == digest(external):
        return record
    return replace(
        record,
        importing=digest(external),
        external_id=None,
        failures=0,
        permanent=False,
        next_run=NextRun(now, Reason.TRANSITION),
    )


def id_conflict(rules: Rules, seen: Observation, record: Record) -> str | None:
    """Why running anything could touch the wrong upstream, and what to do about it."""
    wishes, prefix = seen.wishes, rules.names.external_prefix
    if _disagrees(seen, record):
        return (
            f"The annotation {prefix}id is {wishes.external['id']!r}, but this object manages "
            f"{record.external_id!r}. Set it back or remove it."
        )
    if not wishes.external or (record.attempted and record.state != IMPORT_REQUESTED):
        return None
    if wishes.saved_for not in (None, seen.full_name):
        return (
            f"This is a copy of {wishes.saved_for}, and its annotations name that object's "
            f"upstream. To create a new one, remove the {prefix}* annotations. To take the "
            f"upstream over, orphan {wishes.saved_for} and remove {SAVED_FOR} here."
        )
    if IMPORT_REQUESTED not in rules.playbooks:
        return (
            f"The {prefix}* annotations ask for an import, and this kind has no ImportRequested "
            "playbook. Add one, or remove the annotations to create a new upstream."
        )
    return None


def _disagrees(seen: Observation, record: Record) -> bool:
    ours = accepted_id(record)
    return ours is not None and seen.wishes.external.get("id") not in (None, ours, record.former_id)
