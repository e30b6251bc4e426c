"""In every interleaving, a cancel stops what it names, until a person resumes, and nothing else.

This adds two disturbances to the model: a person cancels a run whose id they have seen, however
long ago, and a person asks for a run.
"""

import os
from dataclasses import dataclass, replace
from functools import partial

import pytest

from statebook.lifecycle import decide
from statebook.lifecycle.annotations import CANCEL, RECONCILE_AT
from tests.model.lifecycles import Lifecycle
from tests.model.search import explore
from tests.model.system import System, has, record, require

pytestmark = pytest.mark.model

EXTRA = int(os.environ.get("MODEL_EXTRA", "0"))
RESUMED = "after a cancel, nothing runs until an edit, a request or a deletion"
REPEATED = "a cancelled run is neither retried nor repeated"
UNASKED = "only the run that was named is cancelled, and only once"


class WithRunIds(Lifecycle):
    def _concluded(self, before, after, facts, failure, changed):
        outcome = self._conclude.Outcome(facts, failure, changed=changed)
        outcome = replace(outcome, cancelled=failure == "killed")
        concluded, saved = self._conclude.conclude(self.rules, before, after, outcome, 0.0)
        return self._decide.hold_after_run(self.rules, after, concluded, 0.0), saved

    def _rendered(self, seen, hold, facts=None):
        status, last = super()._rendered(seen, hold, facts), hold.record.runs.last_run
        if last:
            status["statebook"]["lastRun"]["id"] = last.id
        if hold.record.retry.failures:
            status["statebook"]["failures"] = 1
        return status


def asks(obj):
    """All by which a person resumes an object."""
    return [obj["metadata"]["generation"], obj["metadata"]["annotations"].get(RECONCILE_AT)]


def named(obj):
    return obj["metadata"]["annotations"].get(CANCEL)


@dataclass
class Cancelling(System):
    lifecycle: type = WithRunIds

    def initial(self):
        return super().initial() | {"runs": 0, "last asks": None, "stopped": False, "killed": None}

    def steps(self, s):
        yield from super().steps(s)
        for name, run in s["operators"].items():
            asked = run and s["object"] and run.get("id", "") == named(s["object"])
            if asked and run["task"] != "conclude":
                yield f"{name} hears of the cancel, and kills the run", partial(self._kill, name)

    def unfinished(self, s):
        obj = s["object"]
        stalled = obj and record(obj).get("cancelled") and has(obj, "Stalled")
        return None if stalled and asks(obj) == s["last asks"] else super().unfinished(s)

    def _decide(self, name, read, s):
        """Each run has an id of its own here."""
        plan = self.operators[name].plan
        self.operators[name].plan = lambda obj, secret, _: plan(obj, secret, f"r{s['runs']}")
        try:
            return super()._decide(name, read, s)
        finally:
            del self.operators[name].plan

    def _store(self, name, s, status, secret, read):
        old, new = record(s["object"]), status["statebook"]
        if new.get("cancelled") and not old.get("cancelled"):
            last = new["lastRun"]["id"]
            require(
                last in (named(s["object"]), s["killed"]) and last != old.get("cancel"), UNASKED
            )
            s["stopped"] = True
        if (run := new.get("running")) and run["id"] != old.get("running", {}).get("id"):
            if asks(read) == s["last asks"]:
                require(not s["stopped"], RESUMED)
                unfinished = old.get("running") or (old.get("error") and old["lastRun"])
                require(not unfinished or unfinished["id"] != named(read), REPEATED)
            s |= {"runs": s["runs"] + 1, "last asks": asks(read), "stopped": False}
        super()._store(name, s, status, secret, read)

    def _kill(self, name, s):
        s["killed"] = s["operators"][name]["id"]
        s["operators"][name] |= {"task": "conclude", "outcome": {"failure": "killed"}}

    def _disturbances(self, s):
        yield from super()._disturbances(s)
        if obj := s["object"]:
            for number in range(max(s["runs"] - 2, 0), s["runs"]):
                cancel = partial(self._annotate, CANCEL, f"r{number}")
                yield "cancel", f"run r{number} is cancelled", cancel
            again = obj["metadata"]["annotations"].get(RECONCILE_AT, "") + "!"
            yield "request", "a run is requested", partial(self._annotate, RECONCILE_AT, again)

    def _annotate(self, name, value, s):
        s["object"]["metadata"]["annotations"][name] = value


ALL = ("cancel", "request", "crash", "failure", "edit spec", "edit Secret", "delete")


@pytest.mark.parametrize("bound", [2, pytest.param(3, marks=pytest.mark.long)])
def test_no_interleaving_breaks_a_promise(bound):
    report = explore(Cancelling(only=ALL), bound + EXTRA)
    print(f"{report.states:,} states within {bound + EXTRA} disturbances")
    assert report.counterexample is None, f"\n{report.counterexample}"
    assert report.states > 1000


@pytest.mark.parametrize(
    ("name", "without", "rule"),
    [
        ("answer_cancel", lambda rules, seen, record, now: record, REPEATED),
        ("stays_cancelled", lambda seen, record: False, RESUMED),
    ],
)
def test_it_finds_fault_with_a_lifecycle_that_lacks_a_rule(monkeypatch, name, without, rule):
    monkeypatch.setattr(decide, name, without)
    assert (
        explore(Cancelling(only=("cancel", "crash", "edit Secret")), 2).counterexample.rule == rule
    )
