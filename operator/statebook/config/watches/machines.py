"""Turns `machine` and `guards` into the lifecycle's tables."""

import re
from collections.abc import Collection, Iterable, Sequence

from statebook.config.files.mistakes import Place, fold, hint, quoted
from statebook.config.watches.field_types import format_field_path
from statebook.config.watches.schema import GuardSchema, MachineSchema, StateSchema
from statebook.lifecycle.machine import DELETION_STATES, STATE_NAME, Machine, State
from statebook.lifecycle.rules import Guard

_DELETION = {fold(state.name): state.name for state in DELETION_STATES}


def find_state(word: str, names: Collection[str], kind: str, place: Place) -> str | None:
    """The state that `word` spells in any letter case, with or without underscores."""
    found = next((name for name in names if fold(name) == fold(word)), None)
    if found is None:
        place.report(f"unknown state {quoted(word)} for {kind}{hint(word, names)}")
    return found


def build_machine(given: MachineSchema, kind: str, place: Place) -> Machine:
    before = len(place.mistakes.found)
    names = _declared_names(given.states, place / "states")
    states = [_state(n, given.states[n], names, kind, place / "states" / n) for n in names]
    initial = find_state(given.initial, names, kind, place / "initial")
    machine = Machine.of(initial or given.initial, *states)
    if initial and machine.states[initial].halted:
        (place / "initial").report(f"the initial state {initial} cannot be halted")
    if not any(state.settled for state in states):
        (place / "states").report(f"no {kind} could become Ready; mark a state `settled: true`")
    if len(place.mistakes.found) == before:  # A misspelt target would be reported twice.
        for name in set(names) - reachable(machine, through=names):
            (place / "states" / name).report(
                f"state {name} cannot be reached from {initial}; "
                "name it in another state's `next` or `onError`, or remove it"
            )
    return machine


def reachable(machine: Machine, through: Collection[str]) -> set[str]:
    """The states that a new object can get to, if it can only leave those in `through`."""
    found, waiting = set[str](), [machine.initial]
    while waiting:
        if (name := waiting.pop()) not in found and name in machine.states:
            found.add(name)
            if name in through:
                state = machine.states[name]
                waiting += [*state.next, *filter(None, [state.on_error])]
    return found


def _declared_names(words: Iterable[str], place: Place) -> list[str]:
    names: dict[str, str] = {}
    for word in words:
        if fold(word) in _DELETION:
            (place / word).report(
                f"{_DELETION[fold(word)]} belongs to every machine and cannot be declared; "
                "give this state another name"
            )
        elif names.setdefault(fold(word), word) != word:
            (place / word).report(f"{word} and {names[fold(word)]} are the same state; rename one")
        elif not re.fullmatch(STATE_NAME, word):
            (place / word).report(
                f"{quoted(word)} cannot name a state, as it becomes a condition's reason; "
                "start with a letter, and use up to 63 letters, digits and inner _, as in ScalingUp"
            )
    return list(names.values())


def _state(name: str, given: StateSchema, names: list[str], kind: str, place: Place) -> State:
    def target(word: str, at: Place) -> str | None:
        if fold(word) not in _DELETION:
            return find_state(word, names, kind, at)
        at.report(f"{name} cannot lead to {word}: only deleting the object starts its deletion")
        return None

    found = (target(word, place / "next" / n) for n, word in enumerate(given.next))
    targets = tuple(dict.fromkeys(filter(None, found)))
    on_error = target(given.on_error, place / "onError") if given.on_error else None
    at_rest = given.settled or given.halted
    if given.settled and given.halted:
        place.report(f"{name} cannot be both settled and halted")
    if not at_rest and not given.next:
        place.report(f"{name} leads nowhere; give it `next`, or mark it settled or halted")
    if on_error == name:
        (place / "onError").report(f"onError of {name} must be another state; omit it to retry")
    if given.deadline and at_rest:
        (place / "deadline").report(f"{name} is settled or halted, so it cannot have a deadline")
    elif given.deadline and not given.on_error:
        (place / "deadline").report(
            f"the deadline of {name} needs `onError`, the state to go to when it passes"
        )
    return State(
        name,
        next=targets,
        defaults=() if at_rest else targets[:1],
        settled=given.settled,
        halted=given.halted,
        deadline=given.deadline,
        on_error=on_error,
    )


def build_guards(
    listed: Sequence[GuardSchema], machine: Machine, kind: str, place: Place
) -> tuple[Guard, ...]:
    return tuple(_guard(given, machine, kind, place / n) for n, given in enumerate(listed))


def _guard(given: GuardSchema, machine: Machine, kind: str, place: Place) -> Guard:
    if given.immutable == bool(given.locked_in):
        place.report("a guard needs either `lockedIn` or `immutable: true`, and not both")
    for n, path in enumerate(given.fields):
        # The operator's own writes must never wait for its webhook.
        authored = path[:2] in (("metadata", "labels"), ("metadata", "annotations")) and path[2:]
        if path[0] in ("status", "metadata", "apiVersion", "kind") and not authored:
            (place / "fields" / n).report(
                f"{format_field_path(path)} cannot be guarded; "
                "name a field of spec, or one label or annotation"
            )
    states = (
        find_state(word, machine.states, kind, place / "lockedIn" / n)
        for n, word in enumerate(given.locked_in)
    )
    return Guard(tuple(given.fields), frozenset(filter(None, states)), given.immutable)
