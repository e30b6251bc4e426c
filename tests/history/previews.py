"""Previews that are made of given events."""

from dataclasses import replace

from statebook.control.live_run import LiveRun
from statebook.execution.events import Diff, Task, TaskResult, TaskStatus
from statebook.execution.run import Run
from tests.history.records import spec

WRITE, MIGRATE = Task("Write", "a.yml:3"), Task("Migrate", "a.yml:9")


def preview(incomplete=None, **playbooks):
    """Its findings and its record."""
    stored = []
    live = LiveRun(replace(spec("1"), preview=True), False, stored.append)
    for state, events in playbooks.items():
        live.next_playbook(state)
        run = live.watching(Run(playbook=None), 0)
        assert run.diff
        for event in events:
            run.on_event(event)
    live.ended_with(incomplete, cancelled=False)
    return live.findings(incomplete), stored[-1]


def changed(host, *diffs, task=WRITE, **more):
    return [
        *(Diff(task, host, text) for text in diffs),
        TaskResult(task, host, TaskStatus.CHANGED, **more),
    ]
