"""A project under test, and one object of it. Each suite adds only what its own kinds need."""

import json
import secrets
import shutil
from pathlib import Path

import yaml

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.testing import condition
from tests.harness.objects import annotate, core, record, refusal, says

REPOSITORY = Path(__file__).parents[2]
QUICK_RETRIES = "--timing=retry=250ms"
"""A flag for an operator whose tests wait for a retry."""


def bundled_watch(kind):
    watches = yaml.safe_load((REPOSITORY / "watches.yaml").read_text())
    return next(watch for watch in watches if watch["kind"] == kind)


class Project:
    """Its API group is its own, so that no other test's operator sees its objects.

    Its files are under `root`. Its runs tell the test what they did through files under `notes`.
    """

    domain = "example.com"

    def __init__(self, folder, template=None):
        self.name = f"g{secrets.token_hex(4)}"
        self.group = f"{self.name}.{self.domain}"
        self.root, self.notes = folder / "project", folder / "notes"
        self.watches_file = self.root / "watches.yaml"
        self.root.mkdir(parents=True)
        self.notes.mkdir()
        if template:
            shutil.copytree(template, self.root, dirs_exist_ok=True)

    def write(self, files):
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)

    def copy_bundled(self, *folders):
        for folder in folders:
            shutil.copytree(REPOSITORY / folder, self.root / folder, dirs_exist_ok=True)

    def load(self):
        return load_project(self.watches_file)

    def install(self, cluster, crds=None):
        """Applies these CRDs, or else the project's own as `statebook crds` completes them."""
        self.cluster = cluster
        self.crds = cluster.apply(list(crds or completed_crds(self.load())))
        return self

    def configuration(self):
        name = f"{self.name}.default.statebook.dev"
        return self.cluster.get("ValidatingWebhookConfiguration", name)

    def remove(self):
        """For a project with webhooks, which must not be called once its operator is gone.

        An unconvertible kind left behind would stall the garbage collector for other tests.
        """
        for each in self.crds:
            unhooked = {"conversion": {"strategy": "None", "webhook": None}}
            self.cluster.delete(self.cluster.patch(each, {"spec": unhooked}))
        if configuration := self.configuration():
            self.cluster.delete(configuration)


class Subject:
    """One object of a project, which need not exist yet, and the runs of it."""

    def __init__(self, project, kind, namespace, name="one", version="v1"):
        self.cluster, self.namespace, self.name = project.cluster, namespace, name
        self.obj = core(kind, name, namespace) | {"apiVersion": f"{project.group}/{version}"}
        self.folder = project.notes / f"{namespace}.{name}"
        self.folder.mkdir(exist_ok=True)

    def create(self, spec=None, **metadata):
        obj = self.obj | {"metadata": self.obj["metadata"] | metadata}
        self.first = self.cluster.create(obj if spec is None else obj | {"spec": spec})
        return self

    def patch(self, **fields):
        return self.cluster.patch(self.obj, fields)

    def edit(self, **spec):
        return self.patch(spec=spec)

    def refusal(self, **spec):
        return refusal(self.cluster, self.obj, {"spec": spec})

    def annotate(self, name, value):
        return annotate(self.cluster, self.obj, name, value)

    def delete(self):
        self.cluster.delete(self.obj)

    def leave_note(self, name, text):
        """Renamed into place, so that a run never reads half of it."""
        (self.folder / "new").write_text(text)
        (self.folder / "new").rename(self.folder / name)

    def read_notes(self, name):
        """One JSON value a line, without a last line that is still being written."""
        path = self.folder / name
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def live(self):
        return self.cluster.get(self.obj)

    @property
    def runs(self):
        return self.read_notes("runs")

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
