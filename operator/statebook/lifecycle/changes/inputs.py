"""Which changes lie between the inputs that were approved and those that an object has now."""

from dataclasses import astuple, replace

from statebook.lifecycle.changes.values import Approved, Change, Inputs, Plan
from statebook.lifecycle.machine import CREATING, DELETION_STATES
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import digest

_NO_INPUTS = ("apiVersion", "metadata", "status")


def inputs_of(seen: Observation) -> Inputs:
    """A list of hosts in the status is left out: an approved run wrote it."""
    external = {} if seen.record.upstream.owned else seen.annotations.external
    return Inputs(
        _spec_digest(seen),
        seen.context.dependencies,
        seen.context.revision,
        digest(external) if external else "",
    )


def basis_of(seen: Observation) -> str:
    return digest([astuple(inputs_of(seen)), seen.inputs.generation, seen.deleting])


def approved_so_far(seen: Observation, record: Record) -> Approved | None:
    """What ran before the kind had `approval` counts as approved. None if nothing ever ran."""
    if approved := record.changes.approved:
        creating = approved.creating or (approved.deleting and not seen.deleting)  # from a backup
        return replace(approved, creating=creating and not record.progress.tracker)
    if (last := record.runs.running or record.runs.last_run) is None:
        return None
    now, ran = inputs_of(seen), last.inputs
    deleting = seen.deleting and any(state.name == last.state for state in DELETION_STATES)
    # A deletion adds one to the generation.
    unedited = seen.inputs.generation - ran.generation in (0, seen.deleting and not deleting)
    dependencies = ran.dependencies[: len(ran.dependencies) - len(seen.listed_hosts)]
    inputs = Inputs(now.spec if unedited else "", dependencies, ran.revision, now.external)
    creating = not record.upstream.owned or record.state == CREATING
    return Approved(inputs, None, creating and not record.progress.tracker, deleting)


def changes_of(seen: Observation) -> set[Change]:
    record, now = seen.record, inputs_of(seen)
    found = {Change.DELETE} if seen.deleting else set()
    if (approved := approved_so_far(seen, record)) is None:
        forgotten = record.upstream.attempted or record.upstream.record_lost
        return found | {Change.CREATE} | ({Change.UPDATE, Change.REVISION} if forgotten else set())
    was = approved.inputs
    edited = (now.spec, now.dependencies) != (was.spec, was.dependencies)
    if edited:
        found.add(Change.UPDATE)
    elif approved.deleting:
        found.discard(Change.DELETE)
    if now.revision != was.revision:
        found.add(Change.REVISION)
    other_upstream = now.external != was.external and not record.upstream.owned
    if other_upstream or (edited and approved.creating):
        found.add(Change.CREATE)
    return found


def awaiting_approval(rules: Rules, seen: Observation) -> tuple[Change, ...]:
    """All the changes that a real run would apply, if any of them needs approval."""
    if rules.approval is None or not seen.matches(rules.approval.selector):
        return ()
    found = changes_of(seen)
    return tuple(each for each in Change if each in found) if found & rules.approval.changes else ()


def is_cleared(seen: Observation, plan: Plan) -> bool:
    return plan.harmless or seen.annotations.approve == plan.id


def approve_present_inputs(seen: Observation, plan: str | None) -> Approved:
    """For a real run that starts now. `plan` is the one that a person approved for it."""
    before = approved_so_far(seen, seen.record)
    if before and not changes_of(seen):
        plan = before.plan
    return Approved(inputs_of(seen), plan, before is None or before.creating, seen.deleting)


def _spec_digest(seen: Observation) -> str:
    """Of all that a generation counts. With the uid, so that no approval passes to a copy."""
    content = {k: v for k, v in seen.object.items() if k not in _NO_INPUTS}
    try:
        return digest(content, seen.uid)
    except RecursionError:  # an object that is nested too deeply can still be deleted
        return digest(seen.inputs.generation, seen.uid)
