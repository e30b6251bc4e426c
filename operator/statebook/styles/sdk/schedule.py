"""When an object runs next. A restart loses all but a cancel, and then the others each run once."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from statebook.config.watch import SdkWatch
from statebook.history.cancellation import ANNOTATION, Cancellation
from statebook.lifecycle.annotations import CANCEL
from statebook.lifecycle.backoff import Backoff
from statebook.lifecycle.tracker import Reason, digest
from statebook.styles.sdk.conditions import Outcome
from statebook.styles.sdk.settings import SHORTEST_PAUSE

_SELF_TRIGGERED_WITHIN = 5.0
_THROTTLE_AFTER = 3
_BOOKKEEPING = ("resourceVersion", "managedFields", "finalizers")


def annotations_of(obj: Mapping[str, Any]) -> Mapping[str, str]:
    return obj["metadata"].get("annotations") or {}


def tracker_of(watch: SdkWatch, obj: Mapping[str, Any]) -> str:
    """Differs after each change that starts a run. Status is never part of it."""
    # To cancel a run must not start the next.
    annotations = {k: v for k, v in annotations_of(obj).items() if k not in (CANCEL, ANNOTATION)}
    metadata = {**obj["metadata"], "annotations": annotations}
    if "generation" in metadata:
        content = [metadata["generation"], annotations if watch.watch_annotations else None]
    else:
        # An item of a list has no apiVersion or kind.
        content = [
            {k: v for k, v in obj.items() if k not in ("apiVersion", "kind", "metadata", "status")},
            {k: v for k, v in metadata.items() if k not in _BOOKKEEPING},
        ]
    return digest([content, "deletionTimestamp" in metadata], key=metadata["uid"])


@dataclass(frozen=True)
class Due:
    at: float
    reason: Reason


@dataclass
class Schedule:
    backoff: Backoff = Backoff()
    tracker: str | None = None
    due: Due | None = None
    failures: int = 0
    self_triggered: int = 0
    """How many runs in a row were followed at once by a change to a child."""
    ended: float = 0.0
    request: str | None = None
    """The last value of `reconcile-at`."""
    last_runs: tuple[str, ...] = ()
    """The ids that a cancel can name, until it has been answered."""
    cancelled: Cancellation | None = None

    def stay_cancelled(self, stored: Cancellation, tracker: str, request: str | None) -> None:
        """Takes over from an earlier operator, unless a person has resumed the object since."""
        if stored.holds(tracker, request):
            self.tracker, self.request, self.cancelled = tracker, request, stored

    def see(self, tracker: str, now: float, request: str | None = None) -> None:
        requested = self.tracker is not None and request not in (None, self.request)
        self.request = request or self.request
        if tracker != self.tracker:
            self.due = Due(now, Reason.SPEC_CHANGED if self.tracker else Reason.TRANSITION)
            self.tracker, self.failures, self.self_triggered = tracker, 0, 0
            self.cancelled = None
        if requested:
            self.due, self.cancelled = Due(now, Reason.REQUESTED), None

    def name_run(self, run_id: str, may_be_unrecorded: bool) -> None:
        """History may drop polls that changed nothing, so the run before them stands for them."""
        self.last_runs = (*self.last_runs[:1], run_id) if may_be_unrecorded else (run_id,)

    def cancel(self, run_id: str) -> None:
        """Drops the retry or poll that would follow that run, if it was the last one."""
        if run_id not in self.last_runs:
            return
        self.last_runs = ()
        if self.tracker and self.due and self.due.reason in (Reason.RETRY, Reason.POLL):
            self.due, self.cancelled = None, Cancellation.after(run_id, self.tracker, self.request)

    def child_changed(self, now: float, even_if_failing: bool = False) -> None:
        """A playbook that fights with another writer over a child is slowed like a failing one."""
        if (
            self.cancelled
            or (self.failures and not even_if_failing)
            or (self.due and self.due.reason is Reason.DRIFT)
        ):
            return
        self.self_triggered = (
            self.self_triggered + 1 if now - self.ended < _SELF_TRIGGERED_WITHIN else 0
        )
        excess = self.self_triggered - _THROTTLE_AFTER
        at = now + (self.backoff(excess) if excess > 0 else 0)
        if self.due is None or at < self.due.at:
            self.due = Due(at, Reason.DRIFT)

    def ran(self, outcome: Outcome, period: float, now: float, jitter: float) -> None:
        self.ended, self.failures = now, self.failures + 1 if outcome.failure else 0
        if outcome.failure:
            self.due = Due(now + self.backoff(self.failures, jitter), Reason.RETRY)
        elif outcome.requeue_after is not None:
            self.due = Due(now + max(outcome.requeue_after, SHORTEST_PAUSE), Reason.POLL)
        else:
            self.due = Due(now + max(period, SHORTEST_PAUSE), Reason.REAPPLY) if period else None
