"""Which upstream is this object's: import, the saved id, and its copy in the annotations."""

from dataclasses import replace

from statebook.lifecycle.annotations import SAVED_FOR
from statebook.lifecycle.machine import IMPORT_REQUESTED
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import NextRun, Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, digest
from statebook.lifecycle.transitions import enter_at_once


def with_id(seen: Observation, external_id: str | None) -> Record:
    """Save an id. One that an import saves makes nothing ours until that import succeeds."""
    record, annotated = seen.record, seen.annotations.external.get("id")
    if external_id is None:
        return record
    old = record.upstream
    new = replace(old, external_id=external_id)
    if record.state != IMPORT_REQUESTED:
        # The annotation is rewritten in a second request, so for now it may hold our earlier id.
        outdated = annotated != external_id and annotated in (old.external_id, old.former_id)
        new = replace(new, owned=True, record_lost=False, former_id=annotated if outdated else None)
    return replace(record, upstream=new)


def accepted_id(record: Record) -> str | None:
    return None if record.state == IMPORT_REQUESTED else record.upstream.external_id


def given_id(seen: Observation) -> str | None:
    """The id that a playbook gets. An annotation's is taken on trust only to try an import."""
    named = seen.annotations.external.get("id") if seen.record.state == IMPORT_REQUESTED else None
    return named or seen.record.upstream.external_id


def is_copy(seen: Observation) -> bool:
    """Whether it came with another object's record, and nobody has said that it takes over."""
    upstream = seen.record.upstream
    foreign = upstream.owned and upstream.subject not in (None, seen.full_name)
    return foreign and seen.annotations.saved_for != seen.full_name


def forgotten_upstream(seen: Observation) -> str | None:
    """Why the object may have an upstream that its record does not know.

    An annotation is never reason to destroy: whoever can edit the object can forge it.
    """
    upstream, annotations = seen.record.upstream, seen.annotations
    saved = annotations.external.get("id") if annotations.saved_for == seen.full_name else None
    if upstream.owned:  # then only a record from a backup can lack a later id
        in_doubt = upstream.record_lost and _disagrees(seen, seen.record)
    else:
        in_doubt = upstream.record_lost or saved is not None
    if not in_doubt:
        return None
    what = f"the upstream {saved[:100]!r}" if saved else "an upstream"
    return f"Its record in .status.statebook was lost, and {what} may still need cleaning up."


def id_annotations(rules: Rules, seen: Observation) -> dict[str, str]:
    """What lets a copy restored without its status be imported instead of created again."""
    ours = accepted_id(seen.record)
    if ours is None or is_copy(seen):
        return {}
    if _disagrees(seen, seen.record):
        return {SAVED_FOR: seen.full_name}
    return {f"{rules.names.external_prefix}id": ours, SAVED_FOR: seen.full_name}


def follow_import(rules: Rules, seen: Observation, record: Record, now: float) -> Record:
    """Until an import succeeds it follows the annotations: they can be corrected or withdrawn."""
    external, upstream = seen.annotations.external, record.upstream
    if IMPORT_REQUESTED not in rules.machine.states:
        return record
    has_upstream = upstream.owned or upstream.external_id is not None
    if record.state == rules.machine.initial and external and not has_upstream:
        record = enter_at_once(rules, record, IMPORT_REQUESTED, now)
    if record.state != IMPORT_REQUESTED:
        return record
    if not external:
        withdrawn = replace(record, upstream=replace(upstream, external_id=None, importing=None))
        return enter_at_once(rules, withdrawn, rules.machine.initial, now)
    if upstream.importing == digest(external):
        return record
    return replace(
        record.planning(NextRun(now, Reason.TRANSITION)),
        upstream=replace(upstream, importing=digest(external), external_id=None),
        retry=replace(record.retry, failures=0, permanent=False),
    )


def id_conflict(rules: Rules, seen: Observation, record: Record) -> str | None:
    """Why running anything could touch the wrong upstream, and what to do about it."""
    external, saved_for = seen.annotations.external, seen.annotations.saved_for
    prefix, upstream = rules.names.external_prefix, record.upstream
    handover = f"To take the upstream over, orphan that one and set {SAVED_FOR}: {seen.full_name}."
    if is_copy(seen):
        return f"This is a copy of {upstream.subject}, status and all. Delete it. {handover}"
    if _disagrees(seen, record):
        both = " Its status came from a backup, so both may exist." if upstream.record_lost else ""
        return (
            f"The annotation {prefix}id is {external['id']!r}, but this object manages "
            f"{upstream.external_id!r}.{both} Set it back or remove it."
        )
    if not external or (upstream.attempted and record.state != IMPORT_REQUESTED):
        return None
    afresh = f"To create a new upstream, remove the {prefix}* annotations."
    if saved_for not in (None, seen.full_name):
        return f"This is a copy of {saved_for}, and names its upstream. {afresh} {handover}"
    if IMPORT_REQUESTED not in rules.machine.states:
        return f"This kind cannot import. If this is a backup, restore its status too. {afresh}"
    if IMPORT_REQUESTED not in rules.playbooks:
        return f"This kind has no ImportRequested playbook. To import, add one. {afresh}"
    return None


def _disagrees(seen: Observation, record: Record) -> bool:
    ours, named, upstream = (
        accepted_id(record),
        seen.annotations.external.get("id"),
        record.upstream,
    )
    return ours is not None and named not in (None, ours, upstream.former_id, upstream.imported_as)
