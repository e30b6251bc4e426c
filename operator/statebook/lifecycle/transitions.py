"""Changes to a record that both deciding and concluding make."""

from dataclasses import replace

from statebook.lifecycle.backoff import backoff
from statebook.lifecycle.machine import INITIAL, State
from statebook.lifecycle.record import NextRun, Record, Transition
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason

TRANSITIONS_KEPT = 6


def enter(record: Record, state: str, now: float, jitter: float = 0.0) -> Record:
    """Move to another state, whose playbook runs at once unless the object is going in circles."""
    again = state in record.visited
    laps = record.laps + again
    return replace(
        record,
        state=state,
        previous_state=record.state,
        transitions=(*record.transitions, Transition(state, now))[-TRANSITIONS_KEPT:],
        visited=tuple(dict.fromkeys((*record.visited, record.state))),
        laps=laps,
        next_run=NextRun(now + (backoff(laps, jitter) if again else 0), Reason.TRANSITION),
        tracker=None,
        stale_checksums=record.stale_checksums or state == INITIAL,
        message="",
        failures=0,
        error=None,
        permanent=False,
        cause=None,
    )


def take_on_error(
    rules: Rules, record: Record, error: str, now: float, jitter: float = 0.0
) -> Record:
    """Take the present state's `onError`."""
    target = rules.machine.states[record.state].on_error
    assert target is not None
    halted = rules.machine.states[target].halted
    moved = enter(record, target, now, jitter)
    return replace(moved, error=error, cause=error if halted else None, stale_checksums=True)


def deadline_of(state: State, record: Record) -> float | None:
    if state.deadline is None or not record.transitions:
        return None
    return record.transitions[-1].at + state.deadline
