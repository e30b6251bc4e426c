"""State machines as data. The built-in lifecycle is one table; a watch may declare another."""

from collections.abc import Mapping
from dataclasses import dataclass

INITIAL = "Initial"
CREATING = "Creating"
CREATED = "Created"
UPDATING = "Updating"
UPDATED = "Updated"
IMPORT_REQUESTED = "ImportRequested"
IMPORTED = "Imported"
DELETION_REQUESTED = "DeletionRequested"
DELETING = "Deleting"
DELETED = "Deleted"

STATE_NAME = r"[A-Za-z]([A-Za-z0-9_]{0,61}[A-Za-z0-9])?"
"""A state's name becomes the reason of a condition and of Events, so it must be valid as both."""


@dataclass(frozen=True)
class State:
    name: str
    next: tuple[str, ...] = ()
    """Where a playbook may send the object. Staying is always allowed."""
    defaults: tuple[str, ...] = ()
    """Where it goes when the playbook names no state: the first of these that can be entered.

    A settled state takes its default only when an input changed.
    """
    settled: bool = False
    halted: bool = False
    deadline: float | None = None
    on_error: str | None = None


@dataclass(frozen=True)
class Machine:
    initial: str
    states: Mapping[str, State]

    @classmethod
    def of(cls, initial: str, *states: State) -> "Machine":
        """The given states and the deletion states, which belong to every machine."""
        return cls(initial, {state.name: state for state in (*states, *DELETION_STATES)})


DELETION_STATES = (
    State(DELETION_REQUESTED, next=(DELETING, DELETED), defaults=(DELETING, DELETED)),
    State(DELETING, next=(DELETED,), defaults=(DELETED,)),
    State(DELETED),
)

_SETTLED = (CREATED, UPDATED, IMPORTED)

LIFECYCLE = Machine.of(
    INITIAL,
    State(INITIAL, next=(CREATING, CREATED), defaults=(CREATING, CREATED)),
    State(CREATING, next=(CREATED, INITIAL), defaults=(CREATED,)),
    State(IMPORT_REQUESTED, next=(IMPORTED,), defaults=(IMPORTED,)),
    *(
        State(name, next=(UPDATING, *_SETTLED, INITIAL), defaults=(UPDATING, UPDATED), settled=True)
        for name in _SETTLED
    ),
    State(UPDATING, next=(*_SETTLED, INITIAL), defaults=(UPDATED,)),
)
