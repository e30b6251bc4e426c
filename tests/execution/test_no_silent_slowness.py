"""Each speed-up is applied, or the operator's log says once why it is not."""

import logging

import pytest

from tests.execution.projects import write

pytestmark = pytest.mark.asyncio(loop_scope="module")

PROJECT = {}


async def test_every_speedup_applies_on_this_version_of_ansible(site):
    assert site.speedups.left_out == {}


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
