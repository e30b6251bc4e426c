"""All of change control, for an operator that has only what `statebook manifests` gives it."""

import pytest

from tests.changes.controlled import EVERY_CHANGE, FILES, controlled
from tests.changes.explaining import explain
from tests.harness.objects import core, is_true, record
from tests.harness.project import QUICK_RETRIES
from tests.production.approving import Person, approval, install, role_named
from tests.production.installing import token, write_kubeconfig
from tests.production.replicas import metric

pytestmark = pytest.mark.long

CANARY = {"ring": "canary"}
WRITES = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create", "patch"]}]


def watches(release):
    rollout = {"first": {"matchLabels": CANARY}}
    keys = {"approval": {"for": EVERY_CHANGE}, "drift": "report", "rollout": rollout}
    return {"Gated": controlled(**keys, permissions=WRITES, vars={"release": release})}


@pytest.fixture
def project(new_project):
    return new_project(watches(1), files=FILES)


def test_objects_are_previewed_approved_rolled_out_and_deleted(
    project, subject, cluster, namespace, start_operator, tmp_path
):
    home = cluster.create(core("Namespace", f"{namespace}-op"))["metadata"]["name"]
    objects = install(project, "--namespace", home, "--watch-namespace", namespace)
    config = write_kubeconfig(cluster, tmp_path / "config", token(cluster, objects), home)
    flags = (QUICK_RETRIES, f"--namespace={namespace}")
    approver = Person(cluster, project.name, role_named(objects, ".approver"), namespace=namespace)
    canary, other = subject("Gated", "canary").create(labels=CANARY), subject("Gated").create()
    itself = Person(cluster, f"system:serviceaccount:{home}:gated-{project.name}-example-com")
    cluster.wait_until(lambda: "verb approve" in itself.editing(other.obj, approval("a1")))
    assert "a preview of Initial to make a plan, due now" in explain(project, other)
    operator = start_operator(project.watches_file, *flags, kubeconfig=config)

    def approve(one, besides=None):
        plan = one.waiting(besides)
        approver.request("PATCH", cluster.path(one.obj), approval(plan["id"]))
        return plan

    other.waiting(), canary.waiting()
    cluster.wait_until(lambda: metric(operator, "statebook_objects_awaiting_approval") == 2)
    for one in (canary, other):
        approve(one)
        one.applied("1 -")

    cluster.patch(other.child, {"data": {"size": "by hand"}})
    other.saying("Drifted", "True/Differs")
    cluster.wait_until(lambda: metric(operator, "statebook_objects_drifted") == 1)
    assert canary.preview().get("changed", 0) == 0
    cluster.wait_until(lambda: any(run.spec.preview for run in cluster.runs(canary.live)))

    canary.leave_note("upstream", "outdated")  # so that its plan is not to do nothing
    project.declare(watches(2))
    operator.restart()
    waits = f"none until plan {canary.waiting()['id']}"
    assert waits in explain(project, canary)
    assert approve(other)["changes"] == ["Revision"]
    assert is_true(other.saying("State", "Waiting for its turn in the rollout"), "Ready")
    assert (len(other.real_runs), other.child["data"]) == (1, {"size": "by hand"})
    told = explain(project, other)
    assert "held back: Waiting for its turn" in told
    assert f"First, and unfinished: {namespace}/canary" in told
    approve(canary)
    revision = project.load().watches[0].revision
    other.until(lambda obj: record(obj)["tracker"]["revision"] == revision)
    assert canary.real_runs[1]["at"] < other.real_runs[1]["at"]
    assert other.child["data"] == {"size": "1x"}

    other.delete()
    approve(other)
    other.gone()
    assert other.upstream is None
    assert "forbidden" not in operator.output.lower()
    assert "missing permission" not in operator.output
