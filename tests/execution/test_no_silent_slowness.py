"""Each speed-up is applied, or the operator's log says once why it is not."""

import logging

import pytest

from statebook.errors import StatebookError
from statebook.execution.events import TaskResult
from tests.execution.projects import open_site, write

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {}


async def test_every_speedup_applies_on_this_version_of_ansible(site):
    assert site.speedups.left_out == {}
    assert "tasks in place" in site.speedups.applied


async def test_what_is_left_out_or_skipped_is_logged_once_with_its_cause(site, caplog):
    plugin = """
        from statebook.execution.warm.internals.speedups import Unfit, skipped, speedup
        def refuse():
            raise Unfit("it rains")
        def attempt(_):
            skipped("fits", "a task is odd")
            return [
                speedup("fits", {"ansible.cli:CLI.cli_executor": "args"})(list)(),
                speedup("renamed", {"ansible.cli:CLI.gone": ""})(list)(),
                speedup("refuses")(refuse)(),
                speedup("too old", before=(2, 0))(refuse)(),
            ]
        class FilterModule:
            def filters(self):
                return {"attempt": attempt}
    """
    write(site.root, {"playbooks/filter_plugins/attempt.py": plugin})
    caplog.set_level(logging.INFO)
    for _ in range(2):
        facts = await site.facts("- set_fact: {statebook_applied: '{{ 0 | attempt }}'}")
    assert facts["statebook_applied"] == [True, False, False, False]
    assert "fits" in site.speedups.applied
    assert set(site.speedups.left_out) == {"renamed", "refuses"}
    for cause in ("there is no ansible.cli:CLI.gone", "it rains", "a task is odd"):
        assert caplog.text.count(cause) == 1


async def test_a_module_that_needs_a_payload_is_logged_once(site, caplog):
    caplog.set_level(logging.INFO)
    await site.facts("- {ping: {}, environment: {LC_TIME: C}}")
    assert ("modules without payloads", "a task sets LC_TIME, which is read at start-up") in (
        site.speedups.skipped
    )
    assert caplog.text.count("LC_TIME") == 1


def pretend(change, tmp_path, monkeypatch):
    """The launcher starts on an Ansible that has been changed so."""
    write(tmp_path, {"site/sitecustomize.py": change})
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"))


async def test_a_newer_ansible_uses_what_passes_its_check_and_says_so(
    tmp_path, monkeypatch, caplog, programs
):
    newer = """
        import statebook.execution.private_names as names
        from multiprocessing.popen_fork import Popen
        names.NEWEST_TESTED = (2, 0)
        normal = Popen._launch
        Popen._launch = lambda self, other: normal(self, other)
    """
    pretend(newer, tmp_path, monkeypatch)
    async with open_site("warm", tmp_path) as site:
        await site.facts("- debug: {}")
        assert list(site.speedups.left_out) == ["tasks in place"]
        assert site.speedups.applied
    assert [one.path for one in site.events_of(TaskResult)] == ["forked"]
    assert caplog.text.count("is newer than any that this Statebook was tested with") == 1


async def test_the_operator_does_not_start_without_a_name_that_the_callback_needs(
    tmp_path, monkeypatch, programs
):
    gone = "import ansible.plugins.callback as all; del all.CallbackBase._get_item_label"
    pretend(gone, tmp_path, monkeypatch)
    with pytest.raises(StatebookError, match=r"there is no .*CallbackBase\._get_item_label"):
        async with open_site("cold", tmp_path):
            pass
