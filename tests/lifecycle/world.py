"""The pure lifecycle on a plain dict, in virtual time."""

import json
from dataclasses import replace

from statebook.lifecycle.conclude import Outcome, conclude
from statebook.lifecycle.decide import decide, hold_after_run
from statebook.lifecycle.decisions import Hold, Release, Start
from statebook.lifecycle.facts import Facts, read_facts
from statebook.lifecycle.identity import id_annotations, with_id
from statebook.lifecycle.machine import DELETED, LIFECYCLE
from statebook.lifecycle.observation import Context, observe
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.start import playbook_input
from statebook.lifecycle.status import render
from statebook.lifecycle.writes import writes_for
from statebook.testing.invariants import check_conditions

EVERY_STATE = frozenset(LIFECYCLE.states) - {DELETED}
NO_FACTS = Facts()


class Conflict(Exception):
    pass


class World:
    def __init__(self, rules=None, annotations=()):
        self.rules = rules or Rules(EVERY_STATE)
        metadata = {"name": "one", "namespace": "a", "uid": "1", "generation": 1, "finalizers": []}
        metadata["annotations"] = dict(annotations)
        self.obj = {"kind": "Thing", "metadata": metadata, "spec": {"size": 1}}
        self.context, self.now, self.before = Context(), 1000.0, None
        self.on_write, self.preconditions = lambda: None, True
        self._read = None

    @property
    def seen(self):
        """Read again only after a change: the property tests ask many times in each step."""
        if self._read != (self.rules, self.obj, self.context):
            self._read = (self.rules, json.loads(json.dumps(self.obj)), self.context)
            self._seen = observe(*self._read)
        return self._seen

    @property
    def record(self):
        return self.seen.record

    def condition(self, name):
        return next((c for c in self.obj["status"]["conditions"] if c["type"] == name), None)

    @property
    def ready(self):
        return "status" in self.obj and self.condition("Ready")["status"] == "True"

    def edit(self, **spec):
        self.obj["spec"] |= spec
        self.obj["metadata"]["generation"] += 1

    def annotate(self, name, value):
        self.obj["metadata"]["annotations"][f"statebook.dev/{name}"] = value

    def surround(self, **changes):
        self.context = replace(self.context, **changes)

    def delete(self):
        self.obj["metadata"]["deletionTimestamp"] = "now"
        self.edit()

    def recreate(self, **spec):
        """A new object of the same name, with the old one's status and annotations."""
        metadata = self.obj["metadata"]
        metadata.pop("deletionTimestamp", None)
        metadata |= {"uid": metadata["uid"] + "1", "generation": 1}
        self.obj["spec"] |= spec

    def step(self, seen=None):
        """Decide and write. After a Start, the run is in progress until `end`."""
        seen = seen or self.seen
        decision = decide(self.rules, seen, self.now, f"run{self.now}")
        if seen.object != self.obj and self.preconditions:
            raise Conflict
        if isinstance(decision, Hold | Start):
            for write in writes_for(self.rules, seen, decision):
                self.write(write) if isinstance(write, Hold) else self.mark(write.add_finalizer)
            self.before = self.seen
        elif isinstance(decision, Release):
            self.write(Hold(decision.record))
            self.obj["metadata"]["finalizers"] = []
        return decision

    def start(self):
        """Let time pass until a run starts, and return its input."""
        while not isinstance(decision := self.step(), Start):
            assert decision.until is not None, decision
            self.now = max(self.now, decision.until) + 0.001
        return playbook_input(self.before, {})

    def end(self, failure=None, interrupted=False, children=(), jitter=0.0, changed=False, **facts):
        read = read_facts({f"statebook_{name}": value for name, value in facts.items()})
        outcome = Outcome(read, failure, interrupted, changed=changed, children=children)
        after = replace(self.seen, context=replace(self.context, drifts=()))
        record, saved = conclude(self.rules, self.before, after, outcome, self.now, jitter)
        self.write(hold_after_run(self.rules, after, record, self.now), saved)
        return self.record

    def run(self, **outcome):
        given = self.start()
        self.end(**outcome)
        return given

    def settle(self):
        trail = []
        while not self.ready or self.record.runs.next_run or isinstance(self.peek(), Start):
            trail.append(self.run()["state"])
        return trail

    def peek(self):
        return decide(self.rules, self.seen, self.now, "")

    def save_id(self, external_id):
        self.write(Hold(with_id(self.seen, external_id)))

    def mark(self, finalizer=False):
        metadata = self.obj["metadata"]
        if finalizer:
            metadata["finalizers"] = [self.rules.names.finalizer]
            metadata["managedFields"] = [{"manager": "statebook", "operation": "Apply"}]
        metadata["annotations"] |= id_annotations(self.rules, self.seen)

    def write(self, hold, facts=NO_FACTS):
        status = render(self.rules, self.seen, hold, self.now, facts)
        self.obj["status"] = {k: v for k, v in status.fields.items() if v is not None}
        self.obj["status"]["conditions"] = [c for c in status.conditions.values() if c]
        check_conditions(self.obj)
        self.on_write()
