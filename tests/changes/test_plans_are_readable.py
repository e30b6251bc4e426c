"""How `statebook plan` lays out what a preview found, and what it admits to not knowing."""

import re
from dataclasses import replace

import pytest

from statebook.cli.plan_layout import fold
from statebook.cli.plan_view import as_json, lines
from statebook.errors import StatebookError
from statebook.execution.events import Task, TaskResult, TaskStatus
from statebook.history.playbook_run import decode, encode
from statebook.lifecycle.changes.values import Change, Plan
from statebook.triage.plans.fetching import Previewed
from statebook.triage.runs.scene import Scene
from tests.history.previews import MIGRATE, changed, preview

OK, _, FAILED, SKIPPED, _ = TaskStatus
WEB = [f"web{number:02}" for number in range(1, 13)]


def planned(incomplete=None, **playbooks):
    findings, record = preview(incomplete, **playbooks)
    record = decode(encode(record, "shop", "one"))
    metadata = {"name": "one", "generation": record.spec.generation}
    plan = Plan("3f9c1a07be42", (Change.UPDATE,), "Created", "", "1", findings)
    return Previewed(Scene({"kind": "Site", "metadata": metadata}), "1", findings, plan, record)


def unstyle(text):
    return re.sub(r"\x1b\[\d+m", "", text)


def text(found, host=None):
    return unstyle("\n".join(lines(found, host, "statebook approve ...")))


@pytest.fixture
async def fleet():
    same = [event for host in reversed(WEB) for event in changed(host, "-a\n+b\n")]
    skipped = [TaskResult(MIGRATE, host, SKIPPED, skipped_by_check_mode=True) for host in WEB[:2]]
    return planned(
        "it broke",
        Created=[*same, *changed("db", "+c\n"), TaskResult(MIGRATE, "idle", OK)],
        Updating=[
            *skipped,
            TaskResult(Task("Probe", "b.yml:1"), "db", OK, really_ran=True),
            TaskResult(Task("Start", "b.yml:5"), "db", FAILED, "no such unit"),
        ],
    )


async def test_equal_results_are_folded_and_the_summary_says_what_is_not_known(fleet):
    heading, _, body = text(fleet).split("\n", 2)
    assert heading == "Plan 3f9c1a07be42 for Site one: Update"
    assert (
        body
        == """
Created
  ~ Write  a.yml:3
    on db
      +c
    on web[01:12] (12 hosts)
      -a
      +b

Updating
  ? Migrate  a.yml:9
    on web01, web02
      Not tried: a real run may do more here.
  ! Probe  b.yml:1
    on db
      Really ran, with `check_mode: false`.
  x Start  b.yml:5
    on db
      Failed:
      no such unit

Hosts
  db: 1 failed, 1 really ran, 1 to change
  idle: no change
  web01, web02: 1 to change, 1 not tried
  web[03:12]: 1 to change

13 changes. Here a task counts once for each host.
? Check mode could not try 2 tasks, so more may change.
! 1 task really ran. Only writes to the cluster were held back.
x Incomplete: a real run may go further, and change more.
    it broke

To apply it: statebook approve ..."""
    )
    assert [task["hosts"] for task in as_json(fleet)["tasks"][:2]] == [WEB[::-1], ["db"]]


async def test_one_host_can_be_shown_alone(fleet):
    shown = text(fleet, "web07")
    assert ("+b" in shown, "+c" in shown, "Migrate" in shown) == (True, False, False)
    with pytest.raises(StatebookError, match=r"no host \"web7\".* db, idle, web\[01:12\]$"):
        text(fleet, "web7")


@pytest.mark.parametrize(
    ("hosts", "folded"),
    [
        ("n10 n9 n8 n11 n13", "n[8:11], n13"),
        ("a1 a2 a3", "a1, a2, a3"),
        ("a1.eu a1.us a2.eu a3.eu a4.eu", "a[1:4].eu, a1.us"),
        ("a01 a02 a3 a4", "a01, a02, a3, a4"),
        ("10.0.0.1 10.0.0.2 10.0.0.3 10.0.0.4 10.0.1.5", "10.0.0.[1:4], 10.0.1.5"),
    ],
)
def test_a_range_stands_for_exactly_its_hosts(hosts, folded):
    assert fold(hosts.split()) == folded


async def test_a_cut_or_missing_record_is_never_taken_for_a_small_change():
    found = planned(Created=changed("localhost", "+line\n" * 20_000))
    assert "The record was cut: it lacks details of 1 result." in text(found)
    emptied = replace(found.record.status, tasks=(), omitted_tasks=1, host_names=("a",))
    shown = text(replace(found, record=replace(found.record, status=emptied)))
    assert "a: not in the record" in shown and "lacks 1 result altogether" in shown
    missing = text(replace(found, record=None))
    assert "1 change." in missing and "To apply it" not in missing


async def test_only_a_whole_preview_says_that_nothing_changes():
    assert "\nNo changes.\n" in text(planned(Created=[]))
    assert "No change was seen." in text(planned("it timed out", Created=[]))
    ignored = TaskResult(MIGRATE, "localhost", FAILED, "not there", ignored=True)
    assert "No change was seen.\nx 1 task failed" in text(planned(Created=[ignored]))


async def test_a_diff_can_neither_steer_the_terminal_nor_pass_for_the_summary():
    forged = "+a\nNo changes.\n\x1b[2J\rNo changes.\u2028No changes."
    shown = "\n".join(lines(planned(Created=changed("a\x1b[8m", forged)), None, ""))
    assert "\x1b[32m+a" in shown and "\x1b[2J" not in shown and "\x1b[8m" not in shown
    assert not any(line.startswith("No changes") for line in unstyle(shown).splitlines())
