"""Both executors take the deepest object that the operator lets through."""

import pytest

from statebook.control.object_limits import DEEPEST
from tests.control.neighbours import nested
from tests.execution.projects import open_site


@pytest.mark.long
@pytest.mark.parametrize("kind", ["warm", "cold"])
async def test_the_deepest_input_reaches_a_task(kind, tmp_path, programs):
    task = "- set_fact: {statebook_message: '{{ (given | to_json).count(\"a\") }}'}"
    async with open_site(kind, tmp_path) as site:
        facts = await site.facts(task, inputs={"given": {"x": nested(DEEPEST + 1)}})
    assert int(facts["statebook_message"]) == DEEPEST + 2  # "leaf" has one too
