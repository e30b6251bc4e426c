"""The rules of the lifecycle, one at a time."""

import pytest

from statebook.lifecycle.decisions import Hold, Ignore, Release, Start
from statebook.lifecycle.machine import Machine, State
from statebook.lifecycle.observation import Drift, MissingDependency
from statebook.lifecycle.record import Child
from statebook.lifecycle.rules import Guard, Rules
from tests.lifecycle.world import EVERY_STATE, World

SETTLED = {"Created", "Updated", "Imported"}
MAY_GO_TO = {
    "Initial": {"Creating", "Created"},
    "Creating": {"Created", "Initial"},
    "ImportRequested": {"Imported"},
    **{name: {"Updating", "Initial", *SETTLED} for name in SETTLED},
    "Updating": {"Initial", *SETTLED},
    "DeletionRequested": {"Deleting", "Deleted"},
    "Deleting": {"Deleted"},
}
IMPORT = {"statebook.dev/external-id": "db-7"}
CHILD = Child("v1", "ConfigMap", "configmaps", "child", "aaa", "a")


def running_in(state):
    world = World(annotations=IMPORT if state.startswith("Import") else {})
    while world.start()["state"] != state:
        world.end()
        if world.ready:
            world.delete() if state.startswith("Delet") else world.edit()
    return world


def settled(rules=None):
    world = World(rules)
    world.settle()
    return world


def without(*states):
    return Rules(EVERY_STATE - set(states))


@pytest.mark.parametrize("state", sorted(MAY_GO_TO))
def test_a_playbook_may_make_the_moves_of_the_table_and_no_others(state):
    for target in (*EVERY_STATE, "Deleted"):
        record = running_in(state).end(next_state=target)
        legal = target in MAY_GO_TO[state] | {state}
        assert (record.state, record.retry.error is None) == (target if legal else state, legal), (
            target
        )


def test_a_state_without_a_playbook_is_passed_over():
    world = World(without("Creating", "Updating", "Deleting"))
    assert world.settle() == ["Initial"]
    world.edit(size=2)
    assert (world.settle(), world.record.state) == (["Created"], "Updated")
    world.delete()
    world.run()
    assert world.record.state == "Deleted"
    assert isinstance(world.step(), Release)


@pytest.mark.parametrize(
    ("change", "reason", "then", "stays_ready"),
    [
        (lambda w: w.edit(size=2), "SpecChanged", "Updating", False),
        (lambda w: w.surround(dependencies="x"), "DependencyChanged", "Updating", False),
        (lambda w: w.surround(revision="x"), "OperatorChanged", "Updating", True),
        (lambda w: w.annotate("reconcile-at", "x"), "Requested", "Created", True),
        (lambda w: w.annotate("reapply-period", "1h"), "Reapply", "Created", True),
        (lambda w: w.surround(drifts=(Drift(CHILD, None),)), "Drift", "Created", True),
    ],
)
def test_what_wakes_a_settled_object(change, reason, then, stays_ready):
    world = settled()
    world.now += 86400
    assert world.peek() == Hold(world.record)
    change(world)
    assert (world.start()["reason"], world.ready) == (reason, stays_ready)
    assert world.end().state == then


def test_the_annotation_overrides_the_reapply_period_and_zero_turns_it_off():
    world = settled(Rules(EVERY_STATE, reapply_period=3600))
    for value, wait in [("", 3600), ("1m", 60), ("1ms", 1), ("0", None)]:
        world.annotate("reapply-period", value)
        assert world.peek().until == (wait and pytest.approx(world.now + wait))


def test_failures_back_off_from_a_second_to_five_minutes_and_an_edit_retries_at_once():
    world, waits = World(), []
    for _ in range(11):
        world.run(failure="no")
        waits.append(round(world.peek().until - world.now))
    assert waits == [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]
    world.run(failure="no", jitter=1.0)
    assert world.condition("Ready")["message"] == "no. Attempt 12; next in 4m."
    world.edit(size=2)
    assert isinstance(world.peek(), Start)


def test_staying_polls_and_going_in_circles_backs_off():
    world, waits = World(), []
    world.run(next_state="Initial")
    assert world.peek().until == pytest.approx(world.now + 5)
    for target in ("Creating", "Initial", "Creating", "Initial"):
        world.run(next_state=target)
        waits.append(round(world.record.runs.next_run.at - world.now))
    assert waits == [0, 1, 2, 4]


def test_requeue_after_delays_a_move():
    world = World()
    world.run(requeue_after="1m")
    assert (world.record.state, world.peek().until) == ("Creating", world.now + 60)


def test_a_password_changed_back_after_a_failed_run_is_applied_again():
    world = settled()
    world.surround(dependencies="new")
    world.run(failure="half done")
    world.surround(dependencies="")
    assert world.settle() == ["Created", "Updating"]


def test_a_create_that_took_two_tries_with_two_specs_is_followed_by_an_update():
    world = World(without("Creating"))
    world.run(failure="half done")
    world.edit(size=2)
    assert world.settle() == ["Initial", "Created", "Updating"]


def test_a_one_shot_kind_is_ready_once_a_corrected_spec_works_and_never_runs_again():
    world = World(Rules(frozenset({"Initial"}), reapply_period=1))
    world.run(failure="typo")
    world.edit(size=2)
    assert world.settle() == ["Initial"]
    world.surround(revision="x", dependencies="x", missing=(MissingDependency("gone"),))
    world.annotate("reconcile-at", "x")
    assert (world.step(), world.ready) == (Hold(world.record), True)


def test_interrupted_holds_from_a_crash_until_a_run_succeeds():
    world = World()
    world.run(checksums={"a": "1"})
    assert world.start()["checksums"] == {"a": "1"}
    inputs = [world.run(failure="no"), world.run(next_state="Creating"), world.run()]
    assert [given["interrupted"] for given in inputs] == [True, True, False]
    assert inputs[0]["checksums"] == {}


def test_a_request_is_used_up_only_when_its_run_ends():
    world = settled()
    world.annotate("reconcile-at", "1")
    world.start()
    assert world.start()["reason"] == "Requested"
    world.annotate("reconcile-at", "2")
    world.end()
    assert world.run()["reason"] == "Requested"
    assert isinstance(world.peek(), Hold)


def test_an_import_can_be_corrected_or_withdrawn_until_it_succeeds():
    world = World(annotations=IMPORT)
    world.run(failure="no such", external_id="db-7", permanent_error=True)
    world.annotate("external-id", "db-8")
    assert world.run(failure="no such")["external_id"] == "db-8"
    world.obj["metadata"]["annotations"].clear()
    given = world.start()
    assert (given["state"], given["external_id"], given["owned"]) == ("Initial", None, False)


def test_an_import_may_turn_the_annotation_into_its_own_id():
    world = World(annotations=IMPORT)
    world.run(external_id="server/db-7")
    world.settle()
    assert world.obj["metadata"]["annotations"]["statebook.dev/external-id"] == "server/db-7"
    world.annotate("external-id", "db-7")  # the manifest is applied again
    assert world.step().stalled is None


def test_an_edit_straight_after_an_import_is_an_update():
    world = World(annotations=IMPORT)
    world.run()
    assert not world.ready
    world.edit(size=2)
    assert world.settle() == ["Imported", "Updating"]


def test_deletion_gets_past_backoff_and_no_failure_releases():
    world = World()
    world.run(failure="no", permanent_error=True)
    world.delete()
    assert isinstance(world.peek(), Start)
    world.run(failure="no", next_state="Deleted", permanent_error=True)
    assert "deletion-policy: orphan" in world.step().stalled
    assert world.seen.has_finalizer


def test_the_deletion_playbook_runs_only_with_our_finalizer_and_after_an_attempt():
    world = settled()
    world.delete()
    world.obj["metadata"]["finalizers"] = ["example.com/other"]
    assert world.peek() == Ignore()
    untouched = World()
    untouched.obj["metadata"]["finalizers"] = ["statebook.dev/finalizer"]
    untouched.delete()
    assert isinstance(untouched.peek(), Release)


def test_a_misspelt_reconciliation_policy_runs_nothing():
    world = World(annotations={"statebook.dev/reconciliation-policy": "pause"})
    assert '"skip" or "manage"' in world.step().stalled


def test_a_state_whose_playbook_was_removed_is_stalled():
    world = World()
    world.run()
    world.rules = without("Creating")
    assert "Creating has no playbook" in world.step().stalled
    world.rules = without()
    assert world.settle() == ["Creating"]


def test_the_throttle_on_drift_comes_on_after_five_runs_and_goes_off_in_quiet():
    world, waits = settled(), []
    world.surround(drifts=(Drift(CHILD, "bbb"),))
    for _ in range(8):
        began = world.now
        world.run(children=(CHILD,))
        waits.append(round(world.now - began))
    assert waits == [0, 0, 0, 0, 0, 1, 2, 4]
    assert "ConfigMap a/child" in world.peek().note
    world.now += 60
    world.run()
    assert isinstance(world.peek(), Start)


@pytest.mark.parametrize("failure", [None, "no"])
def test_a_playbook_that_changes_its_own_dependency_is_throttled(failure):
    world = settled()
    began = world.now
    for number in range(20):
        world.surround(dependencies=f"before {number}")
        world.start()
        world.surround(dependencies=f"during {number}")
        world.end(failure)
    assert world.now - began > 600
    assert "Throttled" in world.peek().note
    world.settle()
    assert world.record.throttle.self_triggered == 0


def test_quick_edits_between_runs_are_never_throttled():
    world = settled()
    for size in range(20):
        world.edit(size=size)
        assert isinstance(world.peek(), Start)
        world.settle()


@pytest.mark.parametrize("state", ["Initial", "Created"])
def test_an_annotation_cannot_aim_an_owners_deletion_elsewhere(state):
    world = World(without("Creating"))
    world.run(next_state=state, changed=True)
    world.annotate("external-id", "theirs")
    world.step()
    world.delete()
    given = world.start()
    assert (given["state"], given["owned"], given["external_id"]) == (
        "DeletionRequested",
        True,
        None,
    )


def test_a_copy_restored_with_its_status_is_no_second_owner():
    world = World()
    world.run(external_id="db-7")
    world.settle()
    world.obj["metadata"]["namespace"] = "b"
    assert "a copy of a/one" in world.step().stalled
    assert world.seen.annotations.saved_for == "a/one"
    world.delete()
    assert isinstance(world.peek(), Release)
    world.annotate("saved-for", "b/one")
    assert world.start()["external_id"] == "db-7"


def test_a_vanished_upstream_takes_its_checksums_and_ownership_with_it():
    world = World(without("Creating"))
    world.run(checksums={"a": "1"})
    world.edit()
    world.run(next_state="Initial")
    assert not world.run()["owned"]
    world.edit()
    given = world.start()
    assert (given["owned"], given["checksums"]) == (True, {})


def test_a_discarded_move_out_of_initial_still_owns_what_it_made():
    guard = Guard((("spec", "size"),), frozenset({"Creating"}))
    world = World(Rules(EVERY_STATE, guards=(guard,)))
    world.start()
    world.edit(size=2)
    record = world.end()
    assert (record.state, record.upstream.owned) == ("Initial", True)


def test_a_record_that_cannot_be_read_is_not_orphaned():
    world = settled()
    world.obj["status"]["statebook"]["version"] = 2
    world.annotate("deletion-policy", "orphan")
    world.delete()
    assert "Upgrade" in world.step().stalled


def test_an_error_that_leads_to_a_settled_state_without_a_playbook_is_stalled():
    machine = Machine.of("Work", State("Work", on_error="Rest"), State("Rest", settled=True))
    world = World(Rules(frozenset({"Work"}), machine))
    world.run(failure="no")
    assert "Rest has no playbook" in world.step().stalled


def test_drift_cuts_a_backoff_short_and_a_reapply_does_not():
    world = settled(Rules(EVERY_STATE, reapply_period=1))
    for _ in range(4):
        world.run(failure="one of many objects is in conflict")
    assert world.peek().until == pytest.approx(world.now + 8)
    world.surround(drifts=(Drift(CHILD, None),))
    assert world.peek().reason == "Drift"
