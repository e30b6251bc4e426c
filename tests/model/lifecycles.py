"""The lifecycle's pure functions as the model calls them, on objects that are plain dicts.

Time stands still and no wait has a length: all that could happen during one is explored anyway.
"""

import importlib
from dataclasses import replace

from statebook.lifecycle.backoff import Backoff

NOW = 0.0
_MODULES = (
    "conclude",
    "decide",
    "decisions",
    "facts",
    "identity",
    "observation",
    "rules",
    "status",
)
_FORGOTTEN = ("transitions", "previousState", "visited", "laps", "echoes", "failures")
"""These only shape messages and waits. Without them far more states are equal."""


def without_history(stored):
    record = {key: value for key, value in stored.items() if key not in _FORGOTTEN}
    if "lastRun" in record:
        record["lastRun"] |= {"id": "", "reason": "Poll"}
    return record


class Lifecycle:
    """One operator's view. Methods return plain values, which can be part of a state."""

    package = "statebook.lifecycle"

    def __init__(self, playbooks, selector):
        self.selector = selector
        for name in _MODULES:
            setattr(self, f"_{name}", self._import(name))
        self.rules = self._rules.Rules(frozenset(playbooks), poll_interval=0)
        self._set_up()

    def _import(self, name):
        return importlib.import_module(f"{self.package}.{name}")

    def _set_up(self):
        self.rules = replace(self.rules, backoff=Backoff(0, 0))
        self._start, self._writes = self._import("start"), self._import("writes")

    def _context(self, obj, secret):
        return self._observation.Context(self.selector, secret, selector=self.selector)

    def _planned(self, seen, decision):
        planned = self._writes.writes_for(self.rules, seen, decision)
        return [
            each if isinstance(each, self._decisions.Hold) else each.add_finalizer
            for each in planned
        ]

    def _concluded(self, before, after, facts, failure, changed):
        outcome = self._conclude.Outcome(facts, failure, changed=changed)
        record, saved = self._conclude.conclude(self.rules, before, after, outcome, NOW)
        return self._decide.hold_after_run(self.rules, after, record, NOW), saved

    def observe(self, obj, secret):
        return self._observation.observe(self.rules, obj, self._context(obj, secret))

    def plan(self, obj, secret, run_id):
        """What one step does, in order: `[kind, value]`, where the last kind may be "run"."""
        seen = self.observe(obj, secret)
        decision = self._decide.decide(self.rules, seen, NOW, run_id)
        match type(decision).__name__:
            case "Ignore":
                return []
            case "Release":
                status = self._rendered(seen, self._decisions.Hold(decision.record))
                return [["status", status], ["release", None]]
        plan = [
            ["metadata", write]
            if isinstance(write, bool)
            else ["status", self._rendered(seen, write)]
            for write in self._planned(seen, decision)
        ]
        return plan if isinstance(decision, self._decisions.Hold) else [*plan, ["run", run_id]]

    def annotations(self, obj):
        return self._identity.id_annotations(self.rules, self.observe(obj, ""))

    def given(self, obj, secret):
        return self._start.playbook_input(self.observe(obj, secret), {})

    def with_id(self, obj, secret, external_id):
        seen = self.observe(obj, secret)
        return self._rendered(seen, self._decisions.Hold(self._identity.with_id(seen, external_id)))

    def after_run(self, before, after, next_state=None, failure=None, changed=False):
        """`before` and `after` are each an object and its Secret."""
        before, after = self.observe(*before), self.observe(*after)
        facts = self._facts.Facts(next_state=next_state)
        return self._rendered(after, *self._concluded(before, after, facts, failure, changed))

    def _rendered(self, seen, hold, facts=None):
        status = self._status.render(self.rules, seen, hold, NOW, facts or self._facts.Facts())
        record = without_history(status.fields["statebook"])
        conditions = [
            {"type": name, "status": "True"}
            for name in ("Ready", "Stalled")
            if (status.conditions[name] or {}).get("status") == "True"
        ]
        return {"statebook": record, "conditions": conditions}


class FirstRelease(Lifecycle):
    """The rules of the first release, which the model must find fault with."""

    package = "first_release.lifecycle"

    def _set_up(self):
        self._import("backoff").FIRST = 0
        self._start = self._import("intent")

    def _context(self, obj, secret):
        selected = self.selector in ("", f"env={obj['metadata']['labels'].get('env')}")
        return self._observation.Surroundings(self.selector, secret, selected=selected)

    def _planned(self, seen, decision):
        hold = self._decisions.Hold
        finalizer = self._decide.wants_finalizer(self.rules, seen, decision)
        return [finalizer, decision if isinstance(decision, hold) else hold(decision.record)]

    def _concluded(self, before, after, facts, failure, changed):
        outcome = self._conclude.Outcome(facts, failure)
        return self._conclude.conclude(self.rules, before, after, outcome, NOW)
