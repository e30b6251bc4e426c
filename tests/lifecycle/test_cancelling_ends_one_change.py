"""`statebook.dev/cancel` ends the run that it names, or that run's change, and nothing later."""

import pytest

from statebook.lifecycle.decisions import Hold, Start
from statebook.lifecycle.rules import Rules
from tests.harness.objects import message
from tests.lifecycle.world import EVERY_STATE, World


def cancel(world):
    runs = world.record.runs
    world.annotate("cancel", (runs.running or runs.last_run).id)


def polling():
    world = World()
    world.run(external_id="db-1")
    world.now += 1
    world.run(next_state="Creating")
    return world


def is_cancelled(world):
    world.now += 3600
    decision = world.step()
    return isinstance(decision, Hold) and "cancelled" in (decision.stalled or "")


@pytest.mark.parametrize(
    "resume", [lambda w: w.edit(size=2), lambda w: w.annotate("reconcile-at", "1")]
)
def test_between_polls_it_stalls_the_change_until_a_person_resumes_it(resume):
    world = polling()
    cancel(world)
    assert is_cancelled(world)
    world.surround(dependencies="rotated", revision="new")
    assert is_cancelled(world)
    resume(world)
    given = world.run()
    assert (given["state"], given["interrupted"], given["external_id"]) == (
        "Creating",
        True,
        "db-1",
    )
    world.settle()


def test_between_retries_it_keeps_the_cause_of_the_failure():
    world = World()
    world.run(failure="connection refused")
    cancel(world)
    assert is_cancelled(world)
    assert "Before that: connection refused" in message(world.obj, "Stalled")


def test_a_run_whose_operator_died_is_not_repeated_nor_is_the_request_that_it_answered():
    world = World()
    world.annotate("reconcile-at", "1")
    world.start()
    world.save_id("db-1")
    cancel(world)
    assert is_cancelled(world)
    assert (world.record.runs.running, world.record.upstream.external_id) == (None, "db-1")


def test_a_run_that_has_settled_the_object_cannot_be_cancelled_nor_can_what_follows():
    world = World()
    world.settle()
    cancel(world)
    assert not is_cancelled(world)
    assert world.ready
    world.edit(size=2)
    assert world.settle()


def test_the_id_of_an_earlier_run_does_nothing():
    world = polling()
    earlier = world.record.runs.last_run.id
    world.run(next_state="Creating")
    world.annotate("cancel", earlier)
    assert not is_cancelled(world)


def test_a_cancelled_object_can_be_deleted_and_its_deletion_cancelled():
    world = polling()
    cancel(world)
    assert is_cancelled(world)
    world.delete()
    assert world.run(failure="in use")["state"] == "DeletionRequested"
    cancel(world)
    assert is_cancelled(world)
    assert "deletion-policy: orphan" in message(world.obj, "Stalled")
    world.annotate("reconcile-at", "1")
    assert isinstance(world.step(), Start)


@pytest.mark.parametrize(
    ("text", "verbosity", "warning"),
    [("2", 2, ""), ("9", 2, "counts as 2"), ("-v --check", 0, "ignored"), ("-1", 0, "ignored")],
)
def test_verbosity_is_a_number_up_to_the_authors_limit(text, verbosity, warning):
    world = World(Rules(EVERY_STATE, max_verbosity=2), {"statebook.dev/verbosity": text})
    world.settle()
    said = message(world.obj, "State")
    assert (world.seen.annotations.verbosity, bool(said)) == (verbosity, bool(warning))
    assert warning in said
