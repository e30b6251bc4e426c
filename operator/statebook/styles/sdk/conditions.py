"""The conditions Running, Successful and Failure.

Their reasons, messages and order are ansible-operator's, because scripts and tests match on them.
A fourth is there only after a cancel. Its prefix keeps it apart from a playbook's own.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from statebook.history.cancellation import CONDITION as CANCELLED
from statebook.lifecycle.durations import format_time

TYPES = ("Running", "Successful", "Failure", CANCELLED)

Conditions = list[dict[str, Any]]


@dataclass(frozen=True)
class Outcome:
    stats: Mapping[str, int]
    failure: str | None = None
    requeue_after: float | None = None
    waiting: str | None = None
    """Names the terminating objects that the run relied on."""

    @property
    def complete(self) -> bool:
        """A playbook that asks for another run is still waiting for something."""
        return self.failure is None and self.requeue_after is None and self.waiting is None


def stored(obj: Mapping[str, Any]) -> Conditions:
    status = obj.get("status")
    conditions = status.get("conditions") if isinstance(status, dict) else None
    return [c for c in conditions if isinstance(c, dict)] if isinstance(conditions, list) else []


def of_runs(obj: Mapping[str, Any]) -> Conditions:
    """Without those that playbooks or other controllers add."""
    return [each for each in stored(obj) if each.get("type") in TYPES]


def has_run(obj: Mapping[str, Any]) -> bool:
    """Whether the object shows that a playbook in Operator SDK's style has started for it."""
    running = _find(stored(obj), "Running")
    return running is not None and running.get("reason") in ("Running", "Successful")


def at_start(conditions: Conditions, now: float) -> Conditions:
    conditions = _lowered(_not_cancelled(conditions), "Successful", now)
    return _set(conditions, now, "Running", "True", "Running", "Running reconciliation")


def at_end(conditions: Conditions, outcome: Outcome, now: float) -> Conditions:
    recap: dict[str, Any] = {
        name: outcome.stats.get(name, 0) for name in ("ok", "changed", "skipped", "failures")
    }
    recap["completion"] = datetime.fromtimestamp(now, UTC).isoformat(timespec="microseconds")
    # Only this reason is not ansible-operator's, which would report success.
    unsuccessful = ("False", "Terminating", outcome.waiting) if outcome.waiting else ("False",)
    if outcome.failure:
        conditions = _lowered(conditions, "Running", now)
        conditions = _set(conditions, now, "Failure", "True", "Failed", outcome.failure, recap)
        return _set(conditions, now, "Successful", *unsuccessful)
    if not outcome.complete:
        if outcome.waiting:
            conditions = _set(conditions, now, "Successful", *unsuccessful)
        failed = _find(conditions, "Failure")
        return _set(conditions, now, "Failure", "False") if failed else conditions
    awaiting, succeeded = "Awaiting next reconciliation", "Last reconciliation succeeded"
    conditions = _set(conditions, now, "Running", "True", "Successful", awaiting, recap)
    conditions = _set(conditions, now, "Successful", "True", "Successful", succeeded)
    return _set(conditions, now, "Failure", "False")


def refused(conditions: Conditions, why: str, now: float) -> Conditions | None:
    """For an object that gets no run. None if they say so already."""
    failure = _find(conditions, "Failure") or {}
    if (failure.get("status"), failure.get("message")) == ("True", why):
        return None
    conditions = _lowered(conditions, "Running", now)
    conditions = _set(conditions, now, "Failure", "True", "Failed", why)
    return _set(conditions, now, "Successful", "False")


def cancelled(conditions: Conditions, message: str, now: float) -> Conditions:
    """Running is still true between the runs of a playbook that requeues."""
    conditions = _lowered(_not_cancelled(conditions), "Running", now)
    return _set(conditions, now, CANCELLED, "True", "Cancelled", message)


def _not_cancelled(conditions: Conditions) -> Conditions:
    return [each for each in conditions if each.get("type") != CANCELLED]


def _find(conditions: Conditions, name: str) -> dict[str, Any] | None:
    return next((each for each in conditions if each.get("type") == name), None)


def _lowered(conditions: Conditions, name: str, now: float) -> Conditions:
    old = _find(conditions, name)
    if old is None or old.get("status") == "False":
        return conditions
    lowered = {**old, "status": "False", "lastTransitionTime": format_time(now, "seconds")}
    return [*(each for each in conditions if each is not old), lowered]


def _set(
    conditions: Conditions,
    now: float,
    name: str,
    status: str,
    reason: str = "",
    message: str = "",
    recap: Mapping[str, Any] | None = None,
) -> Conditions:
    """A condition that changes moves to the end. Failure always does."""
    old = _find(conditions, name) or {}
    same_status = old.get("status") == status
    if same_status and old.get("reason") == reason != "Terminating" and name != "Failure":
        return conditions
    since = (same_status and old.get("lastTransitionTime")) or format_time(now, "seconds")
    new = {"type": name, "status": status, "reason": reason, "message": message}
    new |= {"lastTransitionTime": since}
    others = [each for each in conditions if each.get("type") != name]
    return [*others, {**new, "ansibleResult": dict(recap)} if recap else new]
