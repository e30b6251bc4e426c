"""Deep JSON is read without loss, and no value in a status breaks a decision about it."""

import copy
import json
import random

import pytest

from statebook.control.object_limits import DEEPEST, LARGEST, excess, refusal, size_of
from statebook.kube.client.patcher import merged_status
from statebook.kube.nesting import SetAside, decode, deeper_than
from statebook.lifecycle.decide import decide
from statebook.lifecycle.decisions import Hold, Start
from statebook.lifecycle.events import events_for
from statebook.lifecycle.facts import Facts
from statebook.lifecycle.observation import observe
from statebook.lifecycle.status import render
from statebook.styles.sdk import conditions
from statebook.triage import explain
from tests.control.neighbours import nested
from tests.lifecycle.world import World

TEXTS = ['"', "\\", '\\"]}', "[{", "é\n"]
ODD = [None, True, -1, 2**63, 1e308, "", "text", [], [[1]], {}, {"a": {}}]
ODD += ["0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59.9999Z"]


@pytest.mark.parametrize("levels", [3, 499, 500, 900, 9000])
def test_what_is_too_deep_is_set_aside_and_put_back_unchanged(levels):
    text = json.dumps({"before": TEXTS, "tree": None, "after": TEXTS})
    text = text.replace("null", "[" * levels + json.dumps(TEXTS[2]) + "]" * levels)
    set_aside = SetAside()
    value = decode(text.encode(), stand_in=set_aside.keep)
    assert value["before"] == value["after"] == TEXTS and not deeper_than(value, 500)
    assert set_aside.put_back(json.dumps(value)) == text


@pytest.mark.parametrize("text", ["[" * 5000, "]" * 600 + "[" * 5000, '["' + "[" * 5000])
def test_what_is_no_json_is_a_value_error(text):
    with pytest.raises(ValueError):
        decode(text)


def test_the_limits_are_exact_and_our_own_status_does_not_count():
    assert refusal({"spec": nested(DEEPEST - 1)}) is None
    assert ".status is nested" in refusal({"status": nested(DEEPEST)})
    full = {"spec": "", "status": {"statebook": {}, "conditions": []}}
    full["spec"] = "x" * -excess(full)
    full["status"]["statebook"] = {"error": "x" * 4000}
    assert size_of(full) > LARGEST and refusal(full) is None
    assert "too large" in refusal(full | {"spec": full["spec"][1:] + "<"})


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


def test_no_value_in_a_status_breaks_a_step_or_its_explanation(amount):
    world, chance = World(), random.Random(1)
    world.obj["metadata"] |= {"uid": "u", "annotations": {"statebook.dev/reapply-period": "x"}}
    world.step()
    stored = json.dumps({"status": world.obj["status"]})
    for _ in range(amount(1500, quick=75)):
        holder = json.loads(stored)
        for parent, key in chance.sample(list(places(holder)), 2):
            parent[key] = copy.deepcopy(chance.choice(ODD))
        seen = observe(world.rules, obj := world.obj | holder, world.context)
        decision = decide(world.rules, seen, world.now, "id")
        hold = Hold(decision.record) if isinstance(decision, Start) else decision
        events_for(seen, hold)
        status = merged_status(obj, render(world.rules, seen, hold, world.now, Facts()))
        assert {"State", "Ready"} <= {each["type"] for each in status["conditions"]}
        assert list(explain._laid_out(list(explain._past(seen, world.now))))
        conditions.at_start(conditions.stored(obj), world.now)
