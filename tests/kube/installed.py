"""An operator with no rights but those of the roles that `statebook manifests` gives it."""

from pathlib import Path

from tests.production.installing import manifests, token, write_kubeconfig

PLAYBOOKS = {p.name: p.read_text() for p in (Path(__file__).parent / "playbooks").iterdir()}


def may_write(group, *resources, verbs=("create",)):
    return {"apiGroups": [group], "resources": list(resources), "verbs": list(verbs)}


def start_with_roles(project, start_operator, without=None):
    """`without` is a verb to take out of the roles."""
    cluster = project.cluster
    objects = manifests(project.watches_file, "--name", project.name)
    objects = [obj for obj in objects if obj["kind"] != "Deployment"]
    for rule in (rule for obj in objects for rule in obj.get("rules", ())):
        rule["verbs"] = [verb for verb in rule["verbs"] if verb != without]
    cluster.apply(objects)
    kubeconfig = write_kubeconfig(cluster, project.notes / "kubeconfig", token(cluster, objects))
    return start_operator(project.watches_file, kubeconfig=kubeconfig)


def hold(cluster, obj):
    """Keeps it terminating once it is deleted, as a pod that is slow to stop keeps its claim."""
    return cluster.patch(obj, {"metadata": {"finalizers": ["example.com/hold"]}})


def let_go(cluster, obj):
    cluster.patch(obj, {"metadata": {"finalizers": None}})


def owner_uids(cluster, obj):
    return [each["uid"] for each in cluster.get(obj)["metadata"].get("ownerReferences", ())]
