"""What the lifecycle needs to know about a watch."""

from dataclasses import dataclass

from statebook.lifecycle.backoff import Backoff
from statebook.lifecycle.changes.values import ApprovalRules
from statebook.lifecycle.hosts.values import HostRules
from statebook.lifecycle.machine import LIFECYCLE, Machine
from statebook.lifecycle.rollout.values import RolloutRules

FieldPath = tuple[str, ...]
"""`spec.replicas` as `("spec", "replicas")`."""


@dataclass(frozen=True)
class Names:
    """The names on users' objects that a watch may change."""

    finalizer: str = "statebook.dev/finalizer"
    field_owner: str = "statebook"
    external_prefix: str = "statebook.dev/external-"
    policy_annotation: str = "statebook.dev/reconciliation-policy"
    reapply_annotation: str = "statebook.dev/reapply-period"


@dataclass(frozen=True)
class Guard:
    fields: tuple[FieldPath, ...]
    locked_in: frozenset[str] = frozenset()
    immutable: bool = False


@dataclass(frozen=True)
class Rules:
    playbooks: frozenset[str]
    """The states that have a playbook, their own or a fallback."""
    machine: Machine = LIFECYCLE
    poll_interval: float = 5.0
    reapply_period: float | None = None
    names: Names = Names()
    guards: tuple[Guard, ...] = ()
    backoff: Backoff = Backoff()
    max_verbosity: int = 0
    hosts: HostRules | None = None
    approval: ApprovalRules | None = None
    report_drift: bool = False
    rollout: RolloutRules | None = None
