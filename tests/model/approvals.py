"""One object under change control, its operator, and a person who approves each plan in the end.

Reading a plan's id and setting the annotation are two steps, so anything may come between them.
A real run makes the upstream what its inputs say, and repairs the child. The state is plain JSON:

    object     as the API server has it, or None
    secret     the content of its dependency
    revision   of the playbooks
    upstream   what was last applied, and `child` the digest of the one child
    doing      None while the operator is idle, or else its run or preview
    in_hand    the id that the person has read
    truth      what the rules are judged by, and the operator cannot see
"""

from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

from statebook.lifecycle.backoff import Backoff
from statebook.lifecycle.changes import previews
from statebook.lifecycle.changes.values import APPROVE, PREVIEW_AT, ApprovalRules, Change, Findings
from statebook.lifecycle.conclude import Outcome, conclude
from statebook.lifecycle.decide import decide, hold_after_run
from statebook.lifecycle.decisions import Hold, Ignore, Preview, Release, Start
from statebook.lifecycle.facts import Facts
from statebook.lifecycle.observation import Context, Drift, observe
from statebook.lifecycle.record import Child
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.status import render
from statebook.lifecycle.writes import writes_for
from tests.model.lifecycles import NOW, without_history
from tests.model.system import FINALIZER, UNAPPLIED, deleting, has, record, require

UNAPPROVED = "no real run is given inputs that were not approved"
STORED = "a preview changes nothing that is stored, but its own findings"
REPAIRED = "drift that is only to be reported is not repaired"

PLAYBOOKS = frozenset({"Initial", "Created", "Updating", "Updated", "DeletionRequested"})
CHILD = Child("v1", "ConfigMap", "configmaps", "one", "as made")
_OF_PREVIEWS = ("preview", "plan", "driftReport", "generation", "approved")


@dataclass
class Approvals:
    changes: tuple = tuple(Change)
    report_drift: bool = False
    secret_matters: bool = True
    """Otherwise rotating it changes nothing upstream, and needs no approval."""
    only: tuple = ()
    gates: bool = True
    """Whether the operator knows of `changes` at all."""

    def __post_init__(self):
        approval = ApprovalRules(frozenset(self.changes)) if self.changes and self.gates else None
        self.rules = Rules(PLAYBOOKS, poll_interval=0, backoff=Backoff(0, 0))
        self.rules = replace(self.rules, approval=approval, report_drift=self.report_drift)

    def initial(self):
        metadata = {"name": "one", "uid": "1", "generation": 1, "annotations": {}, "finalizers": []}
        s = {"object": {"metadata": metadata, "spec": {"size": 1}}, "secret": "a", "revision": "1"}
        s |= {"upstream": None, "child": None, "doing": None, "in_hand": None}
        return s | {"truth": {"ran": None, "settled": False, "plans": {}, "latest": None}}

    def steps(self, s):
        obj, doing = s["object"], s["doing"]
        if doing:
            yield f"the operator goes on to {doing['next']}", getattr(self, f"_{doing['next']}")
        elif obj:
            yield "the operator decides", self._decide
        if obj and s["in_hand"]:
            yield "the person sets the annotation", self._approve
        elif obj and has(obj, "Waiting") and self._plan_id(s) != self._annotated(s):
            yield "the person reads the plan", lambda s: s.update(in_hand=self._plan_id(s))

    def waits(self, s):
        return False

    def unfinished(self, s):
        obj = s["object"]
        if obj is None or deleting(obj):
            return obj and "a deletion ends"
        if not has(obj, "Ready") or s["upstream"] != self._wanted(self._inputs(s)):
            return "it comes to be Ready"
        drifted = s["child"] != CHILD.digest
        return "drift is repaired or reported" if drifted != has(obj, "Drifted") else None

    # The operator.

    def _seen(self, s, drifts=True):
        obj = s["object"]
        differs = drifts and record(obj).get("children") and not deleting(obj)
        known = replace(CHILD, digest=record(obj)["children"][0]["digest"]) if differs else None
        found = (Drift(known, s["child"]),) if known and known.digest != s["child"] else ()
        context = Context(s["revision"], s["secret"], drifts=found)
        return observe(self.rules, deepcopy(obj), context)

    def _status(self, seen, hold):
        status = render(self.rules, seen, hold, NOW, Facts())
        stored = without_history(status.fields["statebook"])
        stored.pop("drifts", None)
        for part, key in (("plan", "run"), ("driftReport", "run"), ("running", "id")):
            stored.get(part, {}).update({key: ""})
        if "findings" in stored.get("preview", {}):
            stored["preview"]["id"] = ""
        said = {name: each for name, each in status.conditions.items() if each}
        holds = [
            name for name in ("Ready", "Drifted") if said.get(name, {}).get("status") == "True"
        ]
        holds += ["Waiting"] * (said.get("Approved", {}).get("reason") == "Waiting")
        return {"statebook": stored, "conditions": [{"type": name} for name in holds]}

    def _store(self, s, seen, hold):
        s["object"]["status"] = self._status(seen, hold)
        if has(s["object"], "Ready"):
            applied = [seen.object["spec"]["size"], seen.context.dependencies]
            require(s["upstream"][:2] == self._wanted([*applied, "", False])[:2], UNAPPLIED)
        s["truth"]["settled"] |= "tracker" in record(s["object"])
        known = (self._plan_id(s), self._annotated(s), s["in_hand"], *self._replayable(s))
        s["truth"]["plans"] = {k: v for k, v in s["truth"]["plans"].items() if k in known}

    def _decide(self, s):
        taken = {plan["made by"] for plan in s["truth"]["plans"].values()}
        seen, before = self._seen(s), deepcopy(s["object"])
        decision = decide(
            self.rules, seen, NOW, next(each for each in "abcdefgh" if each not in taken)
        )
        if isinstance(decision, Ignore | Release):
            s["object"] = None
            return "the operator lets it go"
        for write in writes_for(self.rules, seen, decision):
            if isinstance(write, Hold):
                self._store(s, seen, write)
            elif write.add_finalizer:
                s["object"]["metadata"]["finalizers"] = [FINALIZER]
        if isinstance(decision, Preview):
            self._require_untouched(before, s["object"])
            read = {key: s[key] for key in ("secret", "revision", "child")} | {"object": before}
            s["doing"] = {"next": "preview", "read": read, "id": decision.record.present_run}
            return f"the operator begins a preview of {decision.start.record.state}"
        if isinstance(decision, Start):
            self._require_approved(s, decision)
            read = {key: deepcopy(s[key]) for key in ("object", "secret", "revision")}
            s["doing"] = {"next": "work", "read": read, "failure": None}
            return f"the operator starts {decision.record.state} with {self._inputs(s)}"
        return None

    def _work(self, s):
        read = s["doing"]["read"]
        if record(read["object"])["state"] != "Created" or "tracker" in record(read["object"]):
            s["upstream"], s["child"] = self._wanted(self._inputs(read)), CHILD.digest
        s["doing"]["next"] = "conclude"

    def _conclude(self, s):
        doing, s["doing"] = s["doing"], None
        if s["object"]:
            before, after = self._seen(doing["read"], False), self._seen(s, False)
            outcome = Outcome(failure=doing["failure"], children=(CHILD,))
            concluded, _ = conclude(self.rules, before, after, outcome, NOW)
            self._store(s, after, hold_after_run(self.rules, after, concluded, NOW))

    def _preview(self, s):
        read = s["doing"]["read"]
        wanted = self._wanted(self._inputs(read))
        differences = [[s["upstream"], wanted]] * (s["upstream"] != wanted)
        differences += [s["child"]] * (s["child"] != CHILD.digest and wanted is not None)
        s["doing"] |= {"next": "report", "shown": differences, "failure": None}

    def _report(self, s):
        doing, s["doing"] = s["doing"], None
        if s["object"] is None:
            return None
        before, after, old = self._seen(doing["read"]), self._seen(s, False), deepcopy(s["object"])
        preview, shown = decide(self.rules, before, NOW, doing["id"]), doing["shown"]
        findings = Findings(str(shown), changed=len(shown), incomplete=doing["failure"])
        ended = previews.after_preview(self.rules, before, preview, after, findings, NOW)
        seen = [self._inputs(doing["read"]), shown, doing["failure"]]
        s["truth"]["latest"] = seen
        if ended.changes.plan:
            s["truth"]["plans"].setdefault(ended.changes.plan.id, {"made by": doing["id"]})
            s["truth"]["plans"][ended.changes.plan.id].setdefault("showed", seen)
        self._store(s, after, hold_after_run(self.rules, after, ended, NOW))
        self._require_untouched(old, s["object"])
        return f"the preview ends, and shows {shown}"

    # The rules.

    def _inputs(self, s):
        obj = s["object"]
        return [obj["spec"]["size"], s["secret"], s["revision"], deleting(obj)]

    def _wanted(self, inputs):
        size, secret, revision, going = inputs
        return None if going else [size, secret * self.secret_matters, revision]

    def _require_approved(self, s, start):
        truth, now = s["truth"], self._inputs(s)
        reported = self.report_drift and start.reason.value == "Drift"
        require(not reported, REPAIRED)
        was, truth["ran"] = truth["ran"], now
        edited = was is not None and was[:2] != now[:2]
        needs = {
            Change.CREATE: was is None or (edited and not truth["settled"]),
            Change.UPDATE: edited,
            Change.REVISION: was is not None and was[2] != now[2],
            Change.DELETE: now[3] and (edited or not (was and was[3])),
        }
        latest, truth["latest"] = truth["latest"], None
        if any(needs[each] for each in self.changes):
            plan = truth["plans"].get(self._annotated(s), {})
            approved = bool(latest) and plan.get("showed") == latest and not plan.get("used")
            harmless = latest == [now, [], None]
            require(harmless or (approved and latest[0] == now), UNAPPROVED)
            plan["used"] = plan.get("used") or approved

    def _require_untouched(self, before, after):
        def stored(obj):
            kept = {key: item for key, item in record(obj).items() if key not in _OF_PREVIEWS}
            return [obj["metadata"], {"version": 1, "state": "Initial"} | kept]

        require(stored(before) == stored(after), STORED)
        inputs = [record(obj).get("approved", {}).get("inputs") for obj in (before, after)]
        require(inputs[0] == inputs[1], STORED)

    # People, and all else that disturbs it.

    def _plan_id(self, s):
        return record(s["object"]).get("plan", {}).get("id")

    def _annotated(self, s):
        return s["object"]["metadata"]["annotations"].get(APPROVE)

    def _replayable(self, s):
        """Remembering every used id makes far more states, so only some systems do."""
        used = [name for name, plan in s["truth"]["plans"].items() if plan.get("used")]
        return used if "replay" in self.only else []

    def _approve(self, s):
        s["object"]["metadata"]["annotations"][APPROVE], s["in_hand"] = s["in_hand"], None

    def disturbances(self, s):
        for kind, label, act in self._disturbances(s) if s["object"] else ():
            if not self.only or kind in self.only:
                yield label, act

    def _disturbances(self, s):
        obj, doing = s["object"], s["doing"]
        other_secret, other_revision = "ab"[s["secret"] == "a"], "12"[s["revision"] == "1"]
        yield "edit", "its spec is edited", self._edit
        yield "rotate", "its Secret changes", lambda s: s.update(secret=other_secret)
        deploy = {"revision": other_revision, "doing": None}
        yield "deploy", "other playbooks are deployed", lambda s: s.update(deploy)
        if not deleting(obj):
            yield "delete", "it is deleted", self._delete
        if doing:
            yield "crash", "the operator crashes", lambda s: s.update(doing=None)
        if doing and doing["next"] in ("conclude", "report") and not doing["failure"]:
            yield "failure", "a task fails", lambda s: s["doing"].update(failure="it broke")
        # During a run, the edit would be taken for the run's own.
        if s["child"] and not (doing and doing["next"] in ("work", "conclude")):
            by_hand = "edited" if s["child"] == CHILD.digest else CHILD.digest
            yield "drift", f"its child is now {by_hand}", lambda s: s.update(child=by_hand)
        for name in (PREVIEW_AT, "statebook.dev/reconcile-at"):
            if name not in obj["metadata"]["annotations"]:
                yield "request", f"{name} is set", partial(self._annotate, name, "now")
        for used in self._replayable(s):
            yield "replay", "a used id is set again", partial(self._annotate, APPROVE, used)
        if self._annotated(s):
            yield "withdraw", "the approval is withdrawn", partial(self._annotate, APPROVE, "")

    def _annotate(self, name, value, s):
        s["object"]["metadata"]["annotations"][name] = value

    def _edit(self, s):
        s["object"]["spec"]["size"] = 3 - s["object"]["spec"]["size"]
        s["object"]["metadata"]["generation"] += 1

    def _delete(self, s):
        metadata = s["object"]["metadata"]
        metadata |= {"deletionTimestamp": "now", "generation": metadata["generation"] + 1}
        if not metadata["finalizers"]:
            s["object"] = None
