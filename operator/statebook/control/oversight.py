"""Lets people see and stop the runs of either style of watch: Events, history and cancelling."""

import asyncio
import logging
import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from statebook.config.watch import Entry, History
from statebook.control import metrics
from statebook.control.live_run import LiveRun
from statebook.history.archive import OPERATOR_STOPPED, Archive, Shelf
from statebook.history.complaints import Complaints
from statebook.history.playbook_run import FOLLOW_EVERY, RunResult, RunSpec
from statebook.history.progress import describe
from statebook.history.specs import changes_of, spec_of, with_plan
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.events import Events
from statebook.kube.resources import Ref
from statebook.lifecycle.annotations import CANCEL
from statebook.lifecycle.backoff import Backoff
from statebook.lifecycle.record import Runs

log = logging.getLogger(__name__)


class Oversight:
    def __init__(self, api: Api, events: Events, backoff: Backoff) -> None:
        self.archive = Archive(api, backoff, self._complain)
        self._events, self._complaints = events, Complaints()
        self._loop = asyncio.get_running_loop()
        self._live: dict[Ref, LiveRun] = {}
        self._asked: dict[Ref, str] = {}
        """The run that each annotation names. Its event may overtake the step that starts it."""

    def notice(self, ref: Ref, obj: Mapping[str, Any]) -> None:
        """For every watch event, from any thread: an object takes no step while it has a run."""
        if asked := (obj["metadata"].get("annotations") or {}).get(CANCEL):
            self._loop.call_soon_threadsafe(self._cancel, ref, asked.strip()[:64])

    def catch_up(self, entry: Entry, ref: Ref, obj: Mapping[str, Any], runs: Runs | None) -> None:
        """Brings history in line with the runs that an object names. None if it cannot tell."""
        changes = changes_of(obj)
        preview = changes.preview
        if not (entry.history or preview):
            return
        shelf = self._shelf(entry, ref, obj)
        reports = (changes.plan, changes.drift_report)
        self.archive.keep_named(shelf, frozenset(each.run for each in reports if each))
        if preview and preview.id != shelf.latest_preview:  # another operator made it
            shelf.latest_preview, shelf.kept = preview.id, None
            if (preview.finished_at or math.inf) - preview.started_at > FOLLOW_EVERY / 2:
                self.archive.tidy(shelf)
        if runs is None or not entry.history:
            return
        last = runs.running or runs.last_run
        if last is None:
            if shelf.latest_run is None and shelf.latest_preview is None:
                shelf.kept = {}  # which spares a new object the listing
        elif last.id != shelf.latest_run:  # another operator ran it
            shelf.latest_run, shelf.kept = last.id, None
            if runs.running:
                self.archive.tidy(shelf, with_plan(spec_of(obj, last), obj))
            elif last.ended_at - last.started_at > FOLLOW_EVERY / 2:  # it may still say Running
                self.archive.tidy(shelf)

    @contextmanager
    def following(
        self, entry: Entry, ref: Ref, obj: Mapping[str, Any], spec: RunSpec, at_rest: bool
    ) -> Iterator[LiveRun]:
        """The caller ends the run. `at_rest` is whether nobody expects it to change anything."""
        store = None
        if entry.history or spec.preview:  # a preview is of use only through its record
            shelf, spec = self._shelf(entry, ref, obj), with_plan(spec, obj)
            store = partial(self.archive.store, shelf)
            if spec.preview:
                shelf.latest_preview = spec.id
            else:
                shelf.latest_run = spec.id
        live = self._live[ref] = LiveRun(spec, bool(entry.history and entry.history.diff), store)
        if self._asked.get(ref) == spec.id:
            live.cancelled.set()
        if spec.drifted:
            what = "Preview" if spec.preview else "Run"
            self._tell(obj, "Drift", f"{'; '.join(spec.drifted)}. {what} {spec.id} follows.")
        try:
            yield live
        except Exception as error:
            live.end(RunResult.FAILED, str(error))
            raise
        finally:
            live.end(RunResult.INTERRUPTED, OPERATOR_STOPPED)
            del self._live[ref]
            if not spec.preview:
                self._count_changes(entry, obj, live, at_rest)

    def forget(self, ref: Ref, gone: bool = False) -> None:
        self._asked.pop(ref, None)
        (self.archive.discard if gone else self.archive.forget)(ref)

    def _shelf(self, entry: Entry, ref: Ref, obj: Mapping[str, Any]) -> Shelf:
        return self.archive.shelf(ref, obj, (entry.history or History()).keep)

    def _cancel(self, ref: Ref, run_id: str) -> None:
        self._asked[ref] = run_id
        if (live := self._live.get(ref)) and live.spec.id == run_id:
            live.cancelled.set()

    def _count_changes(
        self, entry: Entry, obj: Mapping[str, Any], live: LiveRun, at_rest: bool
    ) -> None:
        spec, changed = live.spec, live.progress.counts.changed
        metrics.CHANGED_TASKS.labels(entry.kind, spec.state, spec.reason).inc(changed)
        if changed and spec.routine and at_rest:
            tasks = ", ".join(map(describe, live.progress.first_changes))
            count = "1 change" if changed == 1 else f"{changed} changes, beginning"
            self._tell(obj, "Changed", f"Run {spec.id} ({spec.reason}) made {count} in {tasks}.")

    def _tell(self, obj: Mapping[str, Any], reason: str, message: str) -> None:
        # Roles that were written for ansible-operator need not allow Events.
        self._events.post(obj, reason, message, warning=False, optional=True)

    def _complain(self, shelf: Shelf, error: ApiError) -> None:
        metrics.HISTORY_ERRORS.labels(shelf.about["kind"]).inc()
        if warning := self._complaints.about(error, shelf.namespace):
            log.warning("%s", warning)
            self._events.post(shelf.about, "NotRecorded", warning, warning=True, optional=True)
