"""The bundled scaler with hooks that tests script, in an API group that no other operator sees."""

import json
import secrets
import shutil
from pathlib import Path

import yaml

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.testing import ApiError, condition, state

ROOT = Path(__file__).parents[2]
GROUP = "autoscaling.statebook.dev"
ACTIVE = ("PreScaling", "Scaling", "PostScaling")
HOOKS = {"PreScaling": "pre_scale", "PostScaling": "post_scale"}
# Holds a run of Idle between its last task and its move, which nothing outside it could do.
LINGER = """
    - answer: {folder: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}", name: idle}
      when: statebook.name == 'lingering'
"""


class Project:
    def __init__(self, cluster, folder):
        self.cluster, self.notes = cluster, folder / "notes"
        self.group = f"s{secrets.token_hex(4)}.example.com"
        root = folder / "project"
        self.notes.mkdir()
        shutil.copytree(Path(__file__).parent / "scripted", root)
        for part in ("playbooks/scaler", "roles/scaler_members"):
            shutil.copytree(ROOT / part, root / part, dirs_exist_ok=True)
        with (root / "playbooks/scaler/idle.yml").open("a") as idle:
            idle.write(LINGER)
        (root / "crds").mkdir()
        (root / "crds/scaler.yaml").write_text(self.read("crds/stackablescaler.yaml"))
        watches = yaml.safe_load(self.read("watches.yaml"))
        [watch] = [each for each in watches if each["kind"] == "StackableScaler"]
        watch["pollInterval"] = "1s"
        watch["vars"]["notes"] = str(self.notes)
        watch["vars"]["scaler_hooks"] |= {"Scripted": "scripted"}
        self.watches_file = root / "watches.yaml"
        self.watches_file.write_text(yaml.safe_dump([watch]))
        project = load_project(self.watches_file)
        self.name = project.name
        [self.crd] = cluster.apply(list(completed_crds(project)))

    def read(self, path):
        return (ROOT / path).read_text().replace(GROUP, self.group)

    def remove(self):
        self.cluster.delete(self.crd)
        name = f"{self.name}.default.statebook.dev"
        if configuration := self.cluster.get("ValidatingWebhookConfiguration", name):
            self.cluster.delete(configuration)


class Scaler:
    """One scaler, its workload, and the calls of its hooks."""

    def __init__(self, project, namespace, name="one", kind="StatefulSet"):
        self.cluster, self.namespace, self.name = project.cluster, namespace, name
        self.folder = project.notes / f"{namespace}.{name}"
        self.folder.mkdir()
        self.resource = f"stackablescalers.{project.group}/{name}"
        self.obj = self._named(f"{project.group}/v1alpha1", "StackableScaler", name)
        self.workload = self._named("apps/v1", kind, f"{name}-node-default")

    def _named(self, api_version, kind, name):
        metadata = {"name": name, "namespace": self.namespace}
        return {"apiVersion": api_version, "kind": kind, "metadata": metadata}

    def create_workload(self, size, **spec):
        labels = {"app": self.name}
        pod = {"containers": [{"name": "main", "image": "example.com/main"}]}
        spec |= {"replicas": size, "selector": {"matchLabels": labels}}
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        self.cluster.create({**self.workload, "spec": spec})
        self.cluster.wait_for(self.workload, lambda w: w["status"].get("readyReplicas", 0) == size)
        return self

    def manifest(self, replicas, hooks="Scripted", **spec):
        target = {"clusterRef": {"kind": hooks, "name": self.name}, "role": "node"}
        return {**self.obj, "spec": {"replicas": replicas, **target, "roleGroup": "default"} | spec}

    def create(self, replicas, **spec):
        self.first = self.cluster.apply(self.manifest(replicas, **spec))
        return self

    def script(self, **answers):
        """Each hook answers `done`, `wait` or `fail`, ends the play (`quit`), or does `block`."""
        for hook, answer in answers.items():
            (self.folder / "new").write_text(answer)
            (self.folder / "new").rename(self.folder / hook)
        return self

    def set_first_pod_ready(self, ready):
        pod = self._named("v1", "Pod", f"{self.name}-node-default-0")
        annotations = {"statebook.dev/pod-ready": str(ready).lower()}
        self.cluster.patch(pod, {"metadata": {"annotations": annotations}})
        if not ready:
            self.cluster.wait_for(
                self.workload,
                lambda w: w["status"].get("readyReplicas", 0) < w["status"]["replicas"],
            )

    def hold_in(self, stage):
        if stage == "Scaling":
            self.set_first_pod_ready(False)
        else:
            self.script(**{HOOKS[stage]: "block"})
        return self

    def held_in(self, stage):
        if stage == "Scaling":
            return self.saying("State", "pods exist")
        self.called(HOOKS[stage])
        return self.live

    def release(self, stage):
        if stage == "Scaling":
            self.set_first_pod_ready(True)
        else:
            self.script(**{HOOKS[stage]: "done"})

    def edit(self, **spec):
        return self.cluster.patch(self.obj, {"spec": spec})

    def refusal(self, **spec):
        """Why the API server would refuse this edit, or ""."""
        try:
            path, dry = self.cluster.path(self.obj), {"dryRun": "All"}
            self.cluster.request("PATCH", path, {"spec": spec}, params=dry)
        except ApiError as error:
            return error.message
        return ""

    def resize_workload(self, size):
        self.cluster.patch(self.workload, {"spec": {"replicas": size}})

    def resume(self):
        annotations = {"statebook.dev/reconcile-at": secrets.token_hex(4)}
        self.cluster.patch(self.obj, {"metadata": {"annotations": annotations}})

    @property
    def live(self):
        return self.cluster.get(self.obj)

    @property
    def size(self):
        return self.cluster.get(self.workload)["spec"]["replicas"]

    @property
    def pods(self):
        pods = self.cluster.list("Pod", self.namespace, f"app={self.name}")
        return sorted(int(pod["metadata"]["name"].rpartition("-")[2]) for pod in pods)

    @property
    def calls(self):
        path = self.folder / "calls"
        lines = path.read_text().split("\n")[:-1] if path.exists() else []
        return [json.loads(line) for line in lines]

    @property
    def trail(self):
        hooks = [call for call in self.calls if call["name"] != "idle"]
        return [f"{c['name']} {c['previous_replicas']}>{c['desired_replicas']}" for c in hooks]

    @property
    def states(self):
        return distinct(state(version) for version in self.cluster.history(self.first))

    def called(self, name, times=1):
        self.cluster.wait_until(lambda: sum(call["name"] == name for call in self.calls) >= times)

    def saying(self, name, text):
        return self.cluster.wait_for(self.obj, lambda obj: text in message(obj, name))

    def ready(self):
        return self.cluster.wait_ready(self.obj)

    def failed(self):
        return self.saying("Stalled", "Halted in Failed")


def message(obj, name):
    return (condition(obj, name) or {}).get("message", "")


def distinct(values):
    """Without the empty ones, and without those that repeat the one before."""
    values = [value for value in values if value]
    return [value for n, value in enumerate(values) if n == 0 or value != values[n - 1]]
