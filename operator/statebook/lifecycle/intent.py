"""The record that is stored before a run, and the input that the run gets."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from statebook.lifecycle.identity import given_id
from statebook.lifecycle.machine import CREATED, INITIAL
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record, RunRecord, Transition
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import count_drift
from statebook.lifecycle.tracker import Reason, Tracker

_EDITS = (Reason.SPEC_CHANGED, Reason.DEPENDENCY_CHANGED, Reason.OPERATOR_CHANGED)


def intend(
    rules: Rules, seen: Observation, record: Record, reason: Reason, now: float, run_id: str
) -> Record:
    state = rules.machine.states[record.state]
    run = RunRecord(run_id, state.name, reason, seen.inputs, now, request=seen.annotations.request)
    if state.halted and reason in (Reason.TRANSITION, Reason.RETRY) and record.last_run:
        # This run only deals with the failure. An edit or a request still gets one of its own.
        run = replace(run, inputs=record.last_run.inputs, request=record.request)
    if record.running:
        record = _after_crash(record)
    if reason in _EDITS:
        record = replace(record, failures=0)
    if state.halted and reason in (Reason.REQUESTED, Reason.SPEC_CHANGED):
        record = replace(record, visited=(), laps=0)
    if state.settled:
        record = _accept_drift(seen, record, reason, now)
    return replace(
        _track(rules, seen, record),
        transitions=record.transitions or (Transition(state.name, now),),
        generation=seen.inputs.generation,
        attempted=True,
        subject=seen.full_name,
        running=run,
        next_run=None,
        permanent=False,
    )


def _after_crash(record: Record) -> Record:
    assert record.running
    same_state = record.running.state == record.state
    return replace(
        record, interrupted=True, stale_checksums=True, failures=record.failures + same_state
    )


def _track(rules: Rules, seen: Observation, record: Record) -> Record:
    """Note whether this run begins a change, or joins one that began with other inputs."""
    inputs = seen.inputs
    # A one-shot kind has no later playbook to catch up, so each try of Initial stands alone.
    one_shot = record.state == INITIAL and CREATED not in rules.playbooks
    if rules.machine.states[record.state].settled or one_shot or record.change is None:
        return replace(
            record,
            change=inputs,
            superseded=False,
            tracker=_still_applied(record.tracker, inputs),
            just_imported=record.just_imported and record.change == inputs,
        )
    return replace(record, superseded=record.superseded or record.change != inputs)


def _still_applied(tracker: Tracker | None, inputs: Tracker) -> Tracker | None:
    """What stays true of the tracker once a run has begun to apply `inputs`.

    If that run half applies a password which is then changed back, the old tracker must not match.
    """
    if tracker is None or tracker == inputs:
        return tracker
    only_revision = inputs.change_since(tracker) is Reason.OPERATOR_CHANGED
    return replace(tracker, revision="unknown") if only_revision else None


def _accept_drift(seen: Observation, record: Record, reason: Reason, now: float) -> Record:
    """What this run finds and leaves alone is no drift the next time."""
    found = {drift.child: drift.digest for drift in seen.context.drifts}
    digests = ((child, found.get(child, child.digest)) for child in record.children)
    return replace(
        record,
        children=tuple(replace(child, digest=digest) for child, digest in digests if digest),
        stale_checksums=record.stale_checksums or bool(found),
        drifts=count_drift(record, now) if reason is Reason.DRIFT else record.drifts * bool(found),
    )


def playbook_input(seen: Observation, dependencies: Mapping[str, Any]) -> dict[str, Any]:
    """The variable `statebook`, for an object whose intent is stored."""
    record, metadata = seen.record, seen.object["metadata"]
    assert record.running
    return {
        "name": metadata["name"],
        "namespace": metadata.get("namespace"),
        "object": {
            **seen.object,
            "metadata": {key: value for key, value in metadata.items() if key != "managedFields"},
        },
        "spec": seen.object.get("spec") or {},
        "status": seen.status,
        "state": record.state,
        "previous_state": record.previous_state,
        "attempt": record.failures + 1,
        "error": record.error or record.cause,
        "interrupted": record.interrupted,
        "superseded": record.superseded,
        "owned": record.owned,
        "external_id": given_id(seen),
        "external": dict(seen.annotations.external),
        "checksums": {} if record.stale_checksums else seen.status.get("checksums") or {},
        "dependencies": dependencies,
        "reason": record.running.reason.value,
    }
