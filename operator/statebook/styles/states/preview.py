"""Plays a change out in check mode, on a copy of its object that exists only in memory.

Nothing that a playbook says reaches the cluster: its facts go to the copy, from which the next
state's playbook gets them, and the proxy makes each of its writes a dry run.
"""

import time
from collections.abc import Callable
from dataclasses import replace

from statebook.config.watch import Watch
from statebook.control import metrics
from statebook.control.live_run import LiveRun
from statebook.control.reconciler import Services
from statebook.control.runlog import Log
from statebook.history.specs import spec_of
from statebook.kube.client.ownership import Owner
from statebook.kube.client.patcher import merged_status
from statebook.lifecycle.changes.previews import End, after_preview, follow, playbook_of
from statebook.lifecycle.changes.values import Findings
from statebook.lifecycle.conclude import conclude
from statebook.lifecycle.decisions import Hold, Preview, Start
from statebook.lifecycle.facts import Facts, shorten
from statebook.lifecycle.identity import with_id
from statebook.lifecycle.observation import Drift, Observation, observe
from statebook.lifecycle.record import Child, Record
from statebook.lifecycle.status import render
from statebook.styles.states.dependencies import Dependencies
from statebook.styles.states.overseen import drifted_children
from statebook.styles.states.playbook import run_state
from statebook.styles.states.status_writer import LostError, StatusWriter

_NO_FACTS = Facts()


async def run_preview(
    services: Services,
    watch: Watch,
    writer: StatusWriter,
    owner: Owner,
    before: Observation,
    preview: Preview,
    dependencies: Dependencies,
) -> None:
    """The stored record must name the preview. `before` is what it was decided on."""
    run, drifts = preview.start.record.runs.running, before.context.drifts
    assert run
    spec = spec_of(before.object, replace(run, request=None), drifted_children(drifts))
    spec = replace(spec, preview=True, routine=spec.routine and not before.asks_for_preview)
    writer.log.info("Previewing: %s", preview.start.reason.value)
    with services.oversight.following(watch, owner.ref, before.object, spec, at_rest=False) as live:
        copy = _Copy(watch, before, writer.log)
        end = await _play(services, watch, copy, live, owner, preview.start, dependencies, drifts)
        findings = live.findings(end.incomplete and shorten(end.incomplete))
        cancelled = live.cancelled.is_set()
        live.ended_with(end.incomplete if end.failed else None, cancelled)
    metrics.PREVIEWS.labels(watch.kind, _result(findings)).inc()
    try:
        await writer.end_preview(
            lambda after, now: after_preview(
                watch.rules, before, preview, after, findings, now, cancelled
            )
        )
    except LostError as error:
        writer.log.info("The preview's findings are not written: %s.", error)


async def _play(
    services: Services,
    watch: Watch,
    copy: "_Copy",
    live: LiveRun,
    owner: Owner,
    start: Start,
    dependencies: Dependencies,
    drifts: tuple[Drift, ...],
) -> End:
    played, step = list[str](), start
    while True:
        # A step that outlasts the kind's longest run would count as stuck.
        if (time_left := watch.longest_run - live.seconds) <= 0 or live.cancelled.is_set():
            return End("it was cancelled" if time_left > 0 else "it timed out", failed=True)
        played.append(playbook_of(step))
        live.next_playbook(played[-1])
        copy.write(step.record)
        given = copy.seen
        outcome = await run_state(
            services, watch, copy, live, owner, dependencies, time_left, drifts, played[:-1]
        )
        # A failure that would be tolerated, or handled by `onError`, still hides later tasks.
        if failure := outcome.failure or outcome.facts.problem:
            return End(failure, failed=True)
        copy.write(*conclude(watch.rules, given, copy.seen, outcome, time.time()))
        credentials = dependencies.credentials.with_connection(outcome.facts.connection)
        dependencies, drifts = replace(dependencies, credentials=credentials), ()
        if isinstance(following := follow(watch.rules, copy.seen, played, time.time()), End):
            return following
        step = following


def _result(findings: Findings) -> str:
    if findings.incomplete:
        return "incomplete"
    return "unchanged" if findings.nothing_to_do else "changes"


class _Copy:
    """Takes the place of a `StatusWriter`."""

    def __init__(self, watch: Watch, seen: Observation, log: Log) -> None:
        self._rules, self.log = watch.rules, log
        self.seen = replace(seen, annotations=replace(seen.annotations, skip=False))

    def write(self, record: Record, facts: Facts = _NO_FACTS) -> None:
        old = self.seen
        ours = render(self._rules, old, Hold(record), time.time(), facts)
        obj = {**old.object, "status": merged_status(old.object, ours)}
        new = observe(self._rules, obj, replace(old.context, drifts=()))
        self.seen = replace(new, annotations=old.annotations)

    async def save(self, facts: Facts) -> None:
        self.write(with_id(self.seen, facts.external_id), Facts(status=facts.status))

    async def save_children(self, children: tuple[Child, ...]) -> None:
        self.write(replace(self.seen.record, children=children))

    async def amend(self, change: Callable[[Record], Record]) -> None:
        self.write(change(self.seen.record))
