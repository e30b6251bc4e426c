"""Keeps what a run adds to an object from filling the room that its record will need."""

from dataclasses import replace

from statebook.control.object_limits import LARGEST, excess, size_of
from statebook.kube.client.api import ApiError
from statebook.kube.client.patcher import merged_status
from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.facts import Facts
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.status import render

_OVERSHOOT = 1024
"""Children that do not all fit take the object this far past the limit, so that it is refused."""


def within_room(rules: Rules, seen: Observation, hold: Hold, facts: Facts) -> Hold:
    """`hold` with as many of its new children as fit. Facts that do not fit are an ApiError."""

    def excess_with(hold: Hold, facts: Facts) -> int:
        status = merged_status(seen.object, render(rules, seen, hold, 0, facts))
        return excess({**seen.object, "status": status})

    known = {str(child) for child in seen.record.children}
    new = [child for child in hold.record.children if str(child) not in known]
    if new and (over := excess_with(hold, Facts()) - _OVERSHOOT) > 0:
        left_out = set()
        while new and over > 0:
            left_out.add(child := new.pop())
            over -= size_of({key: value for key, value in vars(child).items() if value})
        children = tuple(child for child in hold.record.children if child not in left_out)
        hold = replace(hold, record=replace(hold.record, children=children))
    adds = facts.status or facts.checksums or facts.conditions
    if adds and (over := excess_with(hold, facts)) > 0 and over > excess_with(hold, Facts()):
        size = f"{LARGEST + over:,} bytes, and the limit is {LARGEST:,}"
        raise ApiError(413, f"its status would make the object too large: {size}")
    return hold
