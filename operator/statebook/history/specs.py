"""What a PlaybookRun says of a run from its start."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from statebook.history.playbook_run import ObjectReference, RunSpec
from statebook.history.text import printable
from statebook.lifecycle.changes.values import APPROVE, NO_CHANGES, Changes
from statebook.lifecycle.observation import status_of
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
_CHANGES = TypeAdapter(Changes)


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


def changes_of(obj: Mapping[str, Any]) -> Changes:
    """Without the cost of reading the rest of its record."""
    try:
        return _CHANGES.validate_python(status_of(obj).get("statebook") or {})
    except ValidationError:
        return NO_CHANGES


def with_plan(spec: RunSpec, obj: Mapping[str, Any]) -> RunSpec:
    """`obj` is as the write that started the run left it."""
    changes = changes_of(obj)
    if not spec.preview:
        return replace(spec, plan=(changes.approved and changes.approved.plan) or "")
    approval = (obj["metadata"].get("annotations") or {}).get(APPROVE, "").strip()
    return replace(spec, plan=approval) if changes.plan and changes.plan.id == approval else spec


def _first(lines: Sequence[str]) -> tuple[str, ...]:
    more = [f"and {len(lines) - _NAMED} more"] if len(lines) > _NAMED else []
    return (*(printable(line, 400) for line in lines[:_NAMED]), *more)
