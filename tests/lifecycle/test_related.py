"""The rules of `waitFor`, `protect: namespace` and `watchChildStatus`."""

from dataclasses import replace

import pytest

from statebook.lifecycle.decisions import Hold
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.protection import User, reviewed
from statebook.lifecycle.record import Child
from statebook.lifecycle.related import Related, used_by
from statebook.lifecycle.schedule import THROTTLE_AFTER
from statebook.lifecycle.waiting import condition_holds
from tests.lifecycle.world import World


@pytest.mark.parametrize(
    ("condition", "status", "holds"),
    [
        ({"observedGeneration": 2}, {"observedGeneration": 1}, True),
        ({"observedGeneration": 1}, {"observedGeneration": 2}, False),
        ({}, {"observedGeneration": 1}, False),
        ({}, {}, True),
        ({"status": "Unknown"}, {}, False),
    ],
)
def test_a_condition_counts_only_at_the_present_generation(condition, status, holds):
    conditions = [{"type": "Up", "status": "True"} | condition]
    obj = {"metadata": {"generation": 2}, "status": status | {"conditions": conditions}}
    assert condition_holds(obj, "Up") is holds


def test_while_its_parent_is_not_ready_a_user_stays_ready_until_edited_and_can_be_deleted():
    world = World()
    world.settle()
    world.surround(related=(Related("the parent", "1", unmet="Ready"),), revision="new")
    assert isinstance(world.step(), Hold) and world.ready
    world.edit(size=2)
    assert isinstance(world.step(), Hold)
    assert world.condition("Ready")["message"] == "Waiting for the parent to be Ready."
    world.delete()
    assert world.start()["state"] == "DeletionRequested"


@pytest.mark.parametrize(
    ("user", "namespace_deleting", "kept"),
    [
        (User("a", "namespace", False), False, False),
        (User("a", "namespace", False), True, True),
        (User("a", "namespace", True), False, True),
        (User("a", "namespace", True, stalled_since="10:00"), False, False),
        (User("a", "namespace", True, stalled_since="10:00"), True, True),
        (User("a", "namespace", True, stalled_since="12:00"), False, True),
        (User("a", "always", False), False, True),
    ],
)
def test_what_keeps_a_deleted_dependency(user, namespace_deleting, kept):
    ours = used_by("things.example.com", "a")
    obj = {"metadata": {"deletionTimestamp": "11:00", "finalizers": ["theirs", ours]}}
    change = reviewed(obj, ours, [user], namespace_deleting)
    gone = {"finalizers": ["theirs"], "annotations": {ours: None}}
    assert change == ({"annotations": {ours: "a"}} if kept else gone)


def test_a_status_that_keeps_changing_is_throttled():
    world, child = World(), Child("v1", "Service", "services", "front", "same", status="0")
    world.settle()
    world.annotate("reconcile-at", "now")
    world.run(children=(child,))
    waits = []
    for number in range(1, THROTTLE_AFTER + 3):
        world.surround(drifts=(Drift(child, child.digest, str(number)),))
        before, child = world.now, replace(child, status=str(number))
        assert world.run(children=(child,))["reason"] == "ChildChanged"
        waits.append(world.now - before)
    assert not any(waits[:THROTTLE_AFTER]) and 0 < waits[-2] < waits[-1]
