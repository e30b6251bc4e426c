"""Kinds whose one playbook does what each test lines up for it, and notes what it was given."""

import itertools
import json
from pathlib import Path

import yaml

from tests.harness.objects import crd, record
from tests.harness.project import Project, Subject

BASIC = ("Initial", "Created", "DeletionRequested")
ALL = (*BASIC, "Creating", "Updating", "ImportRequested", "Deleting")

_order = itertools.count()


def states(*names):
    return dict.fromkeys(names, "step.yml")


class ScriptedProject(Project):
    def __init__(self, cluster, folder, watches, crds=None, files=None, complete=True):
        """`watches` has each kind's keys in watches.yaml, and `crds` its arguments to `crd`."""
        super().__init__(folder, Path(__file__).parent / "playbooks")
        definitions = [crd(self.group, kind, **(crds or {}).get(kind, {})) for kind in watches]
        self.write({**(files or {}), "crds/all.yaml": yaml.safe_dump_all(definitions)})
        self.declare(watches)
        self.install(cluster, None if complete else definitions)

    def declare(self, watches):
        entries = [
            {"group": self.group, "version": "v1", "kind": kind, **watch}
            | {"vars": {"notes": str(self.notes), **watch.get("vars", {})}}
            for kind, watch in watches.items()
        ]
        self.watches_file.write_text(yaml.safe_dump(entries))

    def subject(self, kind, namespace, name="one"):
        return ScriptedSubject(self, kind, namespace, name)


class ScriptedSubject(Subject):
    def cue(self, state, *, fail=None, gated=False, always=False, objects=(), **facts):
        """What the next run in `state` does. Returns the gate that a gated run waits at."""
        number = f"{next(_order):06}"
        gate = Gate(self.cluster, self.folder / f"gate.{number}") if gated else None
        cue = {"facts": facts, "fail": fail, "always": always, "objects": list(objects)}
        cue["gate"] = gate and str(gate.path)
        self.leave_note(f"cue.{state}.{number}.json", json.dumps(cue))
        return gate

    def drop_cues(self):
        for cue in self.folder.glob("cue.*"):
            cue.unlink()

    def create(self, spec=None, **metadata):
        return super().create(spec or {"size": 1}, **metadata)

    @property
    def trail(self):
        return [f"{run['state']}/{run['reason']}" for run in self.runs]

    def after_runs(self, count):
        """The object once that many runs have ended."""
        self.cluster.wait_until(lambda: len(self.runs) >= count)
        return self.until(lambda obj: "running" not in record(obj))


class Gate:
    def __init__(self, cluster, path):
        self.cluster, self.path = cluster, path

    def reached(self):
        self.cluster.wait_until(Path(f"{self.path}.reached").exists)

    def open(self):
        self.path.touch()
