"""Which upstream is this object's: import, the saved id, and its copy in the annotations."""

from dataclasses import replace

from statebook.lifecycle.annotations import SAVED_FOR
from statebook.lifecycle.machine import IMPORT_REQUESTED
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, digest
from statebook.lifecycle.transitions import enter


def with_id(seen: Observation, external_id: str | None) -> Record:
    """Save an id. One that an import saves makes nothing ours until that import succeeds."""
    record, annotated = seen.record, seen.annotations.external.get("id")
    if external_id is None:
        return record
    if record.state == IMPORT_REQUESTED:
        return replace(record, external_id=external_id)
    our_copy = annotated != external_id and annotated in (record.external_id, record.former_id)
    former = annotated if our_copy else None
    return replace(record, external_id=external_id, former_id=former, owned=True)


def accepted_id(record: Record) -> str | None:
    return None if record.state == IMPORT_REQUESTED else record.external_id


def given_id(seen: Observation) -> str | None:
    """The id that a playbook gets. An annotation's is taken on trust only to try an import."""
    named = seen.annotations.external.get("id") if seen.record.state == IMPORT_REQUESTED else None
    return named or seen.record.external_id


def is_copy(seen: Observation) -> bool:
    """Whether it came with another object's record, and nobody has said that it takes over."""
    record = seen.record
    foreign = record.owned and record.subject not in (None, seen.full_name)
    return foreign and seen.annotations.saved_for != seen.full_name


def id_annotations(rules: Rules, seen: Observation) -> dict[str, str]:
    """What lets a copy restored without its status be imported instead of created again."""
    ours = accepted_id(seen.record)
    if ours is None or is_copy(seen):
        return {}
    if _disagrees(seen, seen.record):
        return {SAVED_FOR: seen.full_name}
    return {f"{rules.names.external_prefix}id": ours, SAVED_FOR: seen.full_name}


def follow_import(rules: Rules, seen: Observation, now: float) -> Record:
    """Until an import succeeds it follows the annotations: they can be corrected or withdrawn."""
    record, external = seen.record, seen.annotations.external
    if IMPORT_REQUESTED not in rules.machine.states:
        return record
    has_upstream = record.owned or record.external_id is not None
    if record.state == rules.machine.initial and external and not has_upstream:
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
    annotations, prefix = seen.annotations, rules.names.external_prefix
    handover = f"To take the upstream over, orphan that one and set {SAVED_FOR}: {seen.full_name}."
    if is_copy(seen):
        return f"This is a copy of {record.subject}, status and all. Delete it. {handover}"
    if _disagrees(seen, record):
        return (
            f"The annotation {prefix}id is {annotations.external['id']!r}, but this object manages "
            f"{record.external_id!r}. Set it back or remove it."
        )
    if not annotations.external or (record.attempted and record.state != IMPORT_REQUESTED):
        return None
    afresh = f"To create a new upstream, remove the {prefix}* annotations."
    if annotations.saved_for not in (None, seen.full_name):
        original = annotations.saved_for
        return f"This is a copy of {original}, and names its upstream. {afresh} {handover}"
    if IMPORT_REQUESTED not in rules.machine.states:
        return f"This kind cannot import. If this is a backup, restore its status too. {afresh}"
    if IMPORT_REQUESTED not in rules.playbooks:
        return f"This kind has no ImportRequested playbook. To import, add one. {afresh}"
    return None


def _disagrees(seen: Observation, record: Record) -> bool:
    ours, named = accepted_id(record), seen.annotations.external.get("id")
    return ours is not None and named not in (None, ours, record.former_id, record.imported_as)
