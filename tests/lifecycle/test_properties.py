"""Random edits, failures, crashes, stale reads and deletions against a model upstream."""

import random

import pytest

from statebook.lifecycle.decisions import Hold, Ignore, Start
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.start import playbook_input
from tests.lifecycle.world import EVERY_STATE, Conflict, World

OPTIONAL = ("Creating", "Updating", "Deleting")


class Crash(Exception):
    pass


class Failure(Exception):
    pass


class Scenario:
    """The playbooks are as lazy as the contract lets them be: only an update applies a spec."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        playbooks = EVERY_STATE - {name for name in OPTIONAL if self.chance(0.5)}
        self.importing = self.random.choice([None, None, "theirs", "missing"])
        annotations = {"statebook.dev/external-id": self.importing} if self.importing else {}
        self.world = World(Rules(playbooks), annotations)
        self.world.on_write = self.written
        self.upstream = {"theirs": "their data", "bystander": "their data"}
        self.specs, self.versions = {1: 1}, []
        self.made, self.disturbed, self.imported, self.vanished = 0, True, False, False

    def chance(self, probability):
        return self.random.random() < probability

    def written(self):
        world = self.world
        self.imported |= world.record.state == "Imported"
        if world.ready and not self.vanished:
            claimed = self.specs[world.condition("Ready")["observedGeneration"]]
            assert self.upstream.get(world.record.upstream.external_id, [None])[0] == claimed
        self.versions.append(world.seen)
        if self.disturbed and self.chance(0.04):
            raise Crash

    def meddle(self):
        world = self.world
        if not self.disturbed:
            return
        if self.chance(0.1):
            world.edit(size=self.random.randrange(3))
        if self.chance(0.06):
            world.surround(dependencies=self.random.choice("ab"))
        if self.chance(0.03):
            world.surround(revision=self.random.choice("ab"))
        if self.chance(0.05):
            world.annotate("reconciliation-policy", self.random.choice(["skip", "manage"]))
        if self.chance(0.03):
            world.annotate("reconcile-at", str(world.now))
        if self.chance(0.01) and not world.seen.deleting:
            world.delete()
        if self.chance(0.01) and (world.record.upstream.external_id or "").startswith("made"):
            self.upstream.pop(world.record.upstream.external_id, None)
            self.vanished = True
        self.specs[world.obj["metadata"]["generation"]] = world.obj["spec"]["size"]

    def between_tasks(self):
        self.meddle()
        if self.disturbed and self.chance(0.15):
            raise self.random.choice([Crash, Failure])

    def playbook(self, given, wanted):
        state, key, has = given["state"], given["external_id"], self.world.rules.playbooks
        self.between_tasks()
        if state == "Initial":
            if key is None or (self.vanished and key not in self.upstream):
                self.made += 1
                self.world.save_id(key := f"made{self.made}")
                self.between_tasks()
                self.world.mark()
            self.upstream.setdefault(key, wanted)
        elif state == "ImportRequested":
            if key not in self.upstream:
                raise Failure
        elif state.startswith("Delet"):
            if given["owned"] and (state == "Deleting" or "Deleting" not in has):
                self.upstream.pop(key, None)
        elif key not in self.upstream:
            return "Initial"
        elif state == "Creating":
            return "Creating" if self.disturbed and self.chance(0.4) else None
        elif state == "Updating" or "Updating" not in has:
            self.upstream[key] = wanted
        elif self.upstream[key] == "their data":
            return "Updating"
        self.between_tasks()
        return None

    def step(self):
        """Whether there is more to do."""
        world = self.world
        if world.seen.deleting and not world.seen.has_finalizer:
            return False
        stale = self.disturbed and self.versions and self.chance(0.15)
        try:
            decision = world.step(self.random.choice(self.versions) if stale else None)
            if isinstance(decision, Start):
                given = playbook_input(world.before, {})
                wanted = (given["spec"]["size"], world.before.context.dependencies)
                try:
                    world.end(next_state=self.playbook(given, wanted))
                except Failure:
                    world.end(failure="failed", jitter=self.random.random())
            elif isinstance(decision, Hold) and decision.until is not None:
                world.now = max(world.now, decision.until) + 0.001
            else:
                return not isinstance(decision, Hold | Ignore)
        except (Crash, Conflict):
            pass
        return True


def check(seed, preconditions=True):
    scenario = Scenario(seed)
    world, upstream = scenario.world, scenario.upstream
    world.preconditions = preconditions
    for _ in range(scenario.random.randrange(30)):
        scenario.meddle()
        scenario.step()
    scenario.disturbed = False
    world.annotate("reconciliation-policy", "manage")
    if scenario.vanished:
        world.annotate("reconcile-at", "look again")
    quiet = any(not scenario.step() for _ in range(25))

    expected = {"theirs": "their data", "bystander": "their data"}
    if world.seen.deleting:
        assert quiet and not world.seen.has_finalizer, seed
        if scenario.imported:
            del expected["theirs"]
    elif scenario.importing == "missing":
        assert (world.record.state, world.ready) == ("ImportRequested", False), seed
    else:
        assert quiet and world.ready, seed
        wanted = (world.obj["spec"]["size"], world.context.dependencies)
        expected[world.record.upstream.external_id] = wanted
    assert upstream == expected, seed


@pytest.mark.parametrize(
    "seeds", [range(50), pytest.param(range(50, 400), marks=pytest.mark.model)], ids=str
)
def test_once_disturbances_stop_the_upstream_is_what_was_asked_for(seeds, amount):
    for seed in seeds[: amount(len(seeds), quick=5)]:
        check(seed)


def test_the_same_disturbances_do_harm_if_a_stale_read_may_be_acted_on():
    with pytest.raises(AssertionError):
        for seed in range(400):
            check(seed, preconditions=False)
