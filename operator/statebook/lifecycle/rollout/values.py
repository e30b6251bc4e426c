"""What the lifecycle is told about a rollout, and what it remembers of one."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from statebook.lifecycle.camel_case import CamelCase


@dataclass(frozen=True)
class RolloutRules:
    first: str = ""
    """A label selector. An empty one matches all objects, which leaves no rest to hold back."""
    at_once: int = 1
    in_percent: bool = False
    halt_after: int = 1

    def turns(self, objects: int) -> int:
        return max(objects * self.at_once // 100, 1) if self.in_percent else self.at_once


@dataclass(frozen=True)
class Trial(CamelCase):
    """On an object from its first run of a new revision until it has settled.

    It is all that a rollout stores. A new leader counts turns and failures from it.
    """

    revision: str
    failed: bool = False
    """It stays set through retries, so a halt is not lifted by a retry that only gets half way."""
    failed_before: bool = False
    """It was failing before a revision reached it, so its failures say nothing about one."""


class Standing(StrEnum):
    """Where an object is in the rollout of the operator's revision."""

    DUE = "Due"
    """It has yet to run the revision, and cannot ask for a turn, as while it awaits approval."""
    WAITING = "Waiting"
    """Only a turn is lacking."""
    ADMITTED = "Admitted"
    """It has a turn, but its record does not show that yet."""
    UNDER_WAY = "UnderWay"
    CHANGING = "Changing"
    """It is busy with a change of its own, such as its creation. That takes no turn."""
    FAILING = "Failing"
    FAILED_BEFORE = "FailedBefore"
    """It was failing before the revision came, so it does not count towards a halt."""
    EXEMPT = "Exempt"
    """It is skipped, or its state has no playbook. Nobody waits for it."""
    DONE = "Done"


class Place(NamedTuple):
    standing: Standing
    first: bool = False
    harmed: bool = False
    """An earlier revision left it failing, so it is first in line for the repair."""
