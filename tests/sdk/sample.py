"""The sample project in an API group of its own, and the notes that its runs leave."""

import socket
from pathlib import Path

from tests.harness.objects import crd, is_true
from tests.harness.project import QUICK_RETRIES, Project, Subject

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


class Sample(Project):
    domain = "my-example.com"

    def __init__(self, cluster, start_operator, folder):
        super().__init__(folder, PROJECT)
        self._start_operator = start_operator
        # An entry with states takes no ${VAR}.
        self.declare(self.watches_file.read_text().replace("modern.example.com", self.group))
        kinds = ("Cache", "Probe", "Plain", "Clock", "Modern")
        self.install(
            cluster,
            [*(crd(self.group, k) for k in kinds), crd(self.group, "Tenant", status=CLOSED)],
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
            self.watches_file, f"--osdk-metric-port={port}", QUICK_RETRIES, *flags, env=env
        )
        return self.operator

    def variable(self, stem, kind):
        return f"{stem}_{kind}_{self.group}".upper().replace(".", "_")

    def subject(self, kind, namespace, name="one"):
        return SampleSubject(self, kind, namespace, name)


class SampleSubject(Subject):
    def __init__(self, sample, kind, namespace, name):
        super().__init__(sample, kind, namespace, name)
        self.gate = self.folder / "gate"
        if kind == "ConfigMap":
            self.obj["apiVersion"] = "v1"

    def create(self, spec=None, **metadata):
        return super().create(
            None if spec is None else {"gate": str(self.gate), **spec}, **metadata
        )

    def run(self, number):
        """The variables of that run, once it has started."""
        self.cluster.wait_until(lambda: len(self.runs) >= number)
        return self.runs[number - 1]["vars"]

    def succeeded(self, runs=1):
        self.run(runs)
        return self.until(lambda obj: is_true(obj, "Successful"))

    def at_gate(self):
        return Path(f"{self.gate}.reached").exists()
