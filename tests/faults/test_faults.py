"""Whatever the fault, an object and its upstream end as they would have without it.

FAULTS=long runs the long form, and FAULT_SEED chooses other points and edits.
"""

import os

import pytest

from tests.faults import process_strikes, record_strikes, strikes
from tests.faults.campaign import Trial, no_small_disk
from tests.faults.plans import (
    at_workers,
    everywhere,
    followed_by,
    idle,
    in_every_state,
    some,
    with_a_record,
)
from tests.faults.traps import AFTER, BEFORE, IDLE, TASK
from tests.faults.world import KINDS

LONG = os.environ.get("FAULTS") == "long"
long_form = pytest.mark.skipif(not LONG, reason="only in the long form: make faults")


def size(short, long):
    return long if LONG else short


def survives(campaign, fault, trials, strike, replicas=1):
    campaign.staff(replicas)
    assert campaign.wave(fault, trials, strike) == [], "two runs of one object at once"
    missed = [str(trial) for trial in trials if trial not in campaign.trials]
    assert len(missed) <= 0.2 * len(trials), f"these never reached their point: {missed}"
    campaign.audit()


@pytest.mark.parametrize("kind", KINDS)
def test_an_undisturbed_object_does_what_was_asked(campaign, kind):
    ends = {action: view for (each, action), view in campaign.references.items() if each == kind}
    assert {
        action: (view.get("state"), len(view["upstreams"])) for action, view in ends.items()
    } == {
        "create": ("Created", 1),
        "import": ("Updated" if kind == "Database" else "Imported", 1),
        "update": ("Updated", 1),
        "rotate": ("Updated", 1),
        "delete": (None, 0),
        "orphan": (None, 1),
    }
    assert ends["create"]["id"] and ends["import"]["id"] and not ends["delete"]["role"]
    assert not any(view["duplicated or replaced"] for view in ends.values())
    assert {point.moment for point in campaign.traces[kind, "create"]} == {BEFORE, AFTER, TASK}


@long_form
@pytest.mark.parametrize("actions", ["create", "import", "update", "delete orphan"])
def test_a_kill_at_any_point_loses_nothing(campaign, actions):
    survives(
        campaign, "SIGKILL at every point", everywhere(campaign, *actions.split()), strikes.kill
    )


def test_what_users_do_while_the_operator_is_dead_is_followed(campaign):
    trials = some(campaign, size(7, 16)) + idle(campaign, size(1, 5))
    survives(campaign, "SIGKILL, with edits meanwhile", trials, strikes.kill)


@pytest.mark.parametrize("status", [401, 403, 409, 429, 500])
def test_refused_writes_and_watches_lose_nothing(campaign, status):
    trials = some(campaign, size(1, 6), BEFORE, AFTER) + idle(campaign, size(1, 2))
    survives(campaign, f"status {status}", trials, strikes.refuse(status))


def test_stale_reads_start_no_wrong_run(campaign):
    trials = some(campaign, size(3, 6), BEFORE, AFTER) + size([], in_every_state(campaign))
    survives(campaign, "stale reads", trials, strikes.stale_reads)


def test_dropped_events_lose_no_edit(campaign):
    trials = idle(campaign, size(3, 5)) + size([], in_every_state(campaign))
    survives(campaign, "dropped events, then 410", trials, strikes.dropped_events)


@long_form
def test_a_watch_that_hangs_loses_no_edit(campaign):
    survives(campaign, "hung watches", idle(campaign, 5) + some(campaign, 3), strikes.hung_watches)


@long_form
def test_a_restart_of_the_api_server_loses_nothing(campaign):
    trials = some(campaign, 8) + idle(campaign, 5)
    survives(campaign, "API server restart", trials, strikes.api_server_restart)


def test_a_full_disk_is_named_and_loses_nothing(campaign):
    if reason := no_small_disk():
        pytest.skip(f"cannot mount a small disk in a user namespace: {reason}")
    trials = [*some(campaign, size(2, 10), TASK), Trial("Ticket", "update", IDLE)]
    survives(campaign, "full disk", trials, strikes.full_disk)


def test_a_task_whose_worker_cannot_be_forked_is_not_taken_for_done(campaign):
    trials = at_workers(campaign, "create", "import", "update", "delete")
    trials = size(campaign.random.sample(trials, 3), trials)
    survives(campaign, "failed fork", trials, process_strikes.failed_fork)


@long_form
def test_a_task_whose_worker_is_killed_is_not_taken_for_done(campaign):
    trials = at_workers(campaign, "create", "import", "update", "delete")
    survives(campaign, "task worker killed", trials, process_strikes.workers_killed)


@pytest.mark.parametrize(
    "victims",
    [
        pytest.param("warm process", marks=long_form),
        pytest.param("supervisors", marks=long_form),
        "warm process, then supervisors",
    ],
)
def test_no_run_is_left_beside_its_retry_when_helper_processes_are_killed(campaign, victims):
    trials = some(campaign, size(2, 6), TASK) + some(campaign, size(0, 2), BEFORE, AFTER)
    survives(campaign, f"{victims} killed", trials, process_strikes.helpers_killed(victims))


def test_a_lost_record_leaks_nothing(campaign):
    trials = followed_by(
        with_a_record(campaign, size(2, 16), "create", "update"), "delete", None, "rotate", None
    )
    trials += with_a_record(campaign, size(1, 10), "import", "delete", "orphan")
    trials += size([], [Trial(kind, "delete", IDLE) for kind in KINDS])
    survives(campaign, "lost record", trials, record_strikes.lost)


@pytest.mark.parametrize("status", [pytest.param("at once", marks=long_form), "late"])
def test_a_restored_object_neither_destroys_nor_leaks_its_upstream(campaign, status):
    trials = followed_by(with_a_record(campaign, size(1, 12), "create"), None, "delete", "update")
    trials += with_a_record(campaign, size(1, 4), "import", "update")
    trials += with_a_record(campaign, size(1, 8), "delete")
    strike = record_strikes.restored(late=status == "late")
    survives(campaign, f"restored, status {status}", trials, strike)


@long_form
def test_a_second_operator_leaves_the_objects_of_the_first_alone(campaign):
    twists = ("delete", "unlabel", "relabel")
    trials = followed_by(with_a_record(campaign, 9, "create", "update"), *twists)
    trials += followed_by(with_a_record(campaign, 6, "delete"), None, "relabel")
    trials += [Trial(kind, "update", IDLE, twist) for kind in KINDS for twist in twists]
    with campaign.second_operator() as (second, relay):
        survives(campaign, "second operator", trials, strikes.left_alone_with(second))
    assert relay.acted_on == set()


@long_form
def test_a_deleted_namespace_is_cleaned_up_without_help(campaign):
    trials = followed_by(with_a_record(campaign, 10, "create", "update"), "delete")
    trials += with_a_record(campaign, 6, "delete", "orphan")
    for trial in trials:
        trial.namespace = campaign.world.doomed_namespace
    survives(campaign, "deleted namespace", trials, strikes.deleted_namespace)


@long_form
@pytest.mark.parametrize("strike", [strikes.leader_cut_off, strikes.leader_killed])
def test_a_successor_finishes_what_the_leader_began(campaign, strike):
    trials = some(campaign, 6, TASK) + some(campaign, 4, BEFORE, AFTER)
    survives(campaign, strike.__name__.replace("_", " "), trials, strike, replicas=2)


@long_form
def test_a_frozen_leader_overlaps_with_its_successor_but_cannot_write(campaign):
    """The stated limit. It also shows that the suite sees an overlap where there is one."""
    campaign.staff(2)
    trials = some(campaign, 6, TASK, twists=False) + some(campaign, 4, BEFORE, twists=False)
    overlaps = set(campaign.wave("leader frozen", trials, strikes.leader_frozen))
    campaign.notes.append(f"leader frozen: {len(overlaps)} objects had two runs at once")
    assert overlaps >= {t.intent.name for t in campaign.trials if t.point.moment == TASK}
    campaign.audit()


@long_form
def test_enough_was_disturbed(campaign):
    assert campaign.disturbed.total() >= 200


@pytest.mark.parametrize(
    ("harm", "seen_in"),
    [
        ("UPDATE tickets SET size = 0 WHERE name = %s", "upstreams"),
        ("UPDATE tickets SET destroyed = true WHERE name = %s", "upstreams"),
        ("INSERT INTO tickets VALUES ('twin', %s, 0, '', true)", "duplicated or replaced"),
    ],
)
def test_the_comparison_sees_harm(campaign, harm, seen_in):
    trial = next(
        t for t in campaign.compared if t.kind == "Ticket" and campaign.expected(t)["object"]
    )
    with campaign.world.sql.transaction(force_rollback=True):
        campaign.world.sql.execute(harm, [trial.intent.upstream])
        assert seen_in in campaign.differences([trial])[trial]
