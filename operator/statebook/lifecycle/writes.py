"""What a step writes for a Hold or a Start, and in which order.

A crash can fall between any two writes, so each must be safe without those after it:

1. A first record, so that our finalizer without a record always means that the record was lost.
2. The finalizer, so that nothing runs for an object that could vanish unnoticed.
3. The status, which for a Start names the run.
"""

from dataclasses import dataclass, replace

from statebook.lifecycle.decisions import Hold, Start
from statebook.lifecycle.machine import DELETION_REQUESTED
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Progress, Runs
from statebook.lifecycle.rules import Rules


@dataclass(frozen=True)
class Metadata:
    """The annotations that copy the id, and the finalizer if the object has it or is to get it."""

    add_finalizer: bool = False


def writes_for(rules: Rules, seen: Observation, decision: Hold | Start) -> list[Hold | Metadata]:
    record = decision.record
    # Orphaning needs a finalizer too: without one the children are collected before we hear of it.
    has_work = DELETION_REQUESTED in rules.playbooks or seen.annotations.orphan
    metadata = Metadata(has_work and record.upstream.attempted and not seen.deleting)
    writes: list[Hold | Metadata] = [
        metadata,
        decision if isinstance(decision, Hold) else Hold(record),
    ]
    if metadata.add_finalizer and not seen.has_record:
        upstream = replace(record.upstream, attempted=False)
        untried = replace(record, runs=Runs(), progress=Progress(), upstream=upstream)
        return [Hold(untried), *writes]
    return writes
