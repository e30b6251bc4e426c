"""Explores every state that a model can reach within a number of disturbances.

States are visited by fewest disturbances and then by fewest steps, so the first one that breaks a
rule ends the shortest counterexample.
"""

import heapq
import json
from collections import defaultdict
from dataclasses import dataclass
from hashlib import blake2b


class Violation(Exception):
    """A step broke a rule."""


@dataclass(frozen=True)
class Counterexample:
    rule: str
    steps: tuple[str, ...]

    def __str__(self):
        numbered = (f"{n:3}. {step}" for n, step in enumerate(self.steps, 1))
        return "\n".join([*numbered, f"Broken: {self.rule}"])


@dataclass(frozen=True)
class Report:
    states: int
    counterexample: Counterexample | None


def explore(model, bound):
    """`model` gives `initial()`, `steps(s)`, `disturbances(s)`, `waits(s)` and `unfinished(s)`.

    A step or a disturbance is a label and a function, which changes a copy of the state in place
    and may return a better label.
    """
    labels, parents, numbers = [], [], {}
    followers, stuck, ends = {}, {}, set()
    frontier = [(0, 0, _text(model.initial()), -1, "", "")]

    def path(number, *last):
        steps = list(last)
        while number > 0:
            steps.insert(0, labels[number])
            number = parents[number]
        return tuple(steps)

    while frontier:
        used, depth, text, parent, label, broken = heapq.heappop(frontier)
        if broken:
            return Report(len(labels), Counterexample(broken, path(parent, label)))
        if (key := _key(text)) in numbers:
            continue
        number = numbers[key] = len(labels)
        labels.append(label)
        parents.append(parent)
        state, quiet = json.loads(text), set()
        moves = [(0, *move) for move in model.steps(state)]
        moves += [(1, *move) for move in model.disturbances(state)] if used < bound else []
        for cost, label, act in moves:
            after, broken = json.loads(text), ""
            try:
                label = act(after) or label
            except Violation as violation:
                broken = str(violation)
            following = _text(after)
            if cost == 0 and following != text:
                quiet.add(_key(following))
            if broken or _key(following) not in numbers:
                heapq.heappush(frontier, (used + cost, depth + 1, following, number, label, broken))
        followers[number] = tuple(quiet)
        if model.waits(state) or not (quiet or (problem := model.unfinished(state))):
            ends.add(number)
        elif not quiet:
            stuck[number] = problem

    if stuck:
        return Report(len(labels), Counterexample(stuck[min(stuck)], path(min(stuck))))
    if looping := _never_ending(followers, numbers, ends):
        rule = "left alone, it can go round for ever"
        return Report(len(labels), Counterexample(rule, path(min(looping))))
    return Report(len(labels), None)


def _never_ending(followers, numbers, ends):
    """The states from which some undisturbed path reaches no end."""
    leaders, open_paths = defaultdict(list), {}
    for number, keys in followers.items():
        if number not in ends:
            open_paths[number] = len(keys)
            for key in keys:
                leaders[numbers[key]].append(number)
    ended = list(ends)
    while ended:
        for leader in leaders[ended.pop()]:
            open_paths[leader] -= 1
            if not open_paths[leader]:
                ended.append(leader)
    return [number for number, count in open_paths.items() if count]


def _text(state):
    return json.dumps(state, sort_keys=True, separators=(",", ":"))


def _key(text):
    return blake2b(text.encode(), digest_size=12).digest()
