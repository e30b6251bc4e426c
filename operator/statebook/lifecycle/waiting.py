"""When an object is held for another: by `waitFor`, by `protect`, or in a cycle of them.

No object reads further than its own dependencies. To find a cycle, each stores the shortest chain
to everything that it awaits, which it makes from the chains that its dependencies have stored. One
that finds itself at the end of such a chain is in a cycle, whichever operators the others have.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from statebook.lifecycle.annotations import DELETION_POLICY
from statebook.lifecycle.decisions import Decision, Hold, Start
from statebook.lifecycle.observation import Observation, status_of
from statebook.lifecycle.protection import holders, not_admitted, with_uses
from statebook.lifecycle.record import Record
from statebook.lifecycle.related import Chain, title_of
from statebook.lifecycle.status import stored_conditions
from statebook.lifecycle.tracker import Reason

_MOST_CHAINS = 32
"""Keeps the record small. A longer cycle waits without being named."""
_ROUTINE = (Reason.REAPPLY, Reason.POLL, Reason.OPERATOR_CHANGED, Reason.CHILD_CHANGED)


def condition_holds(obj: Mapping[str, Any], name: str) -> bool:
    """True at the present generation. A kind that reports none is taken at its word."""
    status = status_of(obj)
    condition = stored_conditions(status).get(name, {})
    observed = condition.get("observedGeneration", status.get("observedGeneration"))
    generation = obj["metadata"].get("generation", observed)
    current = observed is None or str(observed) == str(generation)
    return current and condition.get("status") in ("True", True)


def with_relations(seen: Observation, decision: Decision) -> Decision:
    """Whatever else is decided, the record says what the object uses and awaits now."""
    if not isinstance(decision, Hold | Start) or seen.context.refused:  # then none was read
        return decision
    me, awaits = title_of(seen.object), dict[str, Chain]()
    for chain in _chains(seen):
        if me not in chain and len(awaits) < _MOST_CHAINS:
            awaits.setdefault(chain[-1], chain)
    record = replace(with_uses(seen, decision.record), awaits=tuple(awaits.values()))
    return replace(decision, record=record)


def cycle(seen: Observation) -> str | None:
    me = title_of(seen.object)
    if chain := next((each for each in _chains(seen) if each[-1] == me), None):
        return f"Its dependencies form a cycle: {' -> '.join((me, *chain))}. Edit one of them."
    return None


def await_related(
    seen: Observation, record: Record, reason: Reason, now: float, deadline: float | None
) -> Hold | None:
    """What holds back a run that is due. A deletion needs only that its dependencies exist."""
    pending, acted = not_admitted(seen), replace(record, generation=seen.inputs.generation)
    if not seen.deleting:
        for each in pending:
            if each.refusal and each.use and each.use.protect == "always":
                return Hold(acted, deadline, stalled=f"Cannot protect {each.shown}: {each.refusal}")
        waits = [f"Waiting for {e.shown}, which is being deleted." for e in pending if e.deleting]
        waits = waits or [
            f"Waiting for {each.shown} to be {each.unmet}."
            for each in seen.context.related
            if each.unmet
        ]
        if waits and reason in _ROUTINE and record.progress.tracker:
            return Hold(acted, deadline, note=" ".join(waits))
        if waits:
            return Hold(acted, deadline, waiting=" ".join(waits))
    # This step stores the `Use`, and the next one reads the dependency again.
    unsafe = any(not each.deleting and not (seen.deleting and each.refusal) for each in pending)
    return Hold(record, until=now) if unsafe else None


def await_users(seen: Observation, record: Record) -> Hold | None:
    """The deletion playbook would take the upstream from under its users."""
    if not (users := holders(seen.object)):
        return None
    record = replace(record, generation=seen.inputs.generation)
    if problem := cycle(seen):
        return Hold(record, stalled=f"{problem} Or give one {DELETION_POLICY}: orphan.")
    return Hold(record, waiting=f"Waiting for its users to be deleted: {users}.")


def _chains(seen: Observation) -> list[Chain]:
    chains = (chain for each in seen.context.related for chain in each.chains)
    return sorted(chains, key=lambda chain: (len(chain), chain))
