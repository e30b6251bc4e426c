"""The `removed` playbook is cancelled like a state's: while it runs, or between its retries."""

import pytest

from statebook.lifecycle.decisions import Start
from tests.harness.objects import message
from tests.lifecycle.test_hosts import fleet, run


def failing_clean_up(**outcome):
    world = fleet(["a", "b"])
    run(world)
    world.edit(hosts=["a"])
    run(world)
    world.now += 1
    assert run(world, **outcome or {"down": "b"}) == ("HostsRemoved", "b=b")
    return world


def cancelled_between_retries():
    world = failing_clean_up()
    world.annotate("cancel", world.record.runs.last_removal.id)
    return world


def cancelled_while_running():
    return failing_clean_up(failure="the run was cancelled", cancelled=True)


@pytest.mark.parametrize("cancelled", [cancelled_between_retries, cancelled_while_running])
@pytest.mark.parametrize(
    "resume", [lambda w: w.edit(size=2), lambda w: w.annotate("reconcile-at", "1")]
)
def test_only_a_person_resumes_it(cancelled, resume):
    world = cancelled()
    assert world.step().until is None
    assert "set statebook.dev/reconcile-at" in message(world.obj, "Degraded")
    world.now += 3600
    world.surround(dependencies="rotated", revision="new")
    assert run(world) == ("DependencyChanged", "a=a")
    assert not isinstance(world.step(), Start)
    resume(world)
    run(world)
    assert (run(world), world.ready) == (("HostsRemoved", "b=b"), True)


def test_it_keeps_the_cause_of_the_failure():
    world = cancelled_between_retries()
    world.step()
    assert "Before that: Unreachable: b." in message(world.obj, "Degraded")


@pytest.mark.parametrize("killed", [False, True])
def test_the_id_of_an_earlier_try_does_nothing(killed):
    world = failing_clean_up()
    earlier = world.record.runs.last_removal.id
    world.start() if killed else run(world, "b")
    world.annotate("cancel", earlier)
    assert run(world) == ("HostsRemoved", "b=b")


def test_a_clean_up_that_succeeded_is_no_handle_on_the_next():
    world = failing_clean_up(down="")
    world.annotate("cancel", world.record.runs.last_removal.id)
    world.edit(hosts=["c"])
    run(world)
    assert run(world) == ("HostsRemoved", "a=a")
