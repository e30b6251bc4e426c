"""Kinds whose one playbook does what each test lines up for it, and notes what it was given."""

import itertools
import json
import secrets
import shutil
from pathlib import Path

import yaml

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.testing.conditions import condition

OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
BASIC = ("Initial", "Created", "DeletionRequested")
ALL = (*BASIC, "Creating", "Updating", "ImportRequested", "Deleting")

_order = itertools.count()


def crd(group, kind, scope="Namespaced", status=OPEN, subresources=None):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": OPEN, "status": status}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    version["subresources"] = {"status": {}} if subresources is None else subresources
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [version],
        },
    }


def states(*names):
    return dict.fromkeys(names, "step.yml")


def core(kind, name, namespace=None, metadata=(), **fields):
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, **dict(metadata)}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def record(obj):
    return obj["status"]["statebook"]


def says(obj, name):
    found = condition(obj, name)
    return found and f"{found['status']}/{found['reason']}: {found.get('message', '')}"


class Stage:
    """A project in an API group of its own, so that no other operator sees its objects."""

    def __init__(self, cluster, folder, watches, crds=None, files=None, complete=True):
        self.cluster, self.root = cluster, folder / "project"
        self.group = f"g{secrets.token_hex(4)}.example.com"
        self.notes = folder / "notes"
        self.notes.mkdir()
        shutil.copytree(Path(__file__).parent / "scripted", self.root)
        for name, text in (files or {}).items():
            (self.root / name).write_text(text)
        self.watches_file = self.root / "watches.yaml"
        self.declare(watches)
        definitions = [crd(self.group, kind, **(crds or {}).get(kind, {})) for kind in watches]
        (self.root / "crds").mkdir()
        (self.root / "crds/all.yaml").write_text(yaml.safe_dump_all(definitions))
        cluster.apply(completed_crds(load_project(self.watches_file)) if complete else definitions)

    def declare(self, watches):
        entries = [
            {"group": self.group, "version": "v1", "kind": kind, **watch}
            | {"vars": {"stage": str(self.notes), **watch.get("vars", {})}}
            for kind, watch in watches.items()
        ]
        self.watches_file.write_text(yaml.safe_dump(entries))

    def actor(self, kind, namespace, name="one"):
        return Actor(self, kind, namespace, name)


class Actor:
    """One object, and the runs of it."""

    def __init__(self, stage, kind, namespace, name):
        self.cluster = stage.cluster
        self.folder = stage.notes / f"{namespace}.{name}"
        self.folder.mkdir(exist_ok=True)
        self.obj = core(kind, name, namespace) | {"apiVersion": f"{stage.group}/v1"}

    def cue(self, state, *, fail=None, gated=False, always=False, objects=(), **facts):
        """What the next run in `state` does. Returns the gate that a gated run waits at."""
        number = f"{next(_order):06}"
        gate = Gate(self.cluster, self.folder / f"gate.{number}") if gated else None
        cue = {"facts": facts, "fail": fail, "always": always, "objects": list(objects)}
        cue["gate"] = gate and str(gate.path)
        (self.folder / "new").write_text(json.dumps(cue))
        (self.folder / "new").rename(self.folder / f"cue.{state}.{number}.json")
        return gate

    def drop_cues(self):
        for cue in self.folder.glob("cue.*"):
            cue.unlink()

    def create(self, spec=None, **metadata):
        obj = {**self.obj, "spec": spec or {"size": 1}}
        self.first = self.cluster.create({**obj, "metadata": {**obj["metadata"], **metadata}})
        return self

    def edit(self, **spec):
        return self.cluster.patch(self.obj, {"spec": spec})

    def annotate(self, name, value):
        name = name if "/" in name else f"statebook.dev/{name}"
        return self.cluster.patch(self.obj, {"metadata": {"annotations": {name: value}}})

    def delete(self):
        self.cluster.delete(self.obj)

    @property
    def live(self):
        return self.cluster.get(self.obj)

    @property
    def runs(self):
        path = self.folder / "runs"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def trail(self):
        return [f"{run['state']}/{run['reason']}" for run in self.runs]

    def history(self):
        return [v for v in self.cluster.history(self.first) if condition(v, "State")]

    def ready(self):
        return self.cluster.wait_ready(self.obj)

    def gone(self):
        self.cluster.wait_gone(self.obj)

    def until(self, predicate):
        return self.cluster.wait_for(self.obj, predicate)

    def saying(self, name, text):
        return self.until(lambda obj: text in (says(obj, name) or ""))

    def after_runs(self, count):
        """The object once that many runs have ended."""
        self.cluster.wait_until(lambda: len(self.runs) >= count)
        return self.until(lambda obj: "running" not in record(obj))

    def looked_at(self):
        """Returns once the operator has taken a whole step since now, and found nothing to run."""
        mark = f"x{secrets.token_hex(3)}"
        self.annotate("reapply-period", mark)
        self.until(lambda obj: mark in says(obj, "State") and "running" not in record(obj))
        self.annotate("reapply-period", None)
        return self.until(lambda obj: mark not in says(obj, "State"))

    def event(self, reason):
        return self.cluster.wait_until(
            lambda: [e for e in self.cluster.events(self.first) if e["reason"] == reason]
        )


class Gate:
    def __init__(self, cluster, path):
        self.cluster, self.path = cluster, path

    def reached(self):
        self.cluster.wait_until(Path(f"{self.path}.reached").exists)

    def open(self):
        self.path.touch()
