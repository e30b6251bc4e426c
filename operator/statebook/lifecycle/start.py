"""What is stored before a run, and the input that the run gets.

Starting has two halves. `begin_run` only notes that a run is under way. `commit_to_change` gives
up what was known to be applied, because the run may now change the upstream. A run that can change
nothing needs the first alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from statebook.lifecycle.hosts.plan import about_to_reach
from statebook.lifecycle.identity import given_id
from statebook.lifecycle.machine import CREATED, INITIAL
from statebook.lifecycle.observation import Drift, Observation
from statebook.lifecycle.record import Progress, Record, RunRecord, Transition
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.schedule import count_drift
from statebook.lifecycle.tracker import Reason, Tracker

_EDITS = (Reason.SPEC_CHANGED, Reason.DEPENDENCY_CHANGED, Reason.OPERATOR_CHANGED)


def begin_run(
    rules: Rules, seen: Observation, record: Record, reason: Reason, now: float, run_id: str
) -> Record:
    state, runs = rules.machine.states[record.state], record.runs
    run = RunRecord(run_id, state.name, reason, seen.inputs, now, request=seen.annotations.request)
    if state.halted and reason in (Reason.TRANSITION, Reason.RETRY) and runs.last_run:
        # This run only deals with the failure. An edit or a request still gets one of its own.
        run = replace(run, inputs=runs.last_run.inputs, request=runs.request)
    if runs.running:
        record = _after_crash(record, runs.running)
    if seen.context.connection_secrets is not None:
        record = replace(record, connection_secrets=seen.context.connection_secrets)
    return replace(
        record,
        uid=seen.uid,
        transitions=record.transitions or (Transition(state.name, now),),
        runs=replace(runs, running=run, next_run=None),
    )


def commit_to_change(
    rules: Rules, seen: Observation, record: Record, reason: Reason, now: float
) -> Record:
    state = rules.machine.states[record.state]
    if state.halted and reason in (Reason.REQUESTED, Reason.SPEC_CHANGED):
        record = replace(record, throttle=record.throttle.afresh())
    if reason in _EDITS:
        record = replace(record, throttle=replace(record.throttle, quick_polls=0))
    if state.settled or seen.context.drifts:
        record = _accept_drift(rules, seen, record, reason, now)
    failures = 0 if reason in _EDITS else record.retry.failures
    return replace(
        record,
        generation=seen.inputs.generation,
        hosts=about_to_reach(record),
        progress=_track(rules, record, seen.inputs),
        upstream=replace(record.upstream, attempted=True, subject=seen.full_name),
        retry=replace(record.retry, failures=failures, permanent=False, cancelled=False),
    )


def _after_crash(record: Record, lost: RunRecord) -> Record:
    failures = record.retry.failures + (1 if lost.state == record.state else 0)
    return replace(
        record,
        retry=replace(record.retry, interrupted=True, failures=failures),
        progress=replace(record.progress, stale_checksums=True),
    )


def _track(rules: Rules, record: Record, inputs: Tracker) -> Progress:
    """Note whether this run begins a change, or joins one that began with other inputs."""
    progress = record.progress
    # A one-shot kind has no later playbook to catch up, so each try of Initial stands alone.
    one_shot = record.state == INITIAL and CREATED not in rules.playbooks
    if rules.machine.states[record.state].settled or one_shot or progress.change is None:
        return replace(
            progress,
            change=inputs,
            superseded=False,
            tracker=_still_applied(progress.tracker, inputs),
            just_imported=progress.just_imported and progress.change == inputs,
        )
    return replace(progress, superseded=progress.superseded or progress.change != inputs)


def _still_applied(tracker: Tracker | None, inputs: Tracker) -> Tracker | None:
    """What stays true of the tracker once a run has begun to apply `inputs`.

    If that run half applies a password which is then changed back, the old tracker must not match.
    """
    if tracker is None or tracker == inputs:
        return tracker
    only_revision = inputs.change_since(tracker) is Reason.OPERATOR_CHANGED
    return replace(tracker, revision="unknown") if only_revision else None


def _accept_drift(
    rules: Rules, seen: Observation, record: Record, reason: Reason, now: float
) -> Record:
    """Record the children as they are, so that what this run leaves alone is no drift later."""
    found = {drift.child: drift for drift in seen.context.drifts}
    live = (
        found.get(child) or Drift(child, child.digest, child.status) for child in record.children
    )
    drifts = record.throttle.drifts if found else 0
    if reason in (Reason.DRIFT, Reason.CHILD_CHANGED):
        drifts = count_drift(rules, record, now)
    stale = record.progress.stale_checksums or not all(d.only_status for d in found.values())
    return replace(
        record,
        children=tuple(
            replace(d.child, digest=d.digest, status=d.status) for d in live if d.digest
        ),
        progress=replace(record.progress, stale_checksums=stale),
        throttle=replace(record.throttle, drifts=drifts),
    )


def playbook_input(
    seen: Observation, dependencies: Mapping[str, Any], pretended: Sequence[str] | None = None
) -> dict[str, Any]:
    """The variable `statebook`, for an object whose record names the run.

    In a preview, `pretended` has the playbooks that it has run so far. In a real run it is None.
    """
    record, metadata = seen.record, seen.object["metadata"]
    assert record.runs.running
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
        "attempt": record.retry.failures + 1,
        "error": record.retry.problem,
        "interrupted": record.retry.interrupted,
        "superseded": record.progress.superseded,
        "owned": record.upstream.owned,
        "external_id": given_id(seen),
        "external": dict(seen.annotations.external),
        "checksums": {} if record.progress.stale_checksums else seen.status.get("checksums") or {},
        "dependencies": dependencies,
        "reason": record.runs.running.reason.value,
        "preview": pretended is not None,
        "pretended": list(pretended or ()),
    }
