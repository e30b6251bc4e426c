"""Draws the states that a kind's objects can be in, given the playbooks that it has."""

from collections.abc import Iterator
from dataclasses import dataclass

from statebook.lifecycle.durations import format_duration
from statebook.lifecycle.machine import (
    DELETED,
    DELETION_REQUESTED,
    IMPORT_REQUESTED,
    IMPORTED,
    State,
)
from statebook.lifecycle.rules import Rules
from statebook.review.facts import can_enter

START, ANY = "(new)", "(any state)"


@dataclass(frozen=True)
class Move:
    source: str
    target: str
    label: str = ""
    chosen: bool = False
    """Only `statebook_next_state` leads this way."""


def moves_of(rules: Rules) -> list[Move]:
    last = DELETION_REQUESTED if DELETION_REQUESTED in rules.playbooks else DELETED
    waiting = [Move(START, rules.machine.initial), Move(ANY, last, "deleted")]
    moves: list[Move] = []
    while waiting:
        move = waiting.pop(0)
        if all(move.target != earlier.target for earlier in moves):
            waiting[:0] = _moves_from(rules, rules.machine.states[move.target])
        moves.append(move)
    return moves


def _moves_from(rules: Rules, state: State) -> Iterator[Move]:
    if state.name == rules.machine.initial and IMPORT_REQUESTED in rules.playbooks:
        yield Move(state.name, IMPORT_REQUESTED, "external id")
    if state.name not in rules.playbooks:
        if state.halted and state.next:
            yield Move(state.name, state.next[0], "edited or requested")
        return
    unused = rules.machine.states.keys() - rules.playbooks
    default = next((name for name in state.defaults if can_enter(rules, name)), None)
    for name in state.next:
        never_imported = name == IMPORTED and IMPORT_REQUESTED in unused
        if name != state.name and can_enter(rules, name) and not never_imported:
            label = "input changed" if state.settled and name == default else ""
            yield Move(state.name, name, label, chosen=name != default)
    if state.on_error:
        late = f" or after {format_duration(state.deadline)}" if state.deadline else ""
        yield Move(state.name, state.on_error, f"on error{late}")


def _nodes(rules: Rules, moves: list[Move]) -> dict[str, tuple[str, str]]:
    """An id and a sort for each. A state's own name might be a keyword of the format."""
    nodes = {}
    for name in (end for move in moves for end in (move.source, move.target)):
        if state := rules.machine.states.get(name):
            sort = "settled" if state.settled else "halted" if state.halted else "working"
            nodes[name] = f"s_{name}", sort
        else:
            nodes[name] = name.strip("()").replace(" ", "_"), "outside"
    return nodes


def as_mermaid(kind: str, rules: Rules) -> str:
    shapes = {"settled": '(["{}"])', "halted": '[["{}"]]', "working": '["{}"]', "outside": '>"{}"]'}
    nodes = _nodes(rules, moves := moves_of(rules))
    lines = [node + shapes[sort].format(name.strip("()")) for name, (node, sort) in nodes.items()]
    for move in moves:
        arrow = ("-.->" if move.chosen else "-->") + (f'|"{move.label}"|' if move.label else "")
        lines.append(f"{nodes[move.source][0]} {arrow} {nodes[move.target][0]}")
    return "\n  ".join([f"flowchart TD\n  %% {kind}", *lines])


def as_dot(kind: str, rules: Rules) -> str:
    shapes = {"settled": "ellipse", "halted": "octagon", "working": "box", "outside": "plaintext"}
    nodes = _nodes(rules, moves := moves_of(rules))
    lines = [
        f'{node} [label="{name.strip("()")}", shape={shapes[sort]}];'
        for name, (node, sort) in nodes.items()
    ]
    for move in moves:
        looks = [f'label="{move.label}"'] * bool(move.label) + ["style=dashed"] * move.chosen
        edge = f"{nodes[move.source][0]} -> {nodes[move.target][0]}"
        lines.append(f"{edge} [{', '.join(looks)}];" if looks else f"{edge};")
    return "\n  ".join([f'digraph "{kind}" {{', *lines]) + "\n}"
