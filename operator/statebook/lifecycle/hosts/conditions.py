"""What an object says about its hosts."""

from collections.abc import Sequence

from statebook.lifecycle.annotations import RECONCILE_AT
from statebook.lifecycle.facts import Condition, shorten
from statebook.lifecycle.hosts.values import (
    DEGRADED,
    HostResult,
    HostRules,
    RecordedHost,
    Roster,
)

_NAMED = 20
_EXPLAINED = 3


def degraded(roster: Roster) -> Condition:
    present = [host for host in roster.present if host.troubled]
    parts = [trouble_on(present)] if present else []
    if roster.removal:
        parts.append(_not_cleaned_up(roster))
    if not parts:
        return Condition(DEGRADED, "False", "NoHostFailed")
    reason = "HostsFailed" if present else "RemovalFailed"
    return Condition(DEGRADED, "True", reason, shorten(" ".join(parts)))


def unready(rules: HostRules, roster: Roster) -> Condition | None:
    """Hosts that left keep an object from being Ready, except for failures within the tolerance."""
    if not roster.departed:
        return None
    if roster.removal is None or not all(host.result for host in roster.departed):
        return Condition("Ready", "False", "Pending", f"Cleaning up {listed(roster.departed)}.")
    hosts = (*roster.present, *roster.departed)
    only_hosts = all(host.troubled for host in roster.departed)
    if only_hosts and sum(host.troubled for host in hosts) <= rules.tolerated(len(hosts)):
        return None
    return Condition("Ready", "False", "Error", shorten(_not_cleaned_up(roster)))


def trouble_on(hosts: Sequence[RecordedHost]) -> str:
    """Names them, and gives the first few causes."""
    parts = [
        f"{result.value}: {listed(these)}."
        for result in (HostResult.FAILED, HostResult.UNREACHABLE)
        if (these := [host for host in hosts if host.result is result])
    ]
    causes = [f"{host.message.rstrip('. ')}." for host in hosts if host.message]
    return " ".join(parts + [cause[0].upper() + cause[1:] for cause in causes[:_EXPLAINED]])


def listed(hosts: Sequence[RecordedHost]) -> str:
    more = f" and {len(hosts) - _NAMED} more" if len(hosts) > _NAMED else ""
    return ", ".join(host.name for host in hosts[:_NAMED]) + more


def _not_cleaned_up(roster: Roster) -> str:
    assert roster.removal
    left = f"Left the list, and not cleaned up: {listed(roster.departed)}."
    if roster.removal.cancelled:  # before the cause, whose end may be cut
        left += f" To try again, edit the spec or set {RECONCILE_AT} to a new value."
    return f"{left} {roster.removal.error[:1].upper()}{roster.removal.error[1:]}"
