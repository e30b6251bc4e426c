"""Rollouts over a fleet of objects, each with the pure lifecycle, in virtual time."""

import random
import tracemalloc
from dataclasses import replace

import pytest

from statebook.lifecycle.changes.previews import after_preview
from statebook.lifecycle.changes.values import ApprovalRules, Change, Findings
from statebook.lifecycle.decide import hold_after_run
from statebook.lifecycle.decisions import Hold, Preview, Release, Start, start_of
from statebook.lifecycle.machine import Machine, State
from statebook.lifecycle.observation import MissingDependency
from statebook.lifecycle.related import Related
from statebook.lifecycle.rollout.queue import RolloutQueue
from statebook.lifecycle.rollout.standing import place_of
from statebook.lifecycle.rollout.values import Place, RolloutRules, Standing
from statebook.lifecycle.rules import Rules
from tests.lifecycle.world import EVERY_STATE, World

HALTING = Machine.of(
    "Initial",
    State("Initial", next=("Up",), defaults=("Up",)),
    State("Up", settled=True, on_error="Broken"),
    State("Broken", next=("Up",), halted=True),
)
APPROVED = Rules(EVERY_STATE, approval=ApprovalRules(frozenset({Change.REVISION})))


class Fleet:
    """An operator's objects, of which the first `canaries` are `first`. None steps unless woken."""

    def __init__(self, size, canaries=0, rules=None, **rollout):
        paced = RolloutRules(first="ring=canary", **rollout)
        self.rules = replace(rules or Rules(EVERY_STATE), rollout=paced)
        self.worlds, self.running, self.awake, self.revision = {}, set(), set(), "a"
        self.queue, self.findings = RolloutQueue(paced), Findings("one", changed=1)
        for n in range(size):
            self.create(n, canary=n < canaries).settle()

    def create(self, n, canary=False):
        world = self.worlds[n] = World(self.rules)
        world.obj["metadata"]["labels"] = {"ring": "canary" if canary else "rest"}
        world.surround(revision=self.revision, selector="ring")
        self.awake.add(n)
        return world

    def restart(self, revision=None):
        self.revision, self.queue = revision or self.revision, RolloutQueue(self.rules.rollout)
        self.running, self.awake = set(), set(self.worlds)
        for n, world in self.worlds.items():
            world.surround(revision=self.revision)
            self.queue.put(n, place_of(self.rules, world.seen))
        self.queue.open()

    def step(self, n, has_slot=True):
        world = self.worlds[n]
        self.awake |= set(self.queue.put(n, place_of(self.rules, world.seen, world.peek())))
        waits = self.queue.standing(n) is Standing.WAITING
        if not has_slot and not waits and start_of(world.peek()):
            return None
        self.awake.discard(n)
        world.surround(paced="Waiting for its turn." if waits else None)
        decision = world.step()
        if isinstance(decision, Preview):
            self.preview(n, decision)
        world.surround(paced=None)
        if isinstance(decision, Start):
            self.running.add(n)
        elif isinstance(decision, Release):
            del self.worlds[n]
        elif isinstance(decision, Hold) and decision.until is not None:
            world.now = max(world.now, decision.until) + 0.001
            self.awake.add(n)
        return decision

    def preview(self, n, decision):
        world, seen = self.worlds[n], self.worlds[n].seen
        record = after_preview(self.rules, seen, decision, seen, self.findings, world.now)
        world.write(hold_after_run(self.rules, seen, record, world.now))
        world.now += 1
        self.awake.add(n)

    def approve(self, *those):
        for n in those:
            if plan := self.worlds[n].record.changes.plan:
                self.touch(n).annotate("approve", plan.id)

    def end(self, n, **outcome):
        self.running.remove(n)
        self.worlds[n].end(**outcome)
        self.awake |= {n, *self.queue.put(n, place_of(self.rules, self.worlds[n].seen))}

    def started(self):
        """Lets all that are woken step, and returns those who are in a run."""
        while idle := self.awake - self.running:
            self.step(min(idle))
        return self.running

    def finish(self, failing=()):
        """Until only `failing` objects run."""
        while others := self.started() - set(failing):
            self.end(min(others))

    def settle(self, n):
        while n in self.started():
            self.end(n)

    def touch(self, n):
        self.awake.add(n)
        return self.worlds[n]

    def reached(self):
        runs = {n: w.record.runs.running or w.record.runs.last_run for n, w in self.worlds.items()}
        return {n for n, run in runs.items() if run and run.inputs.revision == self.revision}


def halted_fleet(size=4, **options):
    fleet = Fleet(size, **options)
    fleet.restart("bad")
    assert fleet.started() == {0}
    fleet.end(0, failure="broken")
    assert fleet.started() <= {0}
    return fleet


def test_a_turn_lasts_through_polls_and_restarts():
    fleet = Fleet(3)
    fleet.restart("b")
    assert fleet.started() == {0}
    fleet.end(0)
    assert fleet.started() == {0}
    fleet.end(0, next_state="Updating")
    fleet.restart()
    fleet.step(2)
    assert fleet.started() == {0}
    fleet.end(0)
    assert fleet.started() == {2}
    assert "trial" not in fleet.worlds[0].obj["status"]["statebook"]


def test_a_waiting_object_is_ready_says_so_and_has_no_routine_run():
    fleet = halted_fleet(rules=Rules(EVERY_STATE, reapply_period=60))
    waiting = fleet.touch(1)
    waiting.now += 600
    assert fleet.started() == {0}
    assert waiting.ready
    assert "Waiting for its turn" in waiting.condition("State")["message"]


def test_a_retry_that_gets_half_way_does_not_lift_the_halt_and_a_recovery_does():
    fleet = Fleet(4, at_once=2)
    fleet.restart("b")
    assert fleet.started() == {0, 1}
    fleet.end(0, failure="broken")
    fleet.settle(1)
    fleet.end(0)
    fleet.restart()
    assert (fleet.started(), fleet.worlds[0].record.state) == ({0}, "Updating")
    fleet.end(0)
    assert fleet.started() == {2, 3}


@pytest.mark.parametrize(
    "way_out",
    [
        lambda world: world.annotate("reconciliation-policy", "skip"),
        lambda world: world.delete(),
        lambda world: world.obj["metadata"].update(labels={}),
    ],
    ids=["skipped", "deleted", "relabelled"],
)
def test_it_goes_on_without_a_failing_object_that_is_taken_out(way_out):
    fleet = halted_fleet(canaries=1)
    fleet.end(0, failure="broken")
    way_out(fleet.touch(0))
    fleet.finish(failing=[0])
    assert fleet.reached() == {0, 1, 2, 3}


def test_a_halted_state_that_the_revision_leads_to_halts_it_but_one_from_before_does_not():
    fleet = halted_fleet(rules=Rules(frozenset({"Initial", "Up"}), HALTING))
    assert (fleet.worlds[0].record.state, fleet.reached()) == ("Broken", {0})
    fleet.restart("c")
    fleet.finish()
    assert fleet.reached() == {1, 2, 3}


@pytest.mark.parametrize(
    "trouble",
    [
        {"missing": (MissingDependency("Waiting for the Secret."),)},
        {"related": (Related("the Server", "1", unmet="Ready"),)},
        {"refused": "It is too large."},
    ],
    ids=["missing", "unready", "stalled"],
)
def test_an_object_that_cannot_run_takes_no_turn_but_a_first_one_is_waited_for(trouble):
    fleet = Fleet(4, canaries=1)
    for n in (0, 1):
        fleet.worlds[n].surround(**trouble)
    fleet.restart("b")
    assert fleet.started() == set()
    fleet.touch(0).annotate("reconciliation-policy", "skip")
    fleet.finish()
    assert fleet.reached() == {2, 3}


def test_a_first_object_without_a_playbook_holds_nobody_back():
    fleet = Fleet(2, canaries=1, rules=Rules(EVERY_STATE - {"Updated"}))
    fleet.worlds[0].edit(size=2)
    fleet.worlds[0].settle()
    fleet.restart("b")
    fleet.finish()
    assert fleet.reached() == {1}


@pytest.mark.parametrize("cause", ["an edit", "a routine run"])
def test_an_object_that_failed_before_does_not_halt_it(cause):
    fleet = Fleet(3)
    world = fleet.worlds[0]
    world.edit(size=2) if cause == "an edit" else world.annotate("reconcile-at", "1")
    world.run(failure="its own")
    for revision in ("b", "c"):
        fleet.restart(revision)
        assert fleet.started() >= {0}
        fleet.end(0, failure="its own")
        fleet.finish(failing=[0])
        assert fleet.reached() == {0, 1, 2}


def test_a_first_object_that_failed_before_proves_nothing_until_it_recovers():
    fleet = Fleet(2, canaries=1)
    fleet.worlds[0].edit(size=2)
    fleet.worlds[0].run(failure="its own")
    fleet.restart("b")
    fleet.started()
    fleet.end(0, failure="its own")
    assert (fleet.started(), fleet.queue.halted) == ({0}, False)
    fleet.finish()
    assert fleet.reached() == {0, 1}


def test_an_old_failure_that_never_met_the_bad_revision_does_not_halt_the_way_back():
    fleet = Fleet(3)
    fleet.worlds[2].annotate("reconcile-at", "1")
    fleet.worlds[2].run(failure="its own")
    fleet.restart("bad")
    assert fleet.started() == {0}
    fleet.end(0, failure="broken")
    fleet.restart("a")
    fleet.finish(failing=[2])
    assert fleet.worlds[0].ready
    assert fleet.reached() == {0, 1, 2}


def test_a_fix_goes_first_to_the_harmed_and_halts_there_if_it_is_none():
    fleet = Fleet(4, canaries=1)
    fleet.restart("bad")
    fleet.settle(0)
    (harmed,) = fleet.started()
    fleet.end(harmed, failure="broken")
    fleet.restart("no better")
    for n in (3, 2, 1):
        fleet.step(n)
    fleet.settle(0)
    assert fleet.started() == {harmed}
    fleet.end(harmed, failure="broken")
    assert (fleet.started(), fleet.reached()) == ({harmed}, {0, harmed})


def test_what_people_ask_for_runs_at_once_while_it_is_halted():
    fleet = halted_fleet(size=6)
    fleet.touch(1).edit(size=2)
    fleet.touch(2).annotate("reconcile-at", "1")
    fleet.touch(3).delete()
    fleet.touch(4).surround(dependencies="rotated")
    fleet.touch(4).annotate("reconcile-at", "1")
    fleet.create(6)
    assert fleet.started() == {0, 1, 2, 3, 4, 6}


def test_a_changed_dependency_takes_no_revision_past_the_rollout():
    fleet = Fleet(3, canaries=1)
    for world in fleet.worlds.values():
        world.surround(dependencies="one more in watches.yaml")
    fleet.restart("b")
    assert fleet.started() == {0}
    assert "Waiting for its turn" in fleet.worlds[1].condition("Ready")["message"]
    fleet.finish()
    for n in fleet.worlds:
        fleet.touch(n).surround(dependencies="rotated")
    assert fleet.started() == {0, 1, 2}


def test_an_object_that_polls_for_a_change_of_its_own_carries_on_and_takes_no_turn():
    fleet = Fleet(2)
    fleet.create(2).run()
    fleet.restart("b")
    fleet.step(2)
    assert fleet.started() == {0, 2}


def test_a_turn_that_waits_for_a_slot_is_taken_back_by_a_halt():
    fleet = Fleet(3, at_once=3)
    fleet.restart("bad")
    fleet.step(0)
    fleet.step(1, has_slot=False)
    fleet.end(0, failure="broken")
    assert fleet.started() == {0}


def test_all_are_previewed_and_a_plan_that_waits_takes_no_turn():
    fleet = Fleet(4, canaries=1, rules=APPROVED)
    fleet.restart("b")
    assert fleet.started() == set()
    assert all(world.record.changes.plan and world.ready for world in fleet.worlds.values())
    fleet.approve(2, 3)
    assert fleet.started() == set()
    assert "Waiting for its turn" in fleet.worlds[2].condition("State")["message"]
    fleet.approve(0)
    fleet.settle(0)
    assert fleet.started() == {2}
    fleet.finish()
    assert fleet.reached() == {0, 2, 3}


def test_a_plan_is_confirmed_in_its_turn_and_gives_that_up_if_it_differs():
    fleet = Fleet(3, rules=APPROVED)
    fleet.restart("b")
    fleet.started()
    fleet.approve(0, 1)
    assert fleet.started() == {0}
    fleet.findings = Findings("another", changed=1)
    fleet.finish()
    assert fleet.worlds[1].record.changes.plan.replaces
    assert (fleet.reached(), fleet.queue.standing(1)) == ({0}, Standing.DUE)


def test_plans_that_need_no_approval_are_paced_too():
    fleet = Fleet(3, rules=APPROVED)
    fleet.findings = Findings("nothing")
    fleet.restart("bad")
    (first,) = fleet.started()
    fleet.end(first, failure="broken")
    assert (fleet.started(), fleet.reached()) == ({first}, {first})


def test_removing_the_key_ends_a_halt_and_leaves_nothing_in_the_record():
    for world in halted_fleet().worlds.values():
        world.rules = replace(world.rules, rollout=None)
        if world.record.runs.running:
            world.end()
        world.settle()
        assert (world.record.trial, world.record.progress.tracker.revision) == (None, "bad")


def test_no_turn_is_given_until_all_objects_are_known():
    queue = RolloutQueue(RolloutRules())
    assert queue.put("a", Place(Standing.WAITING)) == []
    assert queue.open() == ["a"]


def test_ten_thousand_objects_take_little_memory(amount):
    keys, queue = list(range(amount(10_000, quick=500))), RolloutQueue(RolloutRules())
    tracemalloc.start()
    for key in keys:
        queue.put(key, Place(Standing.WAITING))
    size, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert size / len(keys) < 300


def test_in_any_order_of_events_the_limits_hold_and_a_good_revision_reaches_all(amount):
    for seed in range(amount(24, quick=0)):
        Campaign(seed).play()


class Campaign:
    """Judges by what it saw runs do, and not by what the rollout has stored or counted."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        pick = self.random.randint
        self.canaries, self.at_once, self.halt_after = pick(0, 2), pick(1, 3), pick(1, 2)
        limits = {"at_once": self.at_once, "halt_after": self.halt_after}
        self.fleet = Fleet(6, self.canaries, APPROVED if seed % 2 else None, **limits)
        self.under_way, self.failed, self.edited = set(), set(), set()
        self.unfinished = set()

    def play(self):
        fleet = self.fleet
        for revision in self.random.sample("bcd", 2):
            fleet.restart(revision)
            self.failed, self.unfinished = set(), set(range(self.canaries))
            for _ in range(self.random.randint(5, 80)):
                self.anything()
        fleet.restart(self.random.choice(["a", "good", fleet.revision]))
        fleet.finish()
        fleet.approve(*fleet.worlds)
        fleet.finish()
        assert fleet.reached() == set(fleet.worlds), self.seed
        assert all(world.ready and not world.record.trial for world in fleet.worlds.values())

    def anything(self):
        fleet, roll = self.fleet, self.random.random()
        idle = sorted(fleet.awake - fleet.running)
        if roll < 0.04:
            fleet.restart()
        elif roll < 0.06:
            self.edited.add(n := self.random.randrange(self.canaries, 6))
            fleet.touch(n).edit()
        elif roll < 0.2:
            fleet.approve(*self.random.sample(range(6), 3))
        elif roll < 0.6 and fleet.running:
            self.end(self.random.choice(sorted(fleet.running)))
        elif idle:
            self.step(self.random.choice(idle))

    def step(self, n):
        fleet = self.fleet
        fresh = n not in fleet.reached() and fleet.worlds[n].ready
        if not isinstance(fleet.step(n, has_slot=self.random.random() < 0.8), Start):
            return
        if fresh and n not in self.edited | self.under_way:
            assert len(self.failed - self.edited) < self.halt_after, self.seed
            assert len(self.under_way - self.edited) < self.at_once, self.seed
            assert n < self.canaries or not self.unfinished, self.seed
        if fresh:
            self.under_way.add(n)

    def end(self, n):
        world, roll = self.fleet.worlds[n], self.random.random()
        if roll < 0.2:
            self.fleet.end(n, failure="broken")
            self.failed.add(n)
            self.under_way.discard(n)
        else:
            self.fleet.end(n, **({"next_state": "Updating"} if roll < 0.4 else {}))
        if world.ready and world.record.progress.tracker == world.seen.inputs:
            for each in (self.failed, self.under_way, self.unfinished):
                each.discard(n)
