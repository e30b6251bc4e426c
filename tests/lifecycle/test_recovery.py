"""Records that were lost, restored, stamped by a wrong clock or left by another operator."""

from copy import deepcopy

import pytest

from statebook.lifecycle.decisions import Hold, Ignore, Release, Start
from statebook.lifecycle.machine import Machine, State
from statebook.lifecycle.rules import Rules
from tests.lifecycle.world import EVERY_STATE, World

DAY = 86400


def settled(selector="", rules=None, **labels):
    world = World(rules)
    world.surround(selector=selector)
    world.obj["metadata"]["labels"] = labels
    world.settle()
    return world


@pytest.mark.parametrize(
    ("labels", "selector", "acts"),
    [
        ({"env": "staging"}, "env=staging", True),
        ({"env": "staging"}, "env=prod", False),
        ({}, "env=staging", True),
        ({}, "env=prod", False),
        ({"env": "prod"}, "env=staging", True),
        ({"env": "prod"}, "env=prod", False),
        ({"env": "staging"}, "env in (dev,staging)", True),
        ({"env": "staging"}, "", True),
    ],
)
def test_a_deletion_belongs_to_the_operator_that_last_managed_the_object(labels, selector, acts):
    world = settled("env=staging", env="staging")
    world.obj["metadata"]["labels"] = labels
    world.delete()
    world.surround(selector=selector)
    assert isinstance(world.peek(), Start if acts else Ignore)


def test_an_operator_whose_selector_was_edited_still_cleans_up_what_leaves_it():
    world = settled("env=staging", env="staging")
    world.surround(selector="env in (dev,staging)")
    assert isinstance(world.step(), Hold)
    world.obj["metadata"]["labels"] = {}
    world.delete()
    assert isinstance(world.peek(), Start)


def test_operators_whose_selectors_overlap_do_not_write_in_turn():
    world = settled("a", a="1", b="1")
    for selector in ("b", "a", "b"):
        world.surround(selector=selector)
        world.step()
        assert world.record.managers == ("a", "b")


@pytest.mark.parametrize(("revision", "acts"), [("", True), ("other vars", False)])
def test_a_record_that_names_no_manager_is_told_by_its_revision(revision, acts):
    world = settled()
    world.delete()
    world.surround(selector="env=prod", revision=revision)
    assert isinstance(world.peek(), Start if acts else Ignore)


@pytest.mark.parametrize("state", ["DeletionRequested", "Deleting", "Deleted"])
@pytest.mark.parametrize("external_id", ["db-7", None])
def test_a_live_object_leaves_a_deletion_state_for_initial(state, external_id):
    world = World()
    world.run(external_id=external_id)
    world.settle()
    world.delete()
    world.start()
    while world.record.state != state:
        world.run() if not world.record.runs.running else world.end()
    world.recreate()
    given = world.start()
    # Once its own upstream is known to be gone, whatever has that name is someone else's.
    owned = bool(external_id) or state != "Deleted"
    assert (given["state"], given["external_id"], given["owned"]) == ("Initial", external_id, owned)


def test_the_status_of_a_failed_import_does_not_come_back_as_an_owner():
    world = World(annotations={"statebook.dev/external-id": "theirs"})
    world.run(failure="refused", external_id="theirs")
    world.delete()
    world.step()
    world.recreate()
    given = world.start()
    assert (given["state"], given["owned"]) == ("ImportRequested", False)


def test_a_restored_status_is_no_proof_that_a_spec_of_the_same_generation_is_applied():
    world = settled()
    world.recreate(size=2)
    assert (world.start()["reason"], world.ready) == ("SpecChanged", False)
    assert world.end().state == "Updating"


@pytest.mark.parametrize("generation", [1, 3])
def test_a_restored_one_shot_object_stays_ready(generation):
    world = World(Rules(frozenset({"Initial"})))
    world.obj["metadata"]["generation"] = generation
    world.settle()
    world.recreate()
    assert isinstance(world.step(), Hold) and world.ready


def test_a_restore_does_not_hide_an_edit_that_a_one_shot_object_never_applied():
    world = settled(rules=Rules(frozenset({"Initial"})))
    world.edit(size=2)
    world.step()
    world.recreate()
    assert "was edited" in world.step().stalled


@pytest.mark.parametrize("playbooks", [{"Work"}, {"Work", "Failed"}])
def test_a_restored_halted_object_still_waits_for_a_person(playbooks):
    failed = State("Failed", halted=True, next=("Work",))
    machine = Machine.of("Work", State("Work", on_error="Failed"), failed)
    world = World(Rules(frozenset(playbooks), machine))
    world.edit(size=2)
    world.run(failure="half done")
    if "Failed" in playbooks:
        world.run()
    world.step()
    world.recreate()
    for _ in range(2):
        assert "Halted in Failed" in (getattr(world.step(), "stalled", None) or "")
    world.edit(size=3)
    assert world.start()


def test_an_older_status_that_lacks_the_saved_id_does_not_release_it():
    world = World()
    world.run(failure="no")
    older = deepcopy(world.obj["status"])
    world.run(external_id="db-7")
    world.settle()
    world.obj["status"] = older
    world.delete()
    assert "'db-7'" in world.step().stalled


def test_a_finalizer_is_never_there_before_a_record():
    world, seen = World(), []
    world.on_write = lambda: seen.append(bool(world.obj["metadata"]["finalizers"]))
    world.start()
    assert seen == [False, True]


def test_a_lost_record_stalls_nothing_once_the_upstream_is_owned_again():
    world = settled()
    del world.obj["status"]
    world.settle()
    world.delete()
    assert world.start()["owned"]


def test_a_lost_record_holds_no_kind_that_has_nothing_to_clean_up():
    world = settled()
    del world.obj["status"]
    world.rules = Rules(EVERY_STATE - {"DeletionRequested", "Deleting"})
    world.delete()
    assert isinstance(world.peek(), Release)


@pytest.mark.parametrize(
    ("outcome", "owned"),
    [
        ({"next_state": "Initial"}, False),
        ({"next_state": "Initial", "changed": True}, True),
        ({"next_state": "Initial", "external_id": "db-7"}, True),
        ({"failure": "it is someone else's", "changed": True}, False),
        ({}, True),
    ],
)
def test_what_makes_an_upstream_owned(outcome, owned):
    world = World()
    world.run(**outcome)
    assert world.record.upstream.owned == owned


@pytest.mark.parametrize("pause", [0, "10ms"])
def test_a_settled_playbook_that_asks_to_run_again_at_once_is_throttled(pause):
    world, waits = settled(), []
    world.annotate("reconcile-at", "1")
    for _ in range(12):
        world.run(requeue_after=pause)
        waits.append(round(world.record.runs.next_run.at - world.now))
    assert waits == [0, 0, 0, 0, 0, 1, 2, 4, 8, 16, 30, 30]
    assert world.ready and "Throttled: statebook_requeue_after" in world.peek().note
    world.run(requeue_after="2s")
    assert world.peek() == Hold(world.record, until=pytest.approx(world.now + 2, abs=0.01))


def test_an_unsettled_playbook_that_asks_to_run_again_at_once_runs_once_a_second():
    world, waits = World(), []
    for _ in range(9):
        world.run(next_state="Initial", requeue_after=0)
        waits.append(round(world.record.runs.next_run.at - world.now))
    assert waits == [0, 0, 0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize(
    ("outcome", "longest"),
    [
        ({"failure": "no"}, 1),
        ({"next_state": "Initial"}, 5),
        ({"requeue_after": "10m"}, 600),
        ({"next_state": "Created"}, 3600),
    ],
)
def test_no_wait_outlasts_its_length_when_the_clock_is_put_back(outcome, longest):
    world = World(Rules(EVERY_STATE, reapply_period=3600))
    world.now += DAY
    world.run(**outcome)
    world.now = corrected = world.now - DAY
    world.start()
    assert world.now - corrected < longest + 0.1


def test_a_deadline_does_not_outlast_its_length_when_the_clock_is_put_back():
    work = State("Work", deadline=60, on_error="Failed")
    machine = Machine.of("Work", work, State("Failed", halted=True))
    world = World(Rules(frozenset({"Work"}), machine, poll_interval=DAY))
    world.now += DAY
    world.run()
    world.now -= DAY
    assert world.step().until == pytest.approx(world.now + 60)
