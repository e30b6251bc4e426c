"""An object is not Ready while a child is on its way out, and makes it again once it has gone."""

import subprocess

import pytest

from statebook.local.binaries import HELM, installed
from tests.harness.objects import core, is_true, record, says
from tests.harness.scripted import states
from tests.kube.installed import PLAYBOOKS, hold, let_go, may_write, owner_uids, start_with_roles

CLAIM = """\
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: %s, annotations: {%s}}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
"""
long = pytest.mark.long


def helm(major):
    return str(installed(HELM[major]) / "bin/helm")


@pytest.fixture(scope="module")
def project(new_project, start_operator, control_plane):
    kinds = ("configmaps", "persistentvolumeclaims", "secrets", "services", "serviceaccounts")
    verbs = ("create", "update")
    rights = [may_write("", *kinds, verbs=verbs), may_write("apps", "deployments", verbs=verbs)]
    common = {"permissions": rights, "vars": {"kubectl": str(control_plane.kubectl_path)}}
    watches = {
        "Scripted": {"states": states("Initial", "Created")},
        "Claim": {"states": dict.fromkeys(("Initial", "Created"), "claim.yml")},
        "Once": {"states": {"Initial": "claim.yml"}, "watchDependentResources": False},
        "SdkClaim": {"playbook": "claim.yml"},
        "Chart": {"states": dict.fromkeys(("Initial", "Created", "Updated"), "chart.yml")},
        "SdkChart": {"playbook": "chart.yml"},
    }
    project = new_project({kind: common | keys for kind, keys in watches.items()}, files=PLAYBOOKS)
    subprocess.run([helm(3), "create", project.root / "chart"], check=True)
    project.write(
        {
            "chart/templates/data.yaml": CLAIM % ("data", ""),
            "chart/templates/kept.yaml": CLAIM % ("kept", "helm.sh/resource-policy: keep"),
        }
    )
    project.operator = start_with_roles(project, start_operator)
    return project


def verdict(one):
    """The condition that says whether its work is done."""
    return "Successful" if one.obj["kind"].startswith("Sdk") else "Ready"


def done(one):
    return one.until(lambda obj: is_true(obj, verdict(one)))


def waiting(one, name="data"):
    """Once its run has ended."""
    said = f"aiting for PersistentVolumeClaim {one.namespace}/{name}"
    live = one.until(
        lambda obj: (
            said in says(obj, verdict(one)) and "running" not in obj["status"].get("statebook", {})
        )
    )
    assert not is_true(live, verdict(one))


def make_again(one, spec, cluster, claim):
    """Deletes it, and creates it anew while its old claim is terminating."""
    old = hold(cluster, claim)
    one.delete()
    one.gone()
    cluster.delete(claim)  # the garbage collector takes up to 30 s to learn of a new kind
    one.create(spec)
    return old


@pytest.mark.parametrize(
    ("kind", "client"),
    [
        ("Claim", "get-then-create"),
        ("SdkClaim", "k8s"),
        pytest.param("Claim", "k8s-apply", marks=long),
        pytest.param("Claim", "kubectl apply --server-side", marks=long),
        pytest.param("Claim", "kubectl create", marks=long),
        pytest.param("Once", "k8s", marks=long),
        pytest.param("SdkClaim", "get-then-create", marks=long),
        pytest.param("SdkClaim", "kubectl apply", marks=long),
        pytest.param("SdkClaim", "kubectl create", marks=long),
    ],
)
def test_a_claim_is_made_again_once_the_old_one_has_gone(subject, cluster, namespace, kind, client):
    one, claim = subject(kind), core("PersistentVolumeClaim", "data", namespace)
    done(one.create({"client": client}))
    old = make_again(one, {"client": client}, cluster, claim)
    waiting(one)
    let_go(cluster, claim)
    done(one)
    assert cluster.get(claim)["metadata"]["uid"] != old["metadata"]["uid"]
    assert owner_uids(cluster, claim) == [one.first["metadata"]["uid"]]
    assert len(one.runs) == 3 or "create" in client.split()  # that one fails, and is retried


@pytest.mark.parametrize("kind", ["Claim", "SdkClaim"])
def test_a_child_that_someone_deletes_takes_ready_with_it(subject, cluster, namespace, kind):
    one, claim = subject(kind), core("PersistentVolumeClaim", "data", namespace)
    done(one.create({"client": "get-then-create"}))
    old = hold(cluster, claim)
    cluster.delete(claim)
    waiting(one)
    let_go(cluster, claim)
    cluster.wait_for(claim, lambda live: live["metadata"]["uid"] != old["metadata"]["uid"])
    done(one)


@pytest.mark.parametrize("kind", ["Claim", pytest.param("SdkClaim", marks=long)])
def test_a_strangers_claim_that_was_only_read_is_made_later_and_holds_nothing_up(
    subject, cluster, namespace, kind
):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = core("PersistentVolumeClaim", "data", namespace, spec=spec)
    cluster.delete(hold(cluster, cluster.create(claim)))
    one = subject(kind).create({"client": "get-then-create"})
    done(one)
    let_go(cluster, claim)
    cluster.wait_for(claim, lambda live: live["metadata"]["ownerReferences"])


@long
def test_a_wait_outlasts_a_restart_and_an_edit_still_runs(project, subject, cluster, namespace):
    one, child = subject("Scripted"), core("ConfigMap", "child", namespace)
    cluster.delete(hold(cluster, cluster.create(child)))
    one.cue("Initial", objects=[child], always=True)
    one.create().saying("Ready", f"False/Pending: Waiting for ConfigMap {namespace}/child")
    one.edit(size=2)
    one.after_runs(2)
    project.operator.restart()
    assert record(one.looked_at())["state"] == "Initial"
    assert len(one.runs) == 2
    let_go(cluster, child)
    one.ready()
    assert cluster.get(child)


def test_an_event_names_a_deleted_child_that_is_not_made_again(subject, cluster, namespace):
    lost, remade = (core("ConfigMap", name, namespace) for name in ("lost", "remade"))
    one = subject("Scripted")
    one.cue("Initial", objects=[lost, remade])
    one.cue("Created", objects=[remade], always=True)
    one.create().ready()
    cluster.delete(remade)
    one.after_runs(2)
    cluster.delete(lost)
    [event] = one.event("ChildLost")
    assert f"ConfigMap {namespace}/lost" in event["message"]
    assert "remade" not in event["message"]


@long
@pytest.mark.parametrize("kind", ["Chart", "SdkChart"])
@pytest.mark.parametrize("major", HELM)
def test_a_chart_is_installed_upgraded_deleted_and_installed_again(
    project, subject, cluster, namespace, kind, major
):
    one, spec = subject(kind), {"helm": helm(major), "replicas": 1}
    data, kept = (core("PersistentVolumeClaim", name, namespace) for name in ("data", "kept"))
    workload = core("Deployment", "shop-chart", namespace) | {"apiVersion": "apps/v1"}
    done(one.create(spec))
    one.edit(replicas=2)
    cluster.wait_for(workload, lambda live: live["spec"]["replicas"] == 2)
    done(one)
    releases = cluster.list("Secret", namespace)
    assert [owner_uids(cluster, each) for each in releases] == [[one.first["metadata"]["uid"]]] * 2
    before = cluster.get(kept)["metadata"]["uid"]
    old = make_again(one, spec, cluster, data)
    waiting(one)
    let_go(cluster, data)
    done(one)
    assert cluster.get(data)["metadata"]["uid"] != old["metadata"]["uid"]
    assert cluster.get(workload)["spec"]["replicas"] == 1
    assert (cluster.get(kept)["metadata"]["uid"], owner_uids(cluster, kept)) == (before, [])
    assert owner_uids(cluster, workload) == [one.first["metadata"]["uid"]]
    cluster.delete(workload)
    assert f"{namespace}/shop-chart" in one.event("ChildLost")[0]["message"]
    assert "forbidden" not in project.operator.output
