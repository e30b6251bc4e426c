"""The sample project in an API group of its own, and the notes that its runs leave."""

import json
import secrets
import shutil
import socket
from pathlib import Path

from statebook.testing.conditions import condition
from tests.engine.stage import core, crd

PROJECT = Path(__file__).parent / "project"
TEXT = {"type": "string"}
CLOSED = {
    "type": "object",
    "properties": {
        "conditions": {
            "type": "array",
            "items": {"type": "object", "properties": dict.fromkeys(("type", "status"), TEXT)},
        }
    },
}


def is_true(obj, name):
    return (condition(obj, name) or {}).get("status") == "True"


class Sample:
    def __init__(self, cluster, start_operator, folder):
        self.cluster, self._start_operator = cluster, start_operator
        self.root, self.notes = folder / "project", folder / "notes"
        self.group = f"g{secrets.token_hex(4)}.my-example.com"
        self.notes.mkdir()
        shutil.copytree(PROJECT, self.root)
        self.watches_file = self.root / "watches.yaml"
        # An entry with states takes no ${VAR}.
        self.declare(self.watches_file.read_text().replace("modern.example.com", self.group))
        kinds = ("Cache", "Probe", "Plain", "Clock", "Modern")
        cluster.apply(
            [*(crd(self.group, k) for k in kinds), crd(self.group, "Tenant", status=CLOSED)]
        )

    def declare(self, text):
        self.watches_file.write_text(text)

    def start(self, *flags, **env):
        with socket.create_server(("127.0.0.1", 0)) as reserved:
            port = str(reserved.getsockname()[1])
        usual = {"GROUP": self.group, "NOTES": str(self.notes), "METRIC_PORT": port}
        usual |= {"SHARDS": "3", "ANSIBLE_GATHERING": "explicit"}
        env = {name: value for name, value in (usual | env).items() if value is not None}
        self.operator = self._start_operator(
            self.watches_file, f"--osdk-metric-port={port}", *flags, env=env
        )
        return self.operator

    def variable(self, stem, kind):
        return f"{stem}_{kind}_{self.group}".upper().replace(".", "_")

    def subject(self, kind, namespace, name="one"):
        return Subject(self, kind, namespace, name)


class Subject:
    """One object, and the runs of it."""

    def __init__(self, sample, kind, namespace, name):
        self.cluster, self.name, self.namespace = sample.cluster, name, namespace
        self.folder = sample.notes / f"{namespace}.{name}"
        self.folder.mkdir()
        self.gate = self.folder / "gate"
        self.obj = core(kind, name, namespace)
        if kind != "ConfigMap":
            self.obj["apiVersion"] = f"{sample.group}/v1"

    def create(self, spec=None, **metadata):
        body = {} if spec is None else {"spec": {"gate": str(self.gate), **spec}}
        self.first = self.cluster.create(
            {**self.obj, **body, "metadata": {**self.obj["metadata"], **metadata}}
        )
        return self

    def patch(self, **fields):
        return self.cluster.patch(self.obj, fields)

    def delete(self):
        self.cluster.delete(self.obj)

    def gone(self):
        self.cluster.wait_gone(self.obj)

    @property
    def live(self):
        return self.cluster.get(self.obj)

    @property
    def runs(self):
        path = self.folder / "runs"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    def run(self, number):
        """The variables of that run, once it has started."""
        self.cluster.wait_until(lambda: len(self.runs) >= number)
        return self.runs[number - 1]["vars"]

    def until(self, predicate):
        return self.cluster.wait_for(self.obj, predicate)

    def succeeded(self, runs=1):
        self.run(runs)
        return self.until(lambda obj: is_true(obj, "Successful"))

    def at_gate(self):
        return Path(f"{self.gate}.reached").exists()
