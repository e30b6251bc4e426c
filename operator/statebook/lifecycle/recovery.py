"""Corrects a stored record that cannot be taken at its word.

Status is not ours alone. A backup tool can put an old one on a new object, a CRD without our
schema can drop it, and its times come from whichever clock wrote them.
"""

from dataclasses import replace

from statebook.lifecycle.hosts.results import after_lost_removal
from statebook.lifecycle.machine import DELETED, DELETION_STATES
from statebook.lifecycle.observation import Observation, applied_by
from statebook.lifecycle.record import NextRun, Record, RunRecord
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason, Tracker
from statebook.lifecycle.transitions import enter_at_once

_CLOCK_TOLERANCE = 1.0


def recover(rules: Rules, seen: Observation, now: float) -> Record:
    record = after_lost_removal(rules, seen, _with_times_up_to(rules, seen.record, now), now)
    restored = record.uid not in (None, seen.uid)
    in_deletion = any(state.name == record.state for state in DELETION_STATES)
    if in_deletion and (restored or not seen.deleting):
        record = _out_of_deletion(rules, record, now)
    if restored:
        record = _on_a_new_object(rules, replace(record, uid=seen.uid))
    # This object's first record was stored before we added the finalizer, and this is not it.
    replaced = restored or not seen.has_record
    if replaced and seen.has_finalizer and applied_by(seen.object, rules.names.field_owner):
        record = replace(record, upstream=replace(record.upstream, record_lost=True))
    return record


def _on_a_new_object(rules: Rules, record: Record) -> Record:
    """Generations count from 1 again, and the upstream may have gone with the old object.

    Recording generation 0, which no object has, makes the next run treat the spec as edited.
    Where no run is possible, or one would resume what a person has to, the spec that the record
    saw last is taken to be the new object's first.
    """
    state = rules.machine.states.get(record.state)
    rests = state is None or state.halted or state.name not in rules.playbooks

    def inputs(old: Tracker) -> Tracker:
        return replace(old, generation=1 if rests and old.generation == record.generation else 0)

    def run(old: RunRecord | None) -> RunRecord | None:
        return old and replace(old, inputs=inputs(old.inputs))

    progress, runs = record.progress, record.runs
    return replace(
        record,
        generation=1 if rests else 0,
        progress=replace(
            progress,
            tracker=inputs(progress.tracker) if rests and progress.tracker else None,
            change=progress.change and inputs(progress.change),
            stale_checksums=True,
        ),
        runs=replace(runs, running=run(runs.running), last_run=run(runs.last_run)),
    )


def _out_of_deletion(rules: Rules, record: Record, now: float) -> Record:
    """Nobody knows how far that deletion got, and the first state copes with any remains."""
    upstream = record.upstream
    if not upstream.owned:  # then an id can only be from an import that never succeeded
        upstream = replace(upstream, external_id=None, importing=None)
    elif record.state == DELETED and upstream.external_id is None:
        upstream = replace(upstream, owned=False)
    record = replace(
        record,
        upstream=upstream,
        progress=replace(record.progress, superseded=True),
        runs=replace(record.runs, running=None),
    )
    return enter_at_once(rules, record, rules.machine.initial, now)


def _with_times_up_to(rules: Rules, record: Record, now: float) -> Record:
    """A wait that began in the future begins now. A retry is never further off than its backoff."""
    last, planned = record.runs.last_run, record.runs.next_run
    entered = record.transitions[-1].at if record.transitions else 0.0
    ahead = max(entered, last.ended_at if last else 0.0) - now
    if ahead > _CLOCK_TOLERANCE:
        last = last and replace(
            last, started_at=min(last.started_at, now), finished_at=min(last.ended_at, now)
        )
        planned = planned and replace(planned, at=planned.at - ahead)
        transitions = tuple(replace(each, at=min(each.at, now)) for each in record.transitions)
        runs = replace(record.runs, last_run=last, next_run=planned)
        record = replace(record, transitions=transitions, runs=runs)
    if planned and planned.reason is Reason.RETRY:
        latest = now + rules.backoff(record.retry.failures)
        if planned.at > latest + _CLOCK_TOLERANCE:
            return record.planning(NextRun(latest, Reason.RETRY))
    return record
