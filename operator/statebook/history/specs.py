"""What a PlaybookRun says of a run from its start."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple
from typing import Any

from statebook.history.playbook_run import ObjectReference, RunSpec
from statebook.history.text import printable
from statebook.lifecycle.record import RunRecord
from statebook.lifecycle.tracker import Reason, digest

_ASKED_FOR = (
    Reason.TRANSITION,
    Reason.RETRY,
    Reason.REQUESTED,
    Reason.SPEC_CHANGED,
    Reason.DEPENDENCY_CHANGED,
    Reason.OPERATOR_CHANGED,
    Reason.HOSTS_REMOVED,
)
"""Any other run is routine."""
_NAMED = 10


def spec_of(
    obj: Mapping[str, Any], run: RunRecord, drifted: Mapping[str, bool] | None = None
) -> RunSpec:
    """`drifted` has the children that someone else has touched, and whether each is gone."""
    metadata = obj["metadata"]
    return RunSpec(
        id=run.id,
        object=ObjectReference(obj["apiVersion"], obj["kind"], metadata["name"], metadata["uid"]),
        state=run.state,
        reason=run.reason.value,
        started_at=run.started_at,
        generation=run.inputs.generation,
        fingerprint=digest(astuple(run.inputs)),
        request=run.request and printable(run.request, 1000),
        routine=run.reason not in _ASKED_FOR,
        drifted=_first(
            [f"{c} was {'deleted' if gone else 'changed'}" for c, gone in (drifted or {}).items()]
        ),
    )


def _first(lines: Sequence[str]) -> tuple[str, ...]:
    more = [f"and {len(lines) - _NAMED} more"] if len(lines) > _NAMED else []
    return (*(printable(line, 400) for line in lines[:_NAMED]), *more)
