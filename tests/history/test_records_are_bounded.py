"""Whatever a run prints or changes, its record fits the store and is safe to print."""

import json
import random
import time

from statebook.execution.events import Diff, Output, Task, TaskResult, TaskStarted, TaskStatus
from statebook.history.playbook_run import RunResult, decode, encode
from statebook.history.progress import Progress
from statebook.history.recording import HEAD, TAIL, Recording
from tests.history.records import spec

CHANGED, FAILED = TaskStatus.CHANGED, TaskStatus.FAILED


class Run:
    def __init__(self):
        self.progress = Progress()
        self.recording = Recording(spec("1"), self.progress)

    def see(self, *events):
        for event in events:
            self.progress.see(event)
            self.recording.see(event)
        return self.recording

    @property
    def status(self):
        return self.recording.record(RunResult.FAILED, 1.0).status


def test_fifty_megabytes_keep_their_start_and_end_and_lines_keep_their_numbers(amount):
    many = amount(50_000, quick=2000)
    run, shown, followed = Run(), 0, []
    for batch in (range(100), range(100, many), range(many, many + 10)):
        run.see(*(Output(f"{number} {'x' * 1000}") for number in batch))
        followed += run.status.output.since(shown)
        shown = run.status.output.length
    output = run.status.output
    assert HEAD + TAIL - 4000 < len("".join(output.since(0))) < HEAD + TAIL
    numbers = [int(line.split()[0]) for line in followed if "omitted" not in line]
    assert numbers == [*range(100), *range(numbers[100], many + 10)]
    assert followed[100] == f"[... {numbers[100] - 100:,} lines omitted ...]"


def test_binary_output_and_two_thousand_changes_leave_room_for_the_failure():
    run, noise = Run(), random.Random(1).randbytes(10_000).decode(errors="replace") + "\ud800"
    for number in range(2000):
        task, host = Task(f"Copy {number}\x1b[31m", "site.yml:3"), f"host-{number}\x07"
        run.see(Output(noise[number:]), Diff(task, host, noise))
        run.see(TaskResult(task, host, CHANGED, noise[:1000]))
    run.see(TaskResult(Task("Restart", "site.yml:9"), "last", FAILED, "no such unit"))
    record = run.recording.record(RunResult.FAILED, 1.0, noise)
    stored, status = encode(record, "shop", "one"), record.status
    assert len(json.dumps(stored, ensure_ascii=False).encode()) < 600 * 1024
    assert decode(stored) == record  # which would have spelled out anything unsafe
    assert (status.tasks[-1].message, next(iter(status.hosts))) == ("no such unit", "last")
    assert (status.counts.changed, len(status.tasks) + status.omitted_tasks) == (2000, 2001)
    assert len(status.hosts) + status.omitted_hosts == 2001


def test_a_failed_run_does_not_name_the_handler_that_ran_after_the_failure():
    recording = Run().see(TaskStarted(Task("Rotate", "site.yml:9"), "a"))
    assert recording.record(RunResult.FAILED, 1.0, 'task "Dump" failed').status.task == ""
    timed_out = 'the run timed out in task "Rotate" (site.yml:9)'
    assert "Rotate" in recording.record(RunResult.FAILED, 1.0, timed_out).status.task


def test_time_that_hosts_spend_in_a_task_together_counts_once(monkeypatch):
    run, slow, quick = Run(), Task("Slow", ""), Task("Quick", "")
    for now, event in [
        (1, TaskStarted(quick, "a")),
        (2, TaskResult(quick, "a", TaskStatus.OK)),
        (2, TaskStarted(slow, "a")),
        (2, TaskStarted(slow, "b")),
        (5, TaskResult(slow, "a", CHANGED)),
        (9, TaskResult(slow, "b", CHANGED)),
    ]:
        monkeypatch.setattr(time, "monotonic", lambda now=now: now)
        run.see(event)
    assert [(each.name, each.seconds) for each in run.status.timings] == [("Slow", 7), ("Quick", 1)]
    assert [(each.host, each.seconds) for each in run.status.tasks] == [("a", 3), ("b", 7)]
