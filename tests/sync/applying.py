"""Runs the module vidra_objects as its playbooks do, on the API server but with no operator."""

import pytest

from tests.sync.plugins import plugin
from tests.sync.project import binding, install, manifest, resource

MANAGED_BY = "sync.statebook.dev/managed-by"
run = plugin("modules.vidra_objects").run


class Applier:
    def __init__(self, cluster, namespace):
        self.cluster, self.namespace = cluster, namespace

    def __call__(self, *objects, name="app", **spec):
        return self.run(self.store(*objects, name=name, **spec))

    def ok(self, *objects, **spec):
        result = self(*objects, **spec)
        assert not result["failed"], result["msg"]
        return result

    def store(self, *objects, name="app", labels=None, **spec):
        spec.setdefault("manifest", manifest(*objects))
        app = resource("VidraResource", name, **spec)
        app["metadata"]["labels"] = labels or {}
        return self.cluster.apply(app, self.namespace)

    def run(self, app, state="present"):
        options = {"resource": self.cluster.get(app), "kubeconfig_secret": None}
        if state == "present":
            options["planned"] = run(options | {"state": "planned"})["status"]["managedResources"]
        result = run(options | {"state": state})
        self.cluster.patch(app, {"status": result["status"]}, "status")
        return result

    def get(self, obj):
        return self.cluster.get(self.placed(obj))

    def placed(self, obj):
        return obj | {"metadata": {"namespace": self.namespace} | obj["metadata"]}

    def uid(self, obj):
        return self.get(obj)["metadata"]["uid"]


@pytest.fixture(scope="module")
def sync_kinds(cluster, tmp_path_factory):
    install(cluster, tmp_path_factory.mktemp("project"))


def grant_everything(cluster, namespace):
    """Returns the binding of the default service account, once it has taken effect."""
    grant = cluster.apply(binding(namespace))
    user = f"system:serviceaccount:{namespace}:default"
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SubjectAccessReview",
        "spec": {"user": user, "resourceAttributes": {"verb": "*", "resource": "*"}},
    }
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    cluster.wait_until(lambda: cluster.request("POST", reviews, review)["status"]["allowed"])
    return grant


@pytest.fixture
def applier(sync_kinds, cluster, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.control_plane.kubeconfig))
    grant = grant_everything(cluster, namespace)
    yield Applier(cluster, namespace)
    # An operator that a later test starts must find nothing to do.
    for kind in ("VidraResource", "GitSync"):
        for obj in cluster.list(kind, namespace):
            cluster.delete(cluster.patch(obj, {"metadata": {"finalizers": None}}))
    cluster.delete(grant)


def workload(kind="Deployment", name="web", container=None, pod=None, notes=None, **spec):
    labels = {"app": name}
    pod = {"containers": [{"name": "web", "image": "web:1", **(container or {})}], **(pod or {})}
    template = {"metadata": {"labels": labels}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "annotations": notes or {}},
        "spec": {"selector": {"matchLabels": labels}, "template": template, **spec},
    }


def job(name="migrate", image="migrate:1", notes=None, pod=None, **spec):
    pod = {"restartPolicy": "Never", "containers": [{"name": "job", "image": image}], **(pod or {})}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "annotations": notes or {}},
        "spec": {"template": {"spec": pod}, **spec},
    }


def definition(group, **version):
    schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    version |= {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": schema},
    }
    names = {"kind": "Widget", "plural": "widgets"}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"widgets.{group}"},
        "spec": {"group": group, "scope": "Namespaced", "names": names, "versions": [version]},
    }


def finish(cluster, live, succeeded=True):
    """The local cluster has no Job controller, so this writes what that would."""
    now = "2030-01-01T00:00:00Z"
    types = ("SuccessCriteriaMet", "Complete") if succeeded else ("FailureTarget", "Failed")
    why = {} if succeeded else {"reason": "BackoffLimitExceeded", "message": "too many tries"}
    status = {"startTime": now, "conditions": [{"type": t, "status": "True", **why} for t in types]}
    status |= {"completionTime": now, "succeeded": 1} if succeeded else {"failed": 1}
    return cluster.patch(live, {"status": status}, "status")
