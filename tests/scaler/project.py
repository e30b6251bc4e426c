"""The bundled scaler with hooks that tests script, in an API group that no other operator sees."""

import secrets
from pathlib import Path

import yaml

from statebook.testing import state
from tests.harness.objects import core
from tests.harness.project import REPOSITORY, Project, Subject, bundled_watch

GROUP = "autoscaling.statebook.dev"
ACTIVE = ("PreScaling", "Scaling", "PostScaling")
HOOKS = {"PreScaling": "pre_scale", "PostScaling": "post_scale"}
# Holds a run of Idle between its last task and its move, which nothing outside it could do.
LINGER = """
    - answer: {folder: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}", name: idle}
      when: statebook.name == 'lingering'
"""


class ScalerProject(Project):
    def __init__(self, cluster, folder):
        super().__init__(folder, Path(__file__).parent / "scripted")
        self.copy_bundled("playbooks/scaler", "roles/scaler_members")
        watch = bundled_watch("StackableScaler") | {"group": self.group, "pollInterval": "1s"}
        watch["vars"]["notes"] = str(self.notes)
        watch["vars"]["scaler_hooks"] |= {"Scripted": "scripted"}
        idle = "playbooks/scaler/idle.yml"
        self.write(
            {
                idle: (self.root / idle).read_text() + LINGER,
                "crds/scaler.yaml": self.read("crds/stackablescaler.yaml"),
                "watches.yaml": yaml.safe_dump([watch]),
            }
        )
        self.name = self.load().name
        self.install(cluster)

    def read(self, path):
        return (REPOSITORY / path).read_text().replace(GROUP, self.group)


class Scaler(Subject):
    """One scaler, its workload, and the calls of its hooks."""

    def __init__(self, project, namespace, name="one", kind="StatefulSet"):
        super().__init__(project, "StackableScaler", namespace, name, "v1alpha1")
        self.resource = f"stackablescalers.{project.group}/{name}"
        self.workload = core(kind, f"{name}-node-default", namespace) | {"apiVersion": "apps/v1"}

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
            self.leave_note(hook, answer)
        return self

    def set_first_pod_ready(self, ready):
        pod = core("Pod", f"{self.name}-node-default-0", self.namespace)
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

    def resize_workload(self, size):
        self.cluster.patch(self.workload, {"spec": {"replicas": size}})

    def resume(self):
        self.annotate("reconcile-at", secrets.token_hex(4))

    @property
    def size(self):
        return self.cluster.get(self.workload)["spec"]["replicas"]

    @property
    def pods(self):
        pods = self.cluster.list("Pod", self.namespace, f"app={self.name}")
        return sorted(int(pod["metadata"]["name"].rpartition("-")[2]) for pod in pods)

    @property
    def calls(self):
        return self.read_notes("calls")

    @property
    def trail(self):
        hooks = [call for call in self.calls if call["name"] != "idle"]
        return [f"{c['name']} {c['previous_replicas']}>{c['desired_replicas']}" for c in hooks]

    @property
    def states(self):
        return distinct(state(version) for version in self.cluster.history(self.first))

    def called(self, name, times=1):
        self.cluster.wait_until(lambda: sum(call["name"] == name for call in self.calls) >= times)

    def failed(self):
        return self.saying("Stalled", "Halted in Failed")


def distinct(values):
    """Without the empty ones, and without those that repeat the one before."""
    values = [value for value in values if value]
    return [value for n, value in enumerate(values) if n == 0 or value != values[n - 1]]
