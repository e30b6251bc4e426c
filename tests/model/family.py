"""Parents with `protect`, their users, and two operators that remove the finalizer.

A step is one write to the API server, one list of the users, or one playbook. The reads that a
reconcile step begins with count as one, and so do the reads of a review: a change to the first of
them makes the write that follows a conflict.

The state is plain JSON:

    objects   by name, as the API server has them
    actors    by name: what each has read and has still to write. The idle ones are left out
    servers   the parents whose upstream exists
    accounts  each user's upstream: the parent that it is on
    made      the users that have been created
"""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from statebook.config.watch import Dependency
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle import protection
from statebook.lifecycle.observation import Context, MissingDependency
from statebook.lifecycle.related import used_by, user_groups
from statebook.styles.states.dependencies import View
from tests.model.lifecycles import Lifecycle
from tests.model.system import FINALIZER, POLICY, deleting, has, record, require

PLAYBOOKS = ("Initial", "Created", "Updated", "DeletionRequested")
USED_BY = used_by("users.example.com", None)
PARENT = Dependency("Parent", api_version="example.com/v1", protect="always", fields=(("spec",),))

STRANDED = "no user is left with an upstream and no parent"


class WithParent(Lifecycle):
    """In the place of a Secret's content it takes the parent that the object names, or None."""

    def _context(self, obj, parent):
        if "parent" not in obj["spec"]:
            return Context()
        ref = Ref(Resource("example.com/v1", "parents"), None, obj["spec"]["parent"])
        content, related = View(PARENT, ref, USED_BY, False)(parent or None)
        missing = () if parent else (MissingDependency("Waiting."),)
        return Context("", content or "", missing, related=(related,))


@dataclass
class Family:
    settled: tuple = ()
    """The users that there are at first."""
    newcomers: tuple = ("new",)
    parents: tuple = ("p",)
    only: tuple = ()
    reviewed: Callable = protection.reviewed

    def __post_init__(self):
        self.lifecycle = WithParent(PLAYBOOKS, "")

    def initial(self):
        s = {"objects": {}, "actors": {}, "servers": [], "accounts": {}, "made": []}
        for name in (*self.parents, *self.settled):
            self._create(name, s)
            while step := next(self.steps(s), None):
                step[1](s)
        return s

    def steps(self, s):
        for actor in s["actors"]:
            yield f"{actor} goes on", partial(self._go_on, actor)
        for name, obj in s["objects"].items():
            if name not in s["actors"] and (plan := self._plan(s, obj)):
                yield f"{name} is read, for: {plan[0][0]}", partial(self._begin, name, name, plan)
            if USED_BY in user_groups(obj) and self._review(s, obj):
                for actor in sorted({"operator 1", "operator 2"} - s["actors"].keys())[:1]:
                    plan = [["list", None]]
                    yield f"{actor} reads {name}", partial(self._begin, actor, name, plan)

    def waits(self, s):
        return False

    def unfinished(self, s):
        for name, obj in s["objects"].items():
            parent = self._parent(s, obj)
            if name in self.parents:
                users = [user for user, on in s["accounts"].items() if on == name]
                if (deleting(obj) or user_groups(obj)) and not users:
                    return "a parent without users is let go"
                if users and not user_groups(obj):
                    return "a parent with users is protected"
            elif deleting(obj) and parent:
                return "a deletion ends"
            elif parent and not deleting(parent) and not has(obj, "Ready"):
                return "a user of a live parent comes to be Ready"
        return None

    def _parent(self, s, obj):
        return s["objects"].get(obj["spec"].get("parent"))

    def _plan(self, s, obj):
        """Empty if it would change nothing."""
        parent = self._parent(s, obj)
        seen = self.lifecycle.observe(obj, parent)
        is_read = not seen.deleting or not seen.annotations.orphan
        if is_read and any(
            protection.lacks_finalizer(seen.record, r) for r in seen.context.related
        ):
            return [["protect", parent["metadata"]["name"]]]
        needs_finalizer = FINALIZER not in obj["metadata"]["finalizers"]
        plan = self.lifecycle.plan(obj, parent, "a")
        plan = [[kind, v] for kind, v in plan if kind != "metadata" or (v and needs_finalizer)]
        return [] if plan == [["status", obj.get("status")]] else plan

    def _review(self, s, obj):
        users = [
            protection.User(name, use.protect, deleting(user))
            for name, user in s["objects"].items()
            for use in protection.uses_of(self.lifecycle.observe(user, None))
            if use.name == obj["metadata"]["name"]
        ]
        return self.reviewed(obj, USED_BY, users, False)

    def _begin(self, actor, name, plan, s):
        runs = plan[-1][0] == "run"
        parent = deepcopy(self._parent(s, s["objects"][name])) if runs else None
        s["actors"][actor] = {"on": name, "plan": deepcopy(plan), "parent": parent}
        # Only a user's writes rest on another object, which may change before they are made.
        if actor in self.parents or plan[0][0] in ("protect", "list"):
            return self._go_on(actor, s)
        return None

    def _go_on(self, actor, s):
        doing = s["actors"].pop(actor)
        (kind, value), name = doing["plan"].pop(0), doing["on"]
        if kind == "run":
            self._run(s, doing)
        elif kind == "list":
            doing["plan"] = [["patch", self._review(s, s["objects"][name])]]
        elif kind == "protect":
            self._patch(s, value, protection.protecting(s["objects"][value], USED_BY))
        elif name in s["objects"]:
            self._write(s, doing, kind, value)
        if doing["plan"]:
            s["actors"][actor] = doing
        return f"{actor}: {kind} on {value if kind == 'protect' else name}"

    def _write(self, s, doing, kind, value):
        name, obj = doing["on"], s["objects"][doing["on"]]
        others = [each for each in obj["metadata"]["finalizers"] if each != FINALIZER]
        if kind == "conclude":
            before, after = (doing["given"], doing["parent"]), (obj, self._parent(s, obj))
            value = self.lifecycle.after_run(before, after, changed=True)
        if kind in ("status", "conclude"):
            obj["status"], doing["given"] = value, deepcopy(obj | {"status": value})
            self._written(s, name)
        else:
            finalizers = [*others, FINALIZER] if kind == "metadata" else others
            self._patch(s, name, value if kind == "patch" else {"finalizers": finalizers})

    def _run(self, s, doing):
        name, given = doing["on"], doing["given"]
        removes = record(given)["state"] == "DeletionRequested"
        doing["plan"] = [["conclude", None]]
        if name in self.parents:
            s["servers"] = sorted(set(s["servers"]) - {name} if removes else {*s["servers"], name})
        elif removes:
            s["accounts"].pop(name, None)
        elif name in s["objects"]:  # whoever removes it by force answers for a run under way
            s["accounts"][name] = given["spec"]["parent"]
        require(set(s["accounts"].values()) <= set(s["servers"]), STRANDED)

    def _patch(self, s, name, change):
        metadata = s["objects"][name]["metadata"]
        notes = metadata["annotations"] | change.get("annotations", {})
        metadata |= change | {"annotations": {k: v for k, v in notes.items() if v is not None}}
        metadata["finalizers"].sort()
        if change:
            self._written(s, name)

    def _written(self, s, name):
        """Whoever read it before now meets a conflict, unless a run has begun."""
        for actor, doing in list(s["actors"].items()):
            if doing["on"] == name and doing["plan"][0][0] not in ("run", "conclude"):
                del s["actors"][actor]
        obj = s["objects"][name]
        if deleting(obj) and not obj["metadata"]["finalizers"]:
            del s["objects"][name]
            s["accounts"].pop(name, None)  # an orphan's is no longer ours
            require(name not in s["accounts"].values(), STRANDED)

    def disturbances(self, s):
        for kind, label, act in self._disturbances(s):
            if not self.only or kind in self.only:
                yield label, act

    def _disturbances(self, s):
        for actor in s["actors"]:
            yield "crash", f"the operator crashes at {actor}", partial(self._crash, actor)
        for name in set(self.newcomers) - set(s["made"]):
            yield "create", f"{name} is created", partial(self._create, name)
        for name, obj in s["objects"].items():
            patch = partial(self._patch, name=name)
            if not deleting(obj):
                yield "delete", f"{name} is deleted", partial(self._delete, name)
            if name in self.parents:
                continue
            if POLICY not in obj["metadata"]["annotations"]:
                orphan = {"annotations": {POLICY: "orphan"}}
                yield "orphan", f"{name} is to be orphaned", partial(patch, change=orphan)
            if deleting(obj):
                yield "force", f"{name} is forced out", partial(patch, change={"finalizers": []})
            for other in set() if deleting(obj) else set(self.parents) - {obj["spec"]["parent"]}:
                yield "switch", f"{name} names {other}", partial(self._switch, name, other)

    def _crash(self, actor, s):
        del s["actors"][actor]

    def _create(self, name, s):
        metadata = {"name": name, "uid": name, "generation": 1, "finalizers": [], "annotations": {}}
        spec = {} if name in self.parents else {"parent": self.parents[0]}
        s["objects"][name] = {"metadata": metadata, "spec": spec}
        s["made"] = sorted([*s["made"], name])

    def _delete(self, name, s):
        generation = s["objects"][name]["metadata"]["generation"] + 1
        self._patch(s, name, {"deletionTimestamp": "now", "generation": generation})

    def _switch(self, name, parent, s):
        s["objects"][name]["spec"]["parent"] = parent
        self._patch(s, name, {"generation": s["objects"][name]["metadata"]["generation"] + 1})
