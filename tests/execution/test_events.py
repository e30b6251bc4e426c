"""A run takes files and a mode, and tells of its tasks in typed, masked events."""

from pathlib import Path

import pytest

from statebook.execution.events import Diff, Recap, Task, TaskResult, TaskStarted
from statebook.execution.run import FILES, Mode
from tests.execution.projects import both, play, write

pytestmark = pytest.mark.asyncio(loop_scope="module")


@both
async def test_files_are_private_can_be_found_and_go_with_the_run(site):
    facts = await site.facts(
        """
        - {stat: {path: "{{ lookup('env', 'STATEBOOK_FILES') }}/id.key"}, register: key}
        - set_fact:
            statebook_key: ["{{ key.stat.mode }}", "{{ key.stat.size == 3 }}"]
            statebook_paths: ["{{ key.stat.path }}", "{{ lookup('env', 'KEY') }}"]
        """,
        hosts="listed",
        files={"id.key": b"\xff\0\n", "hosts.ini": b"listed ansible_connection=local\n"},
        arguments=("-i", f"{FILES}/hosts.ini"),
        environment={"KEY": f"{FILES}/id.key"},
        vars={"ansible_python_interpreter": "{{ ansible_playbook_python }}"},
    )
    assert facts["statebook_key"] == ["0600", True]
    (path,) = set(facts["statebook_paths"])
    assert not Path(path).parent.exists()


@pytest.mark.parametrize("name", ["", ".", "..", "../a", "/a", "a/b", "a\n", "a\0", "a" * 256])
async def test_a_file_needs_a_plain_name(site, name):
    result = await site.tasks("- debug: {}", files={name: b""})
    assert "is no plain file name" in result.failure.message
    assert not site.events


@both
async def test_check_mode_changes_nothing_and_tells_what_it_could_not_simulate(site, tmp_path):
    await site.facts(
        """
        - {name: simulated, copy: {dest: "{{ dir }}/a", content: "key={{ password }}\\n"}}
        - {name: unsupported, command: "touch {{ dir }}/b"}
        - {name: conditional, command: "true", when: false}
        - {name: forced, command: "touch {{ dir }}/c", check_mode: false}
        - {name: items, command: "true", loop: [1, 2], when: item > 1}
        - {name: no items, command: "true", loop: []}
        - {name: hidden, copy: {dest: "{{ dir }}/d", content: unlisted}, no_log: true}
        """,
        mode=Mode.CHECK,
        inputs={"dir": str(tmp_path), "password": "s3cr3t-value"},
        secrets=frozenset({"s3cr3t-value"}),
    )
    assert [path.name for path in tmp_path.iterdir()] == ["c"]
    results = site.events_of(TaskResult)
    assert [(r.task.name, r.status, r.really_ran, r.skipped_by_check_mode) for r in results] == [
        ("simulated", "changed", False, False),
        ("unsupported", "skipped", False, True),
        ("conditional", "skipped", False, False),
        ("forced", "changed", True, False),
        ("items", "skipped", False, True),
        ("no items", "skipped", False, False),
        ("hidden", "changed", False, False),
    ]
    (diff,) = site.events_of(Diff)
    assert (diff.task.name, diff.host) == ("simulated", "localhost")
    assert "+key=********\n" in diff.text
    assert "unlisted" not in repr(site.events)


@pytest.mark.parametrize("diff", [False, True])
async def test_a_real_run_has_diffs_only_if_asked(site, tmp_path, diff):
    await site.facts(
        '- {lineinfile: {path: "{{ path }}", line: "{{ item }}", create: true}, loop: [a, b]}',
        inputs={"path": str(tmp_path / "file")},
        diff=diff,
    )
    assert (tmp_path / "file").read_text() == "a\nb\n"
    shown = "".join(event.text for event in site.events_of(Diff))
    assert ("+a\n" in shown, "+b\n" in shown) == (diff, diff)


async def test_each_task_starts_and_ends_and_the_recap_counts_each_host(site):
    result = await site.tasks(
        """
        - {name: Greet, debug: {msg: "hello {{ password }}"}}
        - {fail: {msg: ignored}, ignore_errors: true}
        - {block: [fail: {msg: rescued}], rescue: [{debug: {msg: unlisted}, no_log: true}]}
        - {meta: end_play, when: false}
        - fail: {msg: "bad {{ password }}"}
        """,
        inputs={"password": "s3cr3t-value"},
        secrets=frozenset({"s3cr3t-value"}),
    )
    started, results = site.events_of(TaskStarted), site.events_of(TaskResult)
    assert started[0] == TaskStarted(Task("Greet", "playbooks/test.yml:4"), "localhost")
    assert [event.task for event in started] == [event.task for event in results]
    assert [(r.status, r.message, r.ignored) for r in results] == [
        ("ok", "hello ********", False),
        ("failed", "ignored", True),
        ("failed", "rescued", True),
        ("ok", "", False),
        ("failed", "bad ********", False),
    ]
    assert site.events_of(Recap) == [Recap({"localhost": result.stats})]
    assert result.hosts == {"localhost": result.stats}
    assert result.stats["failures"] == 1


async def test_an_empty_play_is_passed_only_if_that_is_allowed(site):
    last = play("- set_fact: {statebook_went_on: true}")
    write(site.root, {"some.yml": play("- debug: {}", "nobody") + last})
    refused = await site.run("some.yml")
    assert "allowEmptyPlays" in refused.failure.message
    assert not refused.facts
    allowed = await site.run("some.yml", allow_empty_plays=True)
    assert (allowed.failure, allowed.facts) == (None, {"statebook_went_on": True})


async def test_a_run_in_which_no_play_matches_always_fails(site):
    result = await site.tasks("- debug: {}", "nobody", allow_empty_plays=True)
    assert result.failure.message == 'no host matched any play: "nobody"'
