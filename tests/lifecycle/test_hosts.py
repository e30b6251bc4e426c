"""Lists of hosts: what is refused, how a list is followed, and how much room it takes."""

import json

import pytest

from statebook.lifecycle.conclude import Outcome, conclude
from statebook.lifecycle.decide import hold_after_run
from statebook.lifecycle.hosts.entries import MOST_HOSTS, BadHostError, Host, read_host, read_hosts
from statebook.lifecycle.hosts.plan import targets_of, with_busy_host
from statebook.lifecycle.hosts.values import HostResult, HostRules, HostsOutcome
from statebook.lifecycle.rules import Rules
from tests.lifecycle.world import World


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ("-oProxyCommand=true", 'the address "-oProxyCommand=true" is not a plain name'),
        ("a\n", "is not a plain name"),
        ("me@a", "is not a plain name"),
        ("fe80::1%$(true)", "is not a plain name"),
        ("web[1:9]", "is not a plain name"),
        ("{{ 1 }}", "is not a plain name"),
        ({"address": "a", "user": "-oProxyCommand=true"}, 'the user "-oProxyCommand=true"'),
        ({"address": "a", "name": "{{ 1 }}"}, 'the name "{{ 1 }}"'),
        ({"address": "a", "name": "../../etc"}, "is not a plain name"),
        ({"address": "a", "port": "{{ 1 }}"}, "is not a number"),
        ({"address": "a", "port": True}, "is not a number"),
        ({"address": "a", "port": 65536}, "is not a number"),
        ({"address": "a", "groups": ["{{ 1 }}"]}, "is not a plain name"),
        ({"address": "a", "groups": ["localhost"]}, 'the group "localhost" is reserved'),
        ({"address": "a", "groups": "web"}, "groups must be a list"),
        ({"address": "a", "groups": ["first"]}, '"first" names both a host and a group'),
        (
            {"address": "a", "vars": {"ansible_connection": "local"}},
            "ansible_connection is reserved",
        ),
        ({"address": "a", "vars": {"statebook_status": {}}}, "statebook_status is reserved"),
        ({"address": "a", "vars": {"lookup": 1}}, "lookup is reserved"),
        ({"address": "a", "vars": {"a-b": 1}}, "cannot name a variable"),
        ({"address": "a", "vars": {"x": [{"y": "{{ 1 }}"}]}}, "x holds a Jinja expression"),
        ({"address": "a", "vars": {"x": {"__ansible_vault": ""}}}, "which is reserved"),
        ({"adress": "a"}, 'did you mean "address"'),
        ({"address": "a", "name": "first"}, 'the name "first" is a duplicate'),
        ("targets", "is reserved"),
        ({}, "needs an address"),
        (7, "must be an address"),
    ],
)
def test_a_bad_entry_is_named(entry, cause):
    with pytest.raises(BadHostError, match=r"^spec\.hosts") as raised:
        read_hosts(["first", entry], "spec.hosts")
    assert cause in str(raised.value)


@pytest.mark.parametrize(
    ("entry", "host"),
    [
        ("Web.Example.com", Host("web.example.com", "web.example.com")),
        ("a:2222", Host("a_2222", "a", 2222)),
        ("[2001:DB8:0::1]:23", Host("2001_db8__1_23", "2001:db8::1", 23)),
        ("localhost", Host("localhost_22", "localhost")),
        ({"name": "a", "port": "23", "user": None}, Host("a", "a", 23)),
    ],
)
def test_an_entry_is_read(entry, host):
    assert read_host(entry) == host


def fleet(hosts, *tolerate):
    rules = HostRules(("spec", "hosts"), *tolerate, cleans_up=True)
    world = World(
        Rules(frozenset({"Initial", "Created", "Updated", "DeletionRequested"}), hosts=rules)
    )
    world.obj["spec"]["hosts"] = hosts
    return world


def run(world, down=(), failure=None, cancelled=False):
    """Every target is reached, and those that are `down` are then lost."""
    reason = world.start()["reason"]
    targets = targets_of(world.record)
    results = {n: HostResult.UNREACHABLE if n in down else HostResult.OK for n in targets}
    keys = {host.endpoint: f"SHA256:{'k' * 43}" for host in targets.values()}
    messages = dict.fromkeys(down, "x" * 2000)
    hosts = HostsOutcome(results, messages, frozenset(targets), keys, played_out=not failure)
    outcome = Outcome(
        failure=failure or ("down" if down else None), hosts=hosts, cancelled=cancelled
    )
    record, saved = conclude(world.rules, world.before, world.seen, outcome, world.now)
    world.write(hold_after_run(world.rules, world.seen, record, world.now), saved)
    return (reason, *(f"{name}={host.address}" for name, host in targets.items()))


def test_a_new_name_retires_nothing():
    world = fleet([{"name": "old", "address": "a"}])
    run(world)
    world.edit(hosts=[{"name": "new", "address": "a"}])
    assert run(world) == ("SpecChanged", "new=a")
    assert world.ready


def test_a_new_address_may_be_the_same_machine_so_the_state_runs_after_the_clean_up():
    world = fleet([{"name": "web", "address": "a"}])
    run(world)
    world.edit(hosts=[{"name": "web", "address": "b"}])
    trail = [run(world) for _ in range(3)]
    assert trail == [("SpecChanged", "web=b"), ("HostsRemoved", "web=a"), ("Reapply", "web=b")]


def test_a_deletion_gets_both_machines_of_one_name_even_with_a_bad_list():
    world = fleet([{"name": "web", "address": "a"}])
    run(world)
    world.edit(hosts=[{"name": "web", "address": "b"}])
    run(world)
    world.edit(hosts=["-o"])
    world.delete()
    assert run(world) == ("Transition", "web=b", "web_2=a")


@pytest.mark.parametrize(("down", "ready"), [("a", True), ("ab", False)])
def test_a_share_is_rounded_down(down, ready):
    world = fleet(list("abcde"), 39, True)
    run(world, down)
    assert world.ready is ready


def test_a_degraded_object_is_retried_with_backoff():
    world, times = fleet(["a", "b"], 1), []
    for _ in range(4):
        run(world, "b")
        times.append(round(world.now - 1000))
    assert (times, world.ready) == ([0, 1, 3, 7], True)


def test_a_cancelled_clean_up_waits_for_a_person():
    world = fleet(["a", "b"])
    run(world)
    world.edit(hosts=["a"])
    run(world)
    run(world, failure="the run was cancelled", cancelled=True)
    assert (world.step().until, world.ready) == (None, False)
    world.annotate("forget-hosts", "c, b")
    world.step()
    assert world.ready


def test_waiting_for_a_host_leaves_a_settled_object_ready():
    world = fleet(["a"])
    run(world)
    world.annotate("reconcile-at", "now")
    world.step(with_busy_host(world.seen, "Waiting for a."))
    assert (world.ready, world.condition("State")["message"]) == (True, "Waiting for a.")


def test_the_longest_lists_leave_room_in_etcd():
    def hosts(letter, count=MOST_HOSTS):
        return [{"address": f"{letter}{n:03}", "vars": {"v": "x" * 265}} for n in range(count)]

    world = fleet(hosts("a"), 100, True)
    run(world)
    world.edit(hosts=hosts("b"))
    run(world, down={host["address"] for host in hosts("b")[1:]})
    assert len(world.record.hosts.departed) == MOST_HOSTS
    assert len(json.dumps(world.obj, separators=(",", ":"))) < 1200 * 1024
    world.edit(hosts=hosts("c"))
    assert "no room to record these hosts beside 2,000" in world.step().stalled
    world.edit(hosts=hosts("b", MOST_HOSTS + 1))
    assert world.step().stalled == "spec.hosts has 1,001 hosts, and the limit is 1,000."
