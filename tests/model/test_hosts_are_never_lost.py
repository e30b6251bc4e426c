"""Explores every order of edits, outages, kills and runs for one object with two machines.

It also explores every order in which three objects ask for, use and give up shared machines.
STATEBOOK_MODEL_UPSETS sets how many edits, outages and kills a history has in the long tests.
"""

import copy
import itertools
import json
import os

import pytest

from statebook.lifecycle.conclude import Outcome, conclude
from statebook.lifecycle.decide import hold_after_run
from statebook.lifecycle.decisions import Hold, Release, Start
from statebook.lifecycle.hosts.plan import in_deletion, is_removal, targets_of
from statebook.lifecycle.hosts.queue import HostQueue
from statebook.lifecycle.hosts.values import Contact, HostResult, HostRules, HostsOutcome
from statebook.lifecycle.rules import Rules
from tests.lifecycle.world import World

pytestmark = pytest.mark.model

UPSETS = int(os.environ.get("STATEBOOK_MODEL_UPSETS", "3"))
LISTS = (["a", "b"], ["a"], [])
USUAL = ("Initial", "Created", "Updated", "DeletionRequested")


class Site:
    """The object, and the truth about the machines, which the lifecycle cannot see."""

    def __init__(self, playbooks, tolerate, upsets):
        hosts = HostRules(("spec", "hosts"), tolerate, cleans_up=True)
        self.world = World(Rules(frozenset(playbooks), hosts=hosts))
        self.world.obj["spec"]["hosts"] = ["a", "b"]
        self.files, self.down = {}, frozenset()
        """By machine, the generation that it was last given."""
        self.running = self.gone = False
        self.upsets, self.trail = upsets, ()

    def after(self, name, *args):
        new = copy.copy(self)
        new.world, new.files = copy.copy(self.world), dict(self.files)
        new.world.obj = json.loads(json.dumps(self.world.obj))
        new.trail += ((name, *args),)
        new.upsets -= name not in ("step", "finish")
        getattr(new, name)(*args)
        new.check()
        return new

    def moves(self):
        yield ("finish",) if self.running else ("step",)
        if self.upsets:
            yield ("toggle",)
            yield from [("kill", False), ("kill", True)] * self.running
            if not self.world.seen.deleting:
                yield ("delete",)
                yield from (("edit", each) for each in LISTS if each != self.listed)

    @property
    def listed(self):
        return self.world.obj["spec"]["hosts"]

    def edit(self, hosts):
        self.world.edit(hosts=hosts)

    def toggle(self):
        self.down ^= {"b"}

    def delete(self):
        self.world.delete()
        self.gone = not self.world.obj["metadata"]["finalizers"]

    def step(self):
        """Waits out any backoff."""
        if isinstance(held := self.world.peek(), Hold) and held.until:
            self.world.now = max(self.world.now, held.until) + 0.001
        decision = self.world.step()
        self.running, self.gone = isinstance(decision, Start), isinstance(decision, Release)
        if self.running and is_removal(decision.record.runs.running):
            assert not targets_of(decision.record).keys() & self.listed, self.trail

    def play(self):
        record = self.world.before.record
        reached = targets_of(record).keys() - self.down
        for name in reached:
            if is_removal(record.runs.running) or in_deletion(record):
                self.files.pop(name, None)
            else:
                self.files[name] = self.world.before.inputs.generation
        return reached

    def kill(self, late):
        if late:
            self.play()
        self.running = False

    def finish(self):
        world, reached = self.world, self.play()
        results = dict.fromkeys(targets_of(world.before.record), HostResult.UNREACHABLE)
        results |= dict.fromkeys(reached, HostResult.OK)
        hosts = HostsOutcome(results, {}, frozenset(reached), played_out=True)
        outcome = Outcome(failure="down" if results.keys() - reached else None, hosts=hosts)
        record, saved = conclude(world.rules, world.before, world.seen, outcome, world.now)
        world.write(hold_after_run(world.rules, world.seen, record, world.now), saved)
        self.running = False

    def check(self):
        world, roster = self.world, self.world.record.hosts
        hosts = (*roster.present, *roster.departed)
        known = {host.name for host in hosts if host.contact is not Contact.NEVER}
        assert self.files.keys() <= (set() if self.gone else known), self.trail
        generation = world.seen.inputs.generation
        if world.ready and world.record.generation == generation:
            wrong = {
                n for n in "ab" if self.files.get(n) != (generation * (n in self.listed) or None)
            }
            assert len(wrong) <= world.rules.hosts.tolerate, self.trail
            assert all(
                n in world.condition("Degraded")["message"].replace(".", " ").split() for n in wrong
            ), self.trail

    def check_that_it_ends_well(self):
        """Once every machine is up, and nobody interferes."""
        site = copy.copy(self)
        site.down = frozenset()
        for _ in range(12):
            held = None if site.running or site.gone else site.world.peek()
            if site.gone or (isinstance(held, Hold) and held.until is None):
                break
            site = site.after("finish" if site.running else "step")
        else:
            pytest.fail(f"it never comes to rest: {site.trail}")
        if site.gone:
            return
        site = site.after("step")
        if "no playbook to apply it" not in (held.stalled or ""):
            assert site.world.ready, site.trail
            assert site.world.condition("Degraded")["status"] == "False", site.trail

    def key(self):
        """Without times, and with counts of failures that stop at one."""
        record, roster, runs = self.world.record, self.world.record.hosts, self.world.record.runs
        removal = roster.removal and roster.removal.tried_with
        return (
            *(record.state, record.progress, bool(record.retry.failures), record.generation),
            *(roster.present, roster.departed, bool(roster.degraded_runs), removal),
            *(run and (run.reason, run.inputs) for run in (runs.running, runs.last_run)),
            runs.next_run and runs.next_run.reason,
            *(tuple(self.listed), self.world.seen.inputs, self.world.seen.deleting),
            *(frozenset(self.files.items()), self.down, self.running, self.gone, self.upsets),
        )


@pytest.mark.parametrize(
    ("playbooks", "tolerate", "upsets"),
    [
        (USUAL, 1, 2),
        pytest.param(USUAL, 1, UPSETS, marks=pytest.mark.long),
        pytest.param(USUAL, 0, UPSETS, marks=pytest.mark.long),
        pytest.param(("Initial", "DeletionRequested"), 0, UPSETS, marks=pytest.mark.long),
    ],
)
def test_a_machine_that_was_changed_is_recorded_until_it_is_clean(playbooks, tolerate, upsets):
    waiting, seen = [Site(playbooks, tolerate, upsets)], set()
    for site in waiting:
        new = [] if site.gone else [site.after(*move) for move in site.moves()]
        for each in new:
            if (key := each.key()) not in seen:
                seen.add(key)
                waiting.append(each)
            elif not site.upsets:  # the end of a history: from here it would only go in circles
                site.check_that_it_ends_well()
    assert len(seen) > 100


def test_objects_that_share_machines_never_overlap_deadlock_or_overtake():
    needs = [frozenset(each) for each in ("x", "y", "xy")]
    waiting, seen = [(HostQueue(), (), frozenset())], set()
    # `order` is who wants what, oldest first. `told` are those that know that it is their turn.
    for queue, order, told in waiting:
        for key, wanted in itertools.product("ABC", [None, *needs]):
            new = copy.deepcopy(queue)
            kept = tuple(each for each in order if each[0] != key or each[1] == wanted)
            called = new.leave(key) if wanted is None else new.join(key, wanted)
            if wanted and (key, wanted) not in kept:
                kept += ((key, wanted),)
            now_told = told - {key} | set(called)
            if wanted and new.ahead_of(key) is None:
                now_told |= {key}
            due = {k for n, (k, w) in enumerate(kept) if not any(w & old for _, old in kept[:n])}
            assert now_told == due, kept
            if kept not in seen:
                seen.add(kept)
                waiting.append((new, kept, frozenset(now_told)))
    assert len(seen) == 1 + 9 + 54 + 162
