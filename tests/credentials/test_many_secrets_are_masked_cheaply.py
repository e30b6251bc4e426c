"""A run that lists very many Secrets weakens no other masking, and holds up no other object."""

import asyncio
import base64
import random
import tracemalloc
from pathlib import Path
from urllib.parse import quote

import pytest

from statebook.execution.facts import CONNECTION, SECRETS
from statebook.execution.redaction import MASK, Redactor
from statebook.execution.redaction.secret_facts import hide_fact
from statebook.execution.report import RunReport
from statebook.execution.run import Run

PASSWORD = "p@ss/w:rd-made-just-now"


def crowded():
    redactor = Redactor()
    redactor.add_entries(("token", f"v{n}-Value") for n in range(300))
    return redactor


def large_values(count):
    rng = random.Random(1)
    return [base64.b64encode(rng.randbytes(15_000)).decode() for _ in range(count)]


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("fact", [(SECRETS, [PASSWORD]), (CONNECTION, {"password": PASSWORD})])
async def test_what_a_playbook_calls_secret_is_still_masked_in_every_spelling(fact, listed):
    redactor = crowded()
    redactor.add_entries([("password", PASSWORD)] if listed else [])
    await hide_fact(redactor, *fact)
    assert redactor.mask(f"?p={quote(PASSWORD, safe='')}") == f"?p={MASK}"


def test_large_values_take_little_memory_until_they_are_printed():
    redactor, values = Redactor(), large_values(20)
    values.append(values[0][:9000] + values[1][9000:9100] + values[0][9100:])
    tracemalloc.start()
    try:
        redactor.add_entries(("release", value) for value in values)
        redactor.mask("")
        taken = tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()
    assert taken < 3 * sum(map(len, values))
    for value in (values[-1], values[0], values[5], base64.b64encode(values[6].encode()).decode()):
        assert redactor.mask(f"a {value} b").replace(MASK, "") == "a  b"
    assert redactor.mask_message(values[7]) == f"{MASK}..."


async def test_a_task_that_ends_while_a_list_is_being_indexed_lets_other_objects_go_on():
    run = Run(playbook=None, inputs={})
    report = RunReport(run, Path("/"))
    run.redactor.add_entries(("token", f"{n}-Value" * 20) for n in range(3000))
    other = asyncio.create_task(asyncio.sleep(0))
    await report.reported({"event": "started", "name": "Go on", "place": "", "host": "b"})
    assert other.done()
