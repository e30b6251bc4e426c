"""All that the lifecycle remembers about an object, grouped by concern.

`stored.py` turns it into `.status.statebook` and back. There the groups are one flat mapping, and
a field's name is its key, so names are unique across groups and never change.
"""

from dataclasses import dataclass, replace
from typing import Annotated, Any

from pydantic import Field

from statebook.lifecycle.camel_case import CamelCase
from statebook.lifecycle.changes.values import NO_CHANGES, Changes
from statebook.lifecycle.counts import Counts
from statebook.lifecycle.durations import Time
from statebook.lifecycle.hosts.values import NO_HOSTS, Roster
from statebook.lifecycle.related import Chain, Use
from statebook.lifecycle.rollout.values import Trial
from statebook.lifecycle.terminating import Terminating
from statebook.lifecycle.tracker import Reason, Tracker


@dataclass(frozen=True)
class RunRecord(CamelCase):
    id: str
    state: str
    reason: Reason
    inputs: Tracker
    started_at: Time
    finished_at: Time | None = None
    request: str | None = None
    """The `reconcile-at` value that this run answers."""
    task: str | None = None
    """Where a long run is now."""
    seconds: float | None = None
    """For people and printer columns, which cannot subtract two times. Nothing decides by it."""
    counts: Counts | None = None

    @property
    def ended_at(self) -> float:
        return self.finished_at or self.started_at


@dataclass(frozen=True)
class NextRun(CamelCase):
    at: Time
    reason: Reason


@dataclass(frozen=True)
class Child(CamelCase):
    api_version: str
    kind: str
    resource: str
    name: str
    digest: str
    namespace: str | None = None
    status: str | None = None
    """A digest of the status that the last run could see, for the kinds in `watchChildStatus`."""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace + '/' if self.namespace else ''}{self.name}"


@dataclass(frozen=True)
class Transition(CamelCase):
    state: str
    at: Time


@dataclass(frozen=True)
class Progress(CamelCase):
    """Which inputs have reached the upstream.

    A change is all the runs from new inputs to the next settled state.

    Invariants
    - `tracker` is set only in a settled state, and only then can the object be Ready.
    - Before a run applies other inputs, `tracker` is cleared or its revision made unknown.
    - While `superseded` or `just_imported`, reaching a settled state does not set `tracker`: that
      state's playbook has to run first.
    """

    tracker: Tracker | None = None
    """The inputs that are known to be wholly applied."""
    change: Tracker | None = None
    """The inputs that the present change began with."""
    superseded: bool = False
    """A later run of this change was given other inputs than `change`."""
    just_imported: bool = False
    stale_checksums: bool = False
    """`.status.checksums` may not describe the upstream, so playbooks are given none."""


@dataclass(frozen=True)
class Upstream(CamelCase):
    """What the object has made or taken over, and so what its deletion may destroy.

    Invariants
    - `attempted` is stored before the first run starts, and never taken back.
    - Outside ImportRequested, an `external_id` implies `owned`. In it, nothing is owned.
    """

    attempted: bool = False
    owned: bool = False
    external_id: str | None = None
    former_id: str | None = None
    """Ours before `external_id`, and perhaps still in the annotation."""
    imported_as: str | None = None
    """What the annotation said at import. Applying the same manifest again says it again."""
    subject: str | None = None
    """The object that this record is about, in case it is restored onto another."""
    importing: str | None = None
    """A hash of the annotations that the import is being tried with."""
    record_lost: bool = False
    """An earlier record was dropped or overwritten, so an upstream may have been forgotten."""


@dataclass(frozen=True)
class Retry(CamelCase):
    """What has gone wrong, and whether it is tried again.

    Invariants
    - `failures`, `error` and `permanent` are about the present state. Leaving it clears them.
    - `cancelled` implies `permanent`, and is cleared with it.
    - `interrupted` outlasts moves: only a run that succeeds clears it.
    - `cause` is set only in a halted state.
    """

    failures: int = 0
    error: str | None = None
    permanent: bool = False
    cancelled: bool = False
    interrupted: bool = False
    """A run was cut short, so nobody knows how far it got."""
    cause: str | None = None
    """The failure that led to this halted state."""

    @property
    def problem(self) -> str | None:
        return self.error or self.cause


@dataclass(frozen=True)
class Runs(CamelCase):
    """The present run, the last one and the next.

    Invariants
    - `running` is stored before its run starts. A step that finds it there follows a crash.
    - Starting a run clears `next_run`, and only ending one moves its request to `request`.
    """

    running: RunRecord | None = None
    last_run: RunRecord | None = None
    last_removal: RunRecord | None = None
    """Of the playbook for hosts that left. It is kept apart, since no wait counts from it."""
    next_run: NextRun | None = None
    request: str | None = None
    """The `reconcile-at` value last answered."""
    cancel: str | None = None
    """The `cancel` value last answered."""


@dataclass(frozen=True)
class Throttle(CamelCase):
    """Counts the ways in which runs can cause more runs. They delay a run, and never drop one."""

    visited: tuple[str, ...] = ()
    """The states left since the object last settled."""
    revisits: Annotated[int, Field(alias="laps")] = 0
    """How many moves since then were back to one of those."""
    drifts: int = 0
    """Drift runs in quick succession."""
    self_triggered: Annotated[int, Field(alias="echoes")] = 0
    """Runs during which an input changed, since one ended with nothing left to do."""
    quick_polls: int = 0
    """Runs in a row that asked for the next one within a second."""

    def afresh(self) -> "Throttle":
        """For a new walk through the states, on which none counts as visited."""
        return replace(self, visited=(), revisits=0)


@dataclass(frozen=True)
class Record(CamelCase):
    state: str
    previous_state: str | None = None
    transitions: tuple[Transition, ...] = ()
    """The last few, oldest first. The last is when the present state was entered."""
    message: str = ""
    generation: int = 0
    """The one last acted on."""
    uid: str | None = None
    """Of the object whose generations these are."""
    managers: tuple[str, ...] = ()
    """The label selectors of the operators that look after it. An empty one is left out."""

    progress: Progress = Progress()
    upstream: Upstream = Upstream()
    retry: Retry = Retry()
    runs: Runs = Runs()
    throttle: Throttle = Throttle()
    changes: Changes = NO_CHANGES
    trial: Trial | None = None

    hosts: Roster = NO_HOSTS
    children: tuple[Child, ...] = ()
    terminating: tuple[Terminating, ...] = ()
    """What the last run met on its way out. When one of them has gone, the playbook runs again."""
    connection_secrets: tuple[str, ...] = ()
    """The Secrets that may hold its connection. There are several only around a rename."""
    uses: tuple[Use, ...] = ()
    """The dependencies that it protects. `protection.py` has the protocol."""
    awaits: tuple[Chain, ...] = ()
    """How it comes to depend on other objects with states, so that a cycle can be seen."""
    status_fields: tuple[str, ...] = ()
    condition_types: tuple[str, ...] = ()
    """With `status_fields`, what playbooks set. An apply that left them out would erase them."""

    @property
    def present_run(self) -> str | None:
        """The id of the preview or the real run that is under way, or that a crash cut short."""
        return self.changes.previewing or (self.runs.running.id if self.runs.running else None)

    def with_changes(self, **parts: Any) -> "Record":
        return replace(self, changes=replace(self.changes, **parts))

    def planning(self, next_run: NextRun | None) -> "Record":
        return replace(self, runs=replace(self.runs, next_run=next_run))
