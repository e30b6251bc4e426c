"""Moves from one state to another. Both `decide` and `conclude` make them."""

from dataclasses import replace

from statebook.lifecycle.machine import INITIAL, State
from statebook.lifecycle.record import NextRun, Record, Retry, Transition
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.tracker import Reason

TRANSITIONS_KEPT = 6


def enter(rules: Rules, record: Record, state: str, now: float, jitter: float = 0.0) -> Record:
    """The new state's playbook runs at once, or with backoff if the object is going in circles."""
    throttle, progress = record.throttle, record.progress
    wait = 0.0
    if state in throttle.visited:
        throttle = replace(throttle, revisits=throttle.revisits + 1)
        wait = rules.backoff(throttle.revisits, jitter)
    stale = progress.stale_checksums or state == INITIAL
    return replace(
        record.planning(NextRun(now + wait, Reason.TRANSITION)),
        state=state,
        previous_state=record.state,
        transitions=(*record.transitions, Transition(state, now))[-TRANSITIONS_KEPT:],
        message="",
        progress=replace(progress, tracker=None, stale_checksums=stale),
        retry=Retry(interrupted=record.retry.interrupted),
        throttle=replace(throttle, visited=tuple(dict.fromkeys((*throttle.visited, record.state)))),
    )


def enter_at_once(rules: Rules, record: Record, state: str, now: float) -> Record:
    """For a move that a person asked for, which no backoff should delay."""
    return enter(rules, replace(record, throttle=replace(record.throttle, visited=())), state, now)


def take_on_error(
    rules: Rules, record: Record, error: str, now: float, jitter: float = 0.0
) -> Record:
    """Move to the state that the present one names as `onError`."""
    target = rules.machine.states[record.state].on_error
    assert target is not None
    cause = error if rules.machine.states[target].halted else None
    moved = enter(rules, record, target, now, jitter)
    return replace(
        moved,
        retry=replace(moved.retry, error=error, cause=cause),
        progress=replace(moved.progress, stale_checksums=True),
    )


def deadline_of(state: State, record: Record) -> float | None:
    if state.deadline is None or not record.transitions:
        return None
    return record.transitions[-1].at + state.deadline
