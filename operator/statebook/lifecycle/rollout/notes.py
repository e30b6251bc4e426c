"""What an object says while it waits for a rollout.

A note names no other object and counts nothing. Otherwise each step of one object would rewrite the
status of all that wait, and tell one namespace about another.
"""

import re

from statebook.lifecycle.observation import Observation
from statebook.lifecycle.status import stored_conditions

_IN_LINE = "Waiting for its turn in the rollout of revision"
_HALTED = "Waiting for the halted rollout of revision"


def waiting_note(revision: str, halted: bool) -> str:
    if halted:
        return f"{_HALTED} {revision}, at which other objects are failing."
    return f"{_IN_LINE} {revision}."


def says_halted(seen: Observation) -> bool:
    return waiting_note(seen.inputs.revision, halted=True) in _message(seen)


def noted_wait(seen: Observation) -> tuple[str, str] | None:
    """The revision that its status says it waits for, and that note."""
    if (found := re.search(f"({_IN_LINE}|{_HALTED}) (\\w+)", _message(seen))) is None:
        return None
    return found[2], waiting_note(found[2], halted=found[1] == _HALTED)


def _message(seen: Observation) -> str:
    return str(stored_conditions(seen.status).get("State", {}).get("message"))
