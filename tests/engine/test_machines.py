"""The rules of a declared machine, on kinds whose playbooks the tests script."""

import time
from datetime import datetime

import pytest

from statebook.testing.conditions import condition, state
from tests.harness.objects import record, says
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import states

PLAYBOOKS = ("Idle", "Draining", "Failed", "DeletionRequested")


def machine(playbooks=PLAYBOOKS, **draining):
    table = {
        "Idle": {"settled": True, "next": ["Draining"]},
        "Draining": {"next": ["Idle", "Failed"], **draining},
        "Failed": {"halted": True, "next": ["Draining", "Idle"]},
    }
    return {
        "machine": {"initial": "Idle", "states": table},
        "states": states(*playbooks),
        "guards": [{"fields": ["spec.size"], "lockedIn": ["Draining"]}],
        "dependencies": {
            "config": {"kind": "ConfigMap", "nameFrom": "spec.config", "optional": True}
        },
        "pollInterval": "200ms",
    }


BOOTING = {
    "machine": {
        "initial": "Booting",
        "states": {"Booting": {"next": ["Up"]}, "Up": {"settled": True}},
    },
    "states": states("Booting", "Up"),
}
KINDS = {
    "Pool": machine(onError="Failed"),
    "Patient": machine(),
    "Hasty": machine(onError="Failed", deadline="5s"),
    "Bare": machine(("Idle", "Draining"), onError="Failed"),
    "Server": BOOTING,
    "Revised": machine(onError="Failed"),  # its own kind, as a change of `vars` runs every object
}
# The engine's own care is what is tested here, and it must not depend on the webhook.
FLAGS = ("--disable-admission-webhook", "--max-concurrent-reconciles", "8", QUICK_RETRIES)


@pytest.fixture(scope="module")
def project(new_project):
    return new_project(KINDS)


@pytest.fixture(scope="module", autouse=True)
def operator(project, start_operator):
    return start_operator(project.watches_file, *FLAGS)


def draining(one, **cue):
    """Creates it so that it goes to Draining, where it follows the cue."""
    one.cue("Idle", next_state="Draining")
    gate = one.cue("Draining", **cue)
    one.create()
    return gate


def halted(one):
    draining(one, fail="the drain broke")
    one.saying("Stalled", "Halted in Failed")
    return one


def entered(obj):
    """When each state was last entered."""
    transitions = record(obj)["transitions"]
    return {each["state"]: datetime.fromisoformat(each["at"]).timestamp() for each in transitions}


def test_a_settled_initial_state_runs_once_and_stays_whatever_changes(subject):
    one = subject("Pool").create()
    one.ready()
    one.looked_at()
    assert one.trail == ["Idle/Transition"]
    one.edit(size=2)
    assert state(one.ready()) == "Idle"
    assert one.trail == ["Idle/Transition", "Idle/SpecChanged"]


def test_an_unsettled_initial_state_runs_once_and_takes_its_first_way_out(subject):
    one = subject("Server").create()
    assert state(one.ready()) == "Up"
    one.edit(size=2)
    one.ready()
    assert one.trail == ["Booting/Transition", "Up/SpecChanged"]


def test_an_unsettled_state_is_polled_until_it_moves_on(subject):
    one = subject("Pool")
    draining(one, next_state="Draining")
    one.ready()
    assert one.trail == ["Idle/Transition", "Draining/Transition", "Draining/Poll"]
    assert one.runs[2]["previous_state"] == "Idle"


def test_a_move_that_the_table_lacks_is_a_failure(subject):
    one = subject("Pool")
    one.cue("Idle", next_state="Failed", always=True)
    failed = one.create().saying("Ready", "Idle may only go to Idle, Draining")
    assert state(failed) == "Idle"
    one.delete()
    one.gone()


def test_without_on_error_a_failure_is_retried_in_place(subject):
    one = subject("Patient")
    draining(one, fail="not yet")
    one.ready()
    assert one.trail == ["Idle/Transition", "Draining/Transition", "Draining/Retry"]


@pytest.mark.parametrize(
    ("cue", "cause"),
    [
        ({"fail": "the drain broke"}, "the drain broke"),
        ({"fail": "for good", "permanent_error": True}, "for good"),
        ({"next_state": "Idel"}, 'did you mean "Idle"?'),
    ],
)
def test_on_error_moves_instead_of_retrying_and_hands_over_the_cause(subject, cue, cause):
    one = subject("Pool")
    draining(one, **cue)
    stalled = one.saying("Stalled", "Halted in Failed")
    assert cause in says(stalled, "Stalled")
    assert one.trail == ["Idle/Transition", "Draining/Transition", "Failed/Transition"]
    assert (one.runs[2]["previous_state"], cause in one.runs[2]["error"]) == ("Draining", True)


def test_a_playbook_may_halt_its_object(subject):
    one = subject("Pool")
    one.cue("Failed", message="The disk is full")
    draining(one, next_state="Failed")
    one.saying("Stalled", "Halted in Failed: The disk is full.")


def test_a_halted_state_runs_only_on_entry_on_request_and_on_an_edit(subject, cluster, namespace):
    config = cluster.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}, namespace
    )
    one = subject("Pool")
    one.cue("Idle", next_state="Draining")
    one.cue("Draining", fail="the drain broke")
    one.cue("Failed", requeue_after=0)
    one.create({"size": 1, "config": "c"}).saying("Stalled", "Halted in Failed")
    cluster.patch(config, {"data": {"a": "1"}})
    one.annotate("reapply-period", "1ms")
    one.looked_at()
    assert one.trail[2:] == ["Failed/Transition"]

    one.annotate("reconcile-at", "1")
    one.after_runs(4)
    one.edit(size=2)
    assert "the drain broke" in says(one.after_runs(5), "Stalled")
    one.looked_at()
    assert one.trail[3:] == ["Failed/Requested", "Failed/SpecChanged"]


def test_leaving_a_halted_state_for_a_settled_one_is_not_ready_before_that_has_run(subject):
    one = halted(subject("Pool"))
    one.cue("Failed", next_state="Idle")
    gate = one.cue("Idle", gated=True)
    one.annotate("reconcile-at", "1")
    gate.reached()
    assert says(one.live, "Ready").startswith("False/Pending")
    gate.open()
    assert condition(one.ready(), "Stalled") is None


def test_an_edit_and_a_request_during_the_failing_run_are_not_swallowed_by_the_entry(subject):
    edited, asked = subject("Pool", "edited"), subject("Pool", "asked")
    gates = [draining(one, gated=True, fail="the drain broke") for one in (edited, asked)]
    for gate in gates:
        gate.reached()
    edited.edit(size=2)
    asked.annotate("reconcile-at", "1")
    for gate in gates:
        gate.open()
    for one, reason in ((edited, "SpecChanged"), (asked, "Requested")):
        one.after_runs(4)
        assert one.trail[2:] == ["Failed/Transition", f"Failed/{reason}"]


def test_a_halted_states_failed_playbook_is_retried_before_it_rests(subject):
    one = subject("Pool")
    one.cue("Failed", fail="so did the clean-up")
    stalled = halted(one).live
    assert one.trail[2:] == ["Failed/Transition", "Failed/Retry"]
    assert "the drain broke" in says(stalled, "Stalled")


def test_a_halted_state_without_a_playbook_takes_its_first_way_out_on_request(subject):
    one = halted(subject("Bare"))
    one.annotate("reconcile-at", "1")
    one.ready()
    assert one.trail[:3] == ["Idle/Transition", "Draining/Transition", "Draining/Transition"]


def test_a_deadline_spans_polls_cuts_a_run_short_and_ends_a_long_wait(subject):
    polling, stuck, asleep = (subject("Hasty", name) for name in ("polling", "stuck", "asleep"))
    draining(polling, next_state="Draining", requeue_after="1s", message="2 left", always=True)
    draining(stuck, gated=True)
    draining(asleep, next_state="Draining", requeue_after="1h")
    for one in (polling, stuck, asleep):
        stalled = one.saying("Stalled", "Draining passed its deadline")
        times = entered(stalled)
        assert times["Failed"] - times["Draining"] > 4.9
        assert one.trail[-1] == "Failed/Transition"
    assert stuck.runs[-1]["interrupted"]


@pytest.mark.parametrize(
    ("edit", "trail"),
    [
        ({"size": 2}, ["Idle/Transition", "Idle/SpecChanged"]),
        ({"colour": "red"}, ["Idle/Transition", "Draining/Transition", "Idle/SpecChanged"]),
    ],
)
def test_a_move_into_a_locked_state_is_discarded_if_a_guarded_field_changed(subject, edit, trail):
    one = subject("Pool")
    gate = one.cue("Idle", next_state="Draining", gated=True)
    one.create()
    gate.reached()
    one.edit(**edit)
    gate.open()
    one.ready()
    assert one.trail == trail
    assert ("Draining" in map(state, one.history())) == ("size" not in edit)
    assert edit.items() <= one.runs[-1]["spec"].items()


def test_a_discarded_move_does_not_use_up_the_request(subject):
    one = halted(subject("Pool"))
    gate = one.cue("Failed", next_state="Draining", gated=True)
    one.annotate("reconcile-at", "1")
    gate.reached()
    one.edit(size=2)
    gate.open()
    one.after_runs(5)
    assert one.trail[3:] == ["Failed/Requested", "Failed/Requested"]


def test_deletion_starts_from_any_state(subject):
    settled, busy = subject("Pool", "settled").create(), subject("Pool", "busy")
    gate = draining(busy, next_state="Draining", requeue_after="1h", gated=True)
    everyone = {"Idle": settled, "Draining": busy, "Failed": halted(subject("Pool", "halted"))}
    settled.ready()
    gate.reached()
    for one in everyone.values():
        one.delete()
    gate.open()
    for name, one in everyone.items():
        one.gone()
        assert (one.runs[-1]["state"], one.runs[-1]["previous_state"]) == (
            "DeletionRequested",
            name,
        )


def test_going_in_circles_backs_off(subject):
    one = subject("Pool")
    one.cue("Failed", next_state="Draining", always=True)
    draining(one, fail="the drain broke", always=True)
    waits = {}

    def note_wait(obj):
        notes = record(obj)
        if "nextRun" in notes and "running" not in notes:
            due = datetime.fromisoformat(notes["nextRun"]["at"]).timestamp()
            waits[notes.get("laps", 0)] = due - entered(obj)[state(obj)]

    one.until(lambda obj: record(obj)["laps"] >= 3)
    for version in one.history():
        note_wait(version)
    assert waits[0] < 0.1 < waits[1] < waits[3]
    one.delete()
    one.gone()


@pytest.mark.long
def test_a_restart_neither_resets_a_deadline_nor_wakes_a_halted_object(
    subject, project, operator, cluster
):
    resting = halted(subject("Revised", "resting"))
    entering, late = subject("Revised", "entering"), subject("Hasty")
    gate = entering.cue("Failed", gated=True)
    draining(entering, fail="the drain broke")
    gate.reached()
    draining(late, next_state="Draining", requeue_after="1h")
    since = entered(cluster.wait_state(late.obj, "Draining"))["Draining"]
    operator.kill()
    project.declare(KINDS | {"Revised": KINDS["Revised"] | {"vars": {"revision": 2}}})
    cluster.wait_until(lambda: time.time() > since + 5)
    before = len(late.runs)
    operator.restart()

    late.saying("Stalled", "Draining passed its deadline of 5s")
    assert late.trail[before:] == ["Failed/Transition"]
    entering.saying("Stalled", "the drain broke")
    assert entering.trail[2:] == ["Failed/Transition", "Failed/Transition"]
    resting.looked_at()
    assert resting.trail[2:] == ["Failed/Transition"]
