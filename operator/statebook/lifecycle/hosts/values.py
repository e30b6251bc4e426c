"""What the lifecycle is told about hosts, and what it remembers of them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from statebook.lifecycle.camel_case import CamelCase
from statebook.lifecycle.durations import Time
from statebook.lifecycle.hosts.entries import Host

DEGRADED = "Degraded"
FORGET_HOSTS = "statebook.dev/forget-hosts"


@dataclass(frozen=True)
class HostRules:
    """What the lifecycle needs to know about a watch's `hosts`."""

    source: tuple[str, ...]
    """The path of the list: in the object, or from `dependencies` on."""
    tolerate: int = 0
    in_percent: bool = False
    cleans_up: bool = False
    """There is a `removed` playbook."""

    def tolerated(self, hosts: int) -> int:
        return hosts * self.tolerate // 100 if self.in_percent else self.tolerate


@dataclass(frozen=True)
class HostContext:
    """What is known from outside the object."""

    listed: object = None
    """The list, if a dependency holds it. None if that dependency does not have it yet."""
    problem: str | None = None
    """Why the credentials cannot be used."""
    busy: str | None = None
    """Says which host another object's run is using."""


class Contact(StrEnum):
    """Whether a host may hold anything of ours."""

    NEVER = "Never"
    TRYING = "Trying"
    """Stored before its first run. After a crash it counts as MADE."""
    MADE = "Made"


class HostResult(StrEnum):
    OK = "Ok"
    FAILED = "Failed"
    UNREACHABLE = "Unreachable"
    UNFINISHED = "Unfinished"
    """The playbook ended early, through no fault of this host's."""


@dataclass(frozen=True)
class RecordedHost(Host):
    contact: Contact = Contact.NEVER
    result: HostResult | None = None
    """Of the last run that had work for it."""
    message: str = ""
    key: str | None = None
    """The fingerprint of its pinned host key."""

    @property
    def troubled(self) -> bool:
        return self.result in (HostResult.FAILED, HostResult.UNREACHABLE)


@dataclass(frozen=True)
class Removal(CamelCase):
    """The tries of the `removed` playbook since it last succeeded."""

    failures: int
    ended_at: Time
    tried_with: str
    """A hash of the inputs and the request. When either changes, the backoff is cut short."""
    error: str
    cancelled: bool = False
    """Then `tried_with` covers only the generation and the request, which a person changes."""


@dataclass(frozen=True)
class Roster(CamelCase):
    """An object's hosts.

    Invariants
    - A host is here, with a `contact` other than NEVER, before a run can change it.
    - Such a host stays until it is cleaned up or a person gives it up, if the kind cleans up.
    """

    present: tuple[RecordedHost, ...] = ()
    departed: tuple[RecordedHost, ...] = ()
    jump_keys: Mapping[str, str] = field(default_factory=dict)
    """The jump host's pinned key, by its endpoint."""
    degraded_runs: int = 0
    """Runs in a row that succeeded with a host in trouble."""
    removal: Removal | None = None


NO_HOSTS = Roster()


@dataclass(frozen=True)
class HostsOutcome:
    """What one run did to its targets."""

    results: Mapping[str, HostResult] = field(default_factory=dict)
    """By name. A host that no play had work for is left out."""
    messages: Mapping[str, str] = field(default_factory=dict)
    reached: frozenset[str] = frozenset()
    """The names of those that the run may have changed."""
    keys: Mapping[str, str] = field(default_factory=dict)
    """The fingerprints of host keys that were seen for the first time, by endpoint."""
    played_out: bool = False
    """The playbook ran to its end, and nothing failed but targets."""
