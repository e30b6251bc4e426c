"""The things that can be done about an object."""

from dataclasses import dataclass

from statebook.lifecycle.record import Record
from statebook.lifecycle.tracker import Reason


@dataclass(frozen=True)
class Ignore:
    """Not ours to touch."""

    note: str | None = None
    """Why not, where its labels suggest otherwise."""


@dataclass(frozen=True)
class Hold:
    """Run nothing now."""

    record: Record
    until: float | None = None
    """When to look again, if nothing changes before."""
    waiting: str | None = None
    """What keeps it from being Ready, and will pass."""
    stalled: str | None = None
    """What a person has to do."""
    note: str | None = None
    """Shown on the object, which may still be Ready."""


@dataclass(frozen=True)
class Start:
    """Store `record`, which names the run, and then run the playbook of its state."""

    record: Record
    reason: Reason
    time_left: float | None = None
    """Until the state's deadline."""


@dataclass(frozen=True, kw_only=True)
class Preview(Hold):
    """Hold the object, whose record names the preview, and play `start` out on a copy of it."""

    start: Start
    confirms: bool = False
    """It repeats an approved plan. If it shows the same, the real run follows."""


@dataclass(frozen=True)
class Release:
    """Remove our finalizer."""

    record: Record
    orphan: bool = False


Decision = Ignore | Hold | Start | Release


def start_of(decision: Decision) -> Start | None:
    """The run that a decision needs a slot for, whether real or previewed."""
    if isinstance(decision, Preview):
        return decision.start
    return decision if isinstance(decision, Start) else None
