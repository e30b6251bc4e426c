"""The three sync kinds as a project of their own, and the objects that drive them."""

import shutil
from pathlib import Path

import yaml

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.testing import condition

ROOT = Path(__file__).parents[2]
GROUP = "sync.statebook.dev"
KINDS = ("InfrahubSync", "GitSync", "VidraResource")


def install(cluster, folder):
    """Copies the bundled files, installs the CRDs, and returns the watches file."""
    for part in ("playbooks", "roles", "crds"):
        shutil.copytree(ROOT / part, folder / part)
    watches = yaml.safe_load((ROOT / "watches.yaml").read_text())
    watches_file = folder / "watches.yaml"
    watches_file.write_text(yaml.safe_dump([w for w in watches if w.get("group") == GROUP]))
    crds = completed_crds(load_project(watches_file))
    cluster.apply([crd for crd in crds if crd["spec"]["group"] == GROUP])
    return watches_file


def resource(kind, name, **spec):
    return {
        "apiVersion": f"{GROUP}/v1alpha1",
        "kind": kind,
        "metadata": {"name": name},
        "spec": spec,
    }


def core(kind, name, metadata=None, **content):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, **(metadata or {})}} | (
        content
    )


def config_map(name, text="one", **metadata):
    return core("ConfigMap", name, metadata, data={"text": text})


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


def annotate(cluster, obj, key, value):
    return cluster.patch(obj, {"metadata": {"annotations": {f"statebook.dev/{key}": value}}})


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
