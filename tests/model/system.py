"""One object, its operators and its upstream, as a model whose steps can interleave in any order.

A step is one write to the API server, or one task of a playbook. The playbooks are as lazy as
their contract allows: only an update applies a spec, and only `owned` guards a deletion.

The state is plain JSON:

    object     as the API server has it, or None
    secret     the content of its dependency
    operators  by name: None while idle, the writes still to make, or the run in progress
    upstream   what exists outside the cluster, by key: the inputs last applied to it
    stale      an earlier version of the object, which a cache may serve once
    backup     another, which a restore may bring back
    truth      what the rules are judged by, and no operator can see

To add a feature, give it a disturbance or a task here, and its promise as a `require`.
"""

from copy import deepcopy
from dataclasses import dataclass
from functools import partial

from tests.model.lifecycles import Lifecycle
from tests.model.search import Violation

FINALIZER = "statebook.dev/finalizer"
POLICY = "statebook.dev/deletion-policy"
THEIRS = ["their data"]

SHORT = ("Initial", "Created", "Updated", "Imported", "ImportRequested", "DeletionRequested")
FULL = (*SHORT, "Creating", "Updating", "Deleting")

UNOWNED = "nothing that the object does not own is destroyed"
LIVE = "no deletion playbook runs on a live object"
ELSEWHERE = "a deletion runs only in the operator that manages the object"
LEAKED = "nothing owned is released uncleaned, unless it is orphaned"
UNAPPLIED = "Ready is true only for applied inputs"


def require(holds, rule):
    if not holds:
        raise Violation(rule)


def has(obj, condition):
    return any(each["type"] == condition for each in obj.get("status", {}).get("conditions", ()))


def record(obj):
    return obj.get("status", {}).get("statebook", {})


def deleting(obj):
    return "deletionTimestamp" in obj["metadata"]


@dataclass
class System:
    playbooks: tuple = FULL
    saves_id: bool = True
    """Otherwise the upstream goes by the object's name."""
    imports: str | None = None
    name_taken: bool = False
    """Someone else's upstream has that name, so Initial waits for ever."""
    environments: tuple = ("",)
    """One operator for each, which selects it by label."""
    only: tuple = ()
    """The disturbances to try. By default, all."""
    preconditions: bool = True
    lifecycle: type = Lifecycle

    def __post_init__(self):
        self.operators = {
            name or "the operator": self.lifecycle(self.playbooks, name and f"env={name}")
            for name in self.environments
        }

    def initial(self):
        s = {
            "secret": "a",
            "operators": dict.fromkeys(self.operators),
            "stale": None,
            "backup": None,
        }
        s["upstream"] = {"theirs": THEIRS} | ({"one": THEIRS} if self.name_taken else {})
        s["truth"] = {"owned": [], "objects": 0, "manager": None, "tampered": False}
        self._create(s)
        return s

    # What happens when nothing disturbs it.

    def steps(self, s):
        for name, doing in s["operators"].items():
            if doing is None and s["object"]:
                yield f"{name} decides, and acts at once", partial(self._decide, name, s["object"])
            elif doing and "writes" in doing:
                yield f"{name} goes on to: {doing['writes'][0][0]}", partial(self._write, name)
            elif doing:
                yield f"{name} runs a task of {doing['state']}", partial(self._task, name)

    def waits(self, s):
        """Whether it runs for ever by right: what it needs is not to be had."""
        obj = s["object"]
        hopeless = self.name_taken or (
            obj
            and record(obj).get("state") == "ImportRequested"
            and obj["metadata"]["annotations"].get("statebook.dev/external-id") not in s["upstream"]
        )
        return bool(hopeless and obj and not deleting(obj))

    def unfinished(self, s):
        """What is wrong with a state in which nothing more happens."""
        obj = s["object"]
        if obj is None:
            return None
        selected = self.environments == ("",) or obj["metadata"]["labels"]
        if s["truth"]["tampered"] and (has(obj, "Stalled") or not selected):
            return None  # only a person can tell what the record should have said
        if deleting(obj):
            return "a deletion ends"
        applied = s["upstream"].get(self._key(obj)) == [obj["spec"]["size"], s["secret"]]
        return None if not selected or (has(obj, "Ready") and applied) else "it comes to be Ready"

    def _decide(self, name, read, s):
        """A read and the first write after it are one step: in between, a change is a conflict."""
        versions = [s["object"], s["stale"], s["backup"] and s["backup"]["object"]]
        used = {record(each).get("running", {}).get("id") for each in versions if each}
        used |= {doing.get("id") for doing in s["operators"].values() if doing}
        run_id = next(each for each in "abcdefgh" if each not in used)
        writes = self.operators[name].plan(read, s["secret"], run_id)
        s["operators"][name] = {"writes": writes, "read": deepcopy(read), "secret": s["secret"]}
        return self._write(name, s)

    def _write(self, name, s):
        doing, obj = s["operators"][name], s["object"]
        s["operators"][name] = None
        if obj is None or (obj != doing["read"] and self.preconditions):
            return f"{name} meets a conflict"
        writes, label = doing["writes"], None
        while writes and (label is None or writes[0][0] == "run"):
            kind, value = writes.pop(0)
            if kind == "run":
                self._begin_run(name, s, value, doing["secret"])
                return f"{name} stores that it runs {record(obj)['state']}"
            if kind == "release":
                obj["metadata"]["finalizers"] = []
                self._vanish(s)
                return f"{name} removes the finalizer"
            before = deepcopy(obj)
            if kind == "status":
                self._store(name, s, value, doing["secret"], doing["read"])
            else:
                self._write_metadata(name, obj, value)
            label = None if obj == before else f"{name} writes {kind} in {record(obj).get('state')}"
        if writes:
            s["operators"][name] = doing | {"read": deepcopy(obj)}
        return label

    def _write_metadata(self, name, obj, add_finalizer=False):
        metadata = obj["metadata"]
        metadata["annotations"] |= self.operators[name].annotations(obj)
        if (add_finalizer or metadata["finalizers"]) and not deleting(obj):
            metadata["finalizers"] = [FINALIZER]
            metadata["managedFields"] = [{"manager": "statebook", "operation": "Apply"}]

    def _store(self, name, s, status, secret, read):
        obj, truth = s["object"], s["truth"]
        obj["status"] = status
        if not deleting(obj) and self._selects(name, obj):
            truth["manager"] = name
        key = self._key(obj)
        imported = key == self.imports and record(obj).get("importedAs") == key
        if record(obj).get("owned") and (imported or s["upstream"].get(key) != THEIRS):
            truth["owned"] = sorted({*truth["owned"], key})
        if has(obj, "Ready"):
            require(s["upstream"].get(key) == [read["spec"]["size"], secret], UNAPPLIED)

    def _selects(self, name, obj):
        return self.environments == ("",) or obj["metadata"]["labels"].get("env") == name

    def _key(self, obj):
        return record(obj).get("externalId") or "one"

    def _vanish(self, s):
        orphaned = s["object"]["metadata"]["annotations"].get(POLICY) == "orphan"
        require(orphaned or not s["upstream"].keys() & set(s["truth"]["owned"]), LEAKED)
        s["object"] = None
        s["truth"] |= {"owned": [], "manager": None}

    # A run.

    def _begin_run(self, name, s, run_id, secret):
        obj = s["object"]
        given = self.operators[name].given(obj, secret)
        if given["state"].startswith("Delet"):
            require(deleting(obj), LIVE)
            require(s["truth"]["manager"] in (None, name), ELSEWHERE)
        run = {"id": run_id, "read": deepcopy(obj), "secret": secret, "task": "work"}
        run |= {key: given[key] for key in ("state", "owned", "superseded")} | {"outcome": {}}
        run["key"] = given["external_id"] or "one"
        if self.saves_id and given["state"] == "Initial" and not given["external_id"]:
            run |= {"task": "save the id", "key": f"made for {obj['metadata']['uid']}"}
        s["operators"][name] = run

    def _task(self, name, s):
        run, obj, lifecycle = s["operators"][name], s["object"], self.operators[name]
        task = run["task"]
        if task == "work":
            run |= {"task": "conclude", "outcome": self._work(s, run)}
            return f"{name} runs {run['state']} on {run['key']!r}, with {run['outcome']}"
        ours = obj and obj["metadata"]["uid"] == run["read"]["metadata"]["uid"]
        if not ours or record(obj).get("running", {}).get("id") != run["id"]:
            s["operators"][name] = None
            return f"{name} finds that the record no longer names its run"
        if task == "save the id":
            run["task"] = "copy the id"
            status = lifecycle.with_id(obj, run["secret"], run["key"])
            self._store(name, s, status, run["secret"], obj)
            return f"{name} saves the id {run['key']!r}"
        if task == "copy the id":
            run["task"] = "work"
            self._write_metadata(name, obj)
            return f"{name} copies the id to the annotations"
        s["operators"][name] = None
        before, after = (run["read"], run["secret"]), (obj, s["secret"])
        self._store(name, s, lifecycle.after_run(before, after, **run["outcome"]), s["secret"], obj)
        return f"{name} concludes, in {record(obj)['state']}"

    def _work(self, s, run):
        state, key, upstream = run["state"], run["key"], s["upstream"]
        wanted = [run["read"]["spec"]["size"], run["secret"]]
        if state == "Initial" and key not in upstream:
            upstream[key] = wanted
            return {"changed": True}
        if state == "Initial" and upstream[key] == THEIRS and not run["owned"]:
            return {"next_state": "Initial"}
        if state == "Initial" and not run["superseded"]:  # otherwise an update follows
            upstream[key] = wanted
        elif state == "ImportRequested" and key not in upstream:
            return {"failure": "there is nothing to import"}
        elif state.startswith("Delet"):
            if run["owned"] and (state == "Deleting" or "Deleting" not in self.playbooks):
                require(upstream.pop(key, None) != THEIRS or key == self.imports, UNOWNED)
        elif key not in upstream:
            return {"next_state": "Initial"}
        elif state == "Updating" or (state in SHORT[1:4] and "Updating" not in self.playbooks):
            upstream[key] = wanted
        elif state == "Imported":
            return {"next_state": "Updating"}
        return {}

    # What disturbs it.

    def disturbances(self, s):
        for kind, label, act in self._disturbances(s):
            if not self.only or kind in self.only:
                yield label, act

    def _disturbances(self, s):
        obj = s["object"]
        busy = {name: doing for name, doing in s["operators"].items() if doing}
        for name, doing in busy.items():
            yield "crash", f"{name} crashes", partial(self._crash, name)
            if "task" in doing and "failure" not in doing["outcome"]:
                yield "failure", f"a task of {name} fails", partial(self._fail, name)
        if obj is None:
            yield "recreate", "the object is created again", self._create
            if s["backup"]:
                yield "restore", "the backup is restored", partial(self._restore, True)
                yield "restore", "it is restored without status", partial(self._restore, False)
            return
        yield (
            "edit Secret",
            "its Secret changes",
            lambda s: s.update(secret="ab"[s["secret"] == "a"]),
        )
        if not deleting(obj):
            yield "edit spec", "its spec is edited", self._edit
            yield "delete", "it is deleted", self._delete
        if POLICY not in obj["metadata"]["annotations"]:
            yield "orphan", "it is marked to be orphaned", self._orphan
        if "status" in obj:
            yield "lose", "its status is lost", self._lose
        if s["backup"] is None:
            yield "restore", "a backup is taken", self._back_up
        elif s["backup"].get("pending"):
            yield "restore", "the backup's status arrives", self._restore_status
        if s["stale"] is None:
            yield "stale", "a cache stops at this version", lambda s: s.update(stale=deepcopy(obj))
        for name in self.operators.keys() - busy.keys() if s["stale"] not in (None, obj) else ():
            yield "stale", f"{name} reads from that cache", partial(self._read_stale, name)
        if len(self.environments) > 1 and obj["metadata"]["labels"]:
            yield "relabel", "it loses its label", partial(self._relabel, {})
            if not busy:  # two operators do not exclude each other's runs
                other = next(e for e in self.environments if not self._selects(e, obj))
                yield "relabel", f"it is relabelled {other}", partial(self._relabel, {"env": other})

    def _create(self, s):
        s["truth"]["objects"] += 1
        metadata = {"name": "one", "uid": str(s["truth"]["objects"]), "generation": 1}
        metadata["annotations"] = (
            {"statebook.dev/external-id": self.imports} if self.imports else {}
        )
        metadata["labels"] = {"env": self.environments[0]} if self.environments[0] else {}
        s["object"] = {"metadata": metadata | {"finalizers": []}, "spec": {"size": 1}}

    def _crash(self, name, s):
        s["operators"][name] = None

    def _fail(self, name, s):
        s["operators"][name] |= {"task": "conclude", "outcome": {"failure": "it broke"}}

    def _edit(self, s):
        s["object"]["spec"]["size"] = 3 - s["object"]["spec"]["size"]
        s["object"]["metadata"]["generation"] += 1

    def _delete(self, s):
        metadata = s["object"]["metadata"]
        metadata |= {"deletionTimestamp": "now", "generation": metadata["generation"] + 1}
        if not metadata["finalizers"]:
            self._vanish(s)

    def _orphan(self, s):
        s["object"]["metadata"]["annotations"][POLICY] = "orphan"

    def _relabel(self, labels, s):
        s["object"]["metadata"]["labels"] = labels

    def _lose(self, s):
        del s["object"]["status"]
        s["truth"] |= {"tampered": True, "manager": None}

    def _read_stale(self, name, s):
        read, s["stale"] = s["stale"], None
        return f"{name} reads from that cache, and then: {self._decide(name, read, s)}"

    def _back_up(self, s):
        s["backup"] = {"object": deepcopy(s["object"]), "manager": s["truth"]["manager"]}

    def _restore(self, with_status, s):
        self._create(s)
        old, obj = s["backup"]["object"], s["object"]
        kept = {key: old["metadata"][key] for key in ("annotations", "labels", "finalizers")}
        obj |= {"spec": old["spec"], "metadata": obj["metadata"] | deepcopy(kept)}
        s["truth"]["tampered"] = s["backup"]["pending"] = True
        if with_status:
            self._restore_status(s)

    def _restore_status(self, s):
        backup, s["backup"] = s["backup"], None
        if "status" in backup["object"]:
            s["object"]["status"] = backup["object"]["status"]
            s["truth"]["manager"] = backup["manager"]
