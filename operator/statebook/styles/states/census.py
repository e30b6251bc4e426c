"""Keeps the gauges that count one kind's objects."""

from statebook.control import metrics
from statebook.kube.resources import Ref
from statebook.lifecycle.changes.inputs import is_cleared
from statebook.lifecycle.observation import Observation
from statebook.lifecycle.status import health_of


class Census:
    def __init__(self, kind: str) -> None:
        self._by_state = metrics.ObjectCounts(kind)
        self._waiting = metrics.ObjectSet(metrics.WAITING, kind)
        self._unapproved = metrics.ObjectSet(metrics.AWAITING_APPROVAL, kind)
        self._drifted = metrics.ObjectSet(metrics.DRIFTED, kind)

    def count(self, ref: Ref, seen: Observation, lacks_dependency: bool) -> None:
        plan, report = seen.record.changes.plan, seen.record.changes.drift_report
        self._by_state.count(ref, seen.record.state, health_of(seen))
        self._waiting.note(ref, lacks_dependency)
        self._unapproved.note(ref, plan is not None and not is_cleared(seen, plan))
        self._drifted.note(ref, report is not None and report.findings.changed > 0)

    def drop(self, ref: Ref) -> None:
        self._by_state.drop(ref)
        for each in (self._waiting, self._unapproved, self._drifted):
            each.note(ref, False)
