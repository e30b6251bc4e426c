"""Replicas with a Lease."""

import time
from datetime import datetime

import psutil
import pytest

from tests.harness.scripted import states
from tests.production.replicas import leads, metric

CHORE = {"Chore": {"states": states("Initial")}}
SHORT_LEASE = "--timing=lease=6s"


@pytest.fixture(scope="module")
def project(new_project):
    return new_project(CHORE)


@pytest.fixture(scope="module")
def replicas(project, start_replica):
    return [start_replica(project.watches_file, "--leader-elect", SHORT_LEASE) for _ in range(2)]


@pytest.fixture
def leader(cluster, replicas):
    alive = [each for each in replicas if each.exit_status is None]
    [leader] = cluster.wait_until(lambda: list(filter(leads, alive)))
    return leader


@pytest.fixture
def standby(replicas, leader):
    [standby] = (each for each in replicas if each is not leader)
    if standby.exit_status is not None:
        standby.start()
    return standby


def lease(cluster, project):
    return cluster.get("Lease", f"chore.{project.group}", "default")["spec"]


def held_run(one, operator):
    """Starts a run that never ends, and returns its processes."""
    resident = set(psutil.Process(operator.pid).children(recursive=True))
    gate = one.cue("Initial", gated=True)
    one.create()
    gate.reached()
    processes = set(psutil.Process(operator.pid).children(recursive=True)) - resident
    assert processes
    return processes


def alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_standby_is_ready_but_runs_nothing_and_forgets_what_is_deleted(
    subject, cluster, leader, standby
):
    one = subject("Chore").create()
    one.ready()
    cluster.wait_until(lambda: metric(standby, "statebook_queue_depth") == 1)
    assert standby.is_ready() and not leads(standby)
    assert (len(one.runs), metric(standby, "statebook_runs_total")) == (1, 0)
    one.delete()
    cluster.wait_until(lambda: metric(standby, "statebook_queue_depth") == 0)


def test_a_leader_that_is_cut_off_kills_its_runs_before_the_lease_passes_on(
    subject, cluster, project, leader, standby
):
    processes, holder = held_run(one := subject("Chore"), leader), lease(cluster, project)
    leader.relay.silent = True
    cluster.wait_until(lambda: not any(map(alive, processes)))
    assert lease(cluster, project)["holderIdentity"] == holder["holderIdentity"]
    one.ready()
    leader.relay.silent = False
    assert [run["interrupted"] for run in one.runs] == [False, True]
    leader.wait_output("Lost the Lease")
    assert (leads(leader), leads(standby)) == (False, True)
    assert metric(leader, "statebook_objects") == 0


@pytest.mark.long
def test_a_standby_takes_over_within_20_seconds_of_a_kill(
    new_project, start_replica, cluster, namespace
):
    """At the real times, which the promise is about."""
    project = new_project(CHORE)
    leader = start_replica(project.watches_file, "--leader-elect")
    cluster.wait_until(lambda: leads(leader))
    standby = start_replica(project.watches_file, "--leader-elect")
    processes = held_run(one := project.subject("Chore", namespace), leader)
    leader.kill()
    killed_at = time.time()
    cluster.wait_until(lambda: leads(standby))
    assert not any(map(alive, processes))
    assert (
        datetime.fromisoformat(lease(cluster, project)["acquireTime"]).timestamp() < killed_at + 20
    )
    one.ready()
    assert one.trail == ["Initial/Transition", "Initial/Retry"]


def test_shards_wait_for_the_old_leader_and_then_handle_every_object_once(
    subject, cluster, project, start_replica, replicas, leader
):
    shards = [
        start_replica(project.watches_file, "--shard", f"{n}/2", SHORT_LEASE) for n in range(2)
    ]
    for shard in shards:
        shard.wait_output("with another number of shards")
    assert not any(map(leads, shards))
    for replica in sorted(replicas, key=lambda each: each is leader):
        status = replica.stop()
    assert (status, lease(cluster, project)["holderIdentity"]) == (0, "")

    chores = [subject("Chore", f"n{n}").create() for n in range(8)]
    while not all("Running: Transition" in shard.output for shard in shards):
        chores[-1].ready()
        chores.append(subject("Chore", f"n{len(chores)}").create())
    for chore in chores:
        chore.ready()
    for chore in chores:
        about = f"{chore.obj['metadata']['namespace']}/{chore.obj['metadata']['name']} "
        assert (len(chore.runs), sum(about in shard.output for shard in shards)) == (1, 1)
