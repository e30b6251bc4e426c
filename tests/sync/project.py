"""The three sync kinds as a project of their own, and the objects that drive them."""

import yaml

from statebook.config.crds import completed_crds
from statebook.testing import condition
from tests.harness.objects import annotate, core
from tests.harness.project import REPOSITORY, Project, bundled_watch

ROOT = REPOSITORY
GROUP = "sync.statebook.dev"
KINDS = ("InfrahubSync", "GitSync", "VidraResource")


def install(cluster, folder):
    """Copies the bundled files, installs the CRDs, and returns the watches file."""
    project = Project(folder)
    project.copy_bundled("playbooks", "roles", "crds")
    project.write({"watches.yaml": yaml.safe_dump([bundled_watch(kind) for kind in KINDS])})
    crds = [crd for crd in completed_crds(project.load()) if crd["spec"]["group"] == GROUP]
    return project.install(cluster, crds).watches_file


def resource(kind, name, **spec):
    return {
        "apiVersion": f"{GROUP}/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def config_map(name, text="one", **metadata):
    return core("ConfigMap", name, metadata=metadata, data={"text": text})


def manifest(*objects):
    return yaml.safe_dump_all(objects)


def binding(namespace, role="cluster-admin", account="default", everywhere=True):
    rbac = "rbac.authorization.k8s.io"
    return {
        "apiVersion": f"{rbac}/v1",
        "kind": "ClusterRoleBinding" if everywhere else "RoleBinding",
        "metadata": {"name": f"{namespace}-{account}"},
        "roleRef": {"apiGroup": rbac, "kind": "ClusterRole", "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    }


def abandon(cluster, namespace):
    """Removes the namespace's syncs and VidraResources without a run, so that nothing polls on."""
    for kind in KINDS:
        for obj in cluster.list(kind, namespace):
            try:
                annotate(cluster, obj, "deletion-policy", "orphan")
            except Exception:
                if cluster.get(obj):
                    raise
            cluster.delete(obj)
            cluster.wait_gone(obj)


def wait_message(cluster, obj, text):
    """The object, once Ready is False for its present generation with the text in its message."""

    def says(live):
        ready = condition(live, "Ready") or {}
        current = ready["observedGeneration"] == live["metadata"]["generation"]
        return current and ready["status"] == "False" and text in ready["message"]

    return cluster.wait_for(obj, says)
