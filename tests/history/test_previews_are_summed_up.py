"""Two previews of one change have one digest, and a preview's record is whole on many hosts."""

import json
import random

import pytest

from statebook.execution.events import Recap, Task, TaskResult, TaskStatus
from statebook.history.playbook_run import decode, encode
from tests.history.previews import MIGRATE, WRITE, changed, preview

OK, CHANGED, FAILED, SKIPPED, _ = TaskStatus


async def test_the_playbooks_of_a_preview_add_up_in_one_record():
    recap = Recap({"a": {"ok": 1, "changed": 1}})
    unchecked = TaskResult(MIGRATE, "a", SKIPPED, skipped_by_check_mode=True)
    ran, idle = TaskResult(WRITE, "a", OK, really_ran=True), TaskResult(WRITE, "a", SKIPPED)
    found, record = preview(
        Initial=[*changed("a", "+1\n", "+2\n"), idle, recap],
        Created=[*changed("a", "+3\n"), unchecked, ran, recap],
    )
    assert (found.changed, found.unchecked, found.really_ran) == (2, 1, 1)
    assert (found.states, record.status.counts.changed) == (("Initial", "Created"), 2)
    assert [(t.state, t.diff, t.unchecked, t.really_ran) for t in record.status.tasks] == [
        ("Initial", "+1\n+2\n", False, False),
        ("Created", "+3\n", False, False),
        ("Created", "", True, False),
        ("Created", "", False, True),
    ]


async def test_the_digest_ignores_order_idle_tasks_and_what_an_error_quotes():
    def failed(port):
        return TaskResult(MIGRATE, "a", FAILED, f"no route from 10.0.0.1:{port} at all")

    one = [*changed("a", "+1", "+2", items=("x", "y")), *changed("b", "+1"), failed(1)]
    two = [*changed("b", "+1"), *changed("a", "+2", "+1", items=("y", "x")), failed(2)]
    two.append(TaskResult(WRITE, "c", OK, "it is 12:00"))
    assert preview("port 1", A=one)[0].digest == preview("port 2", A=two)[0].digest


async def test_any_other_change_has_another_digest():
    long = "+x\n" * 40_000
    others = [
        [],
        changed("a"),
        changed("b"),
        changed("a") * 2,
        changed("a", task=MIGRATE),
        changed("a", message="would install nginx"),
        changed("a", items=("x",)),
        changed("a", items=("y",)),
        changed("a", really_ran=True),
        changed("a", skipped_by_check_mode=True),
        changed("a", long + "+1"),
        changed("a", long + "+2"),
        changed("a", "+1") + changed("b", "+2"),
        changed("a", "+2") + changed("b", "+1"),
        [TaskResult(WRITE, "a", FAILED, "not found")],
        [TaskResult(WRITE, "a", FAILED, "not allowed")],
    ]
    found = [preview(A=events)[0] for events in others]
    found += [preview(B=changed("a"))[0], preview("cancelled", A=changed("a"))[0]]
    assert len({each.digest for each in found}) == len(found)


@pytest.mark.parametrize("alike", [True, False])
async def test_a_preview_on_many_hosts_is_bounded_and_names_each_task_and_host(alike, amount):
    noise = random.Random(1)
    hosts = [noise.randbytes(20).hex() for _ in range(amount(500, quick=60))]
    tasks = [Task(f"Task {number}", "a.yml:1") for number in range(4)]
    events = [
        event
        for number, task in enumerate(tasks)
        for host in hosts[number:]
        for event in changed(host, "+line\n" * 300 + ("" if alike else host), task=task)
    ]
    stored = encode(preview(A=events)[1], "shop", "one")
    assert len(json.dumps(stored)) < 700 * 1024
    status = decode(stored).status
    for number, task in enumerate(tasks):
        entries = [each for each in status.tasks if each.name == task.name]
        assert [host for each in entries for host in status.hosts_of(each)] == hosts[number:]
        assert entries[0].diff and (len(entries) == 1) == alike
    assert (status.omitted_tasks, status.tasks[-1].abridged) == (0, not alike)
