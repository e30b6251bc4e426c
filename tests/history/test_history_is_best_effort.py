"""History under the generated roles, across a kill, and where the cluster will not have it."""

import os

import pytest

from statebook.history.playbook_run import PLAYBOOK_RUNS, decode, encode
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster
from tests.harness.objects import record
from tests.harness.scripted import BASIC, ScriptedProject, states
from tests.history.records import runs, wait_for_runs
from tests.kube.accounts import new_token
from tests.production.installing import manifests, of_kind, token, write_kubeconfig

FLOOD = """
- hosts: localhost
  gather_facts: false
  tasks:
    - ansible.builtin.debug: {msg: "{{ 'x' * 500000 }}"}
      loop: "{{ range(statebook.spec.size * 2) | list }}"
    - ansible.builtin.shell: head -c 3000 /dev/urandom | tr -d '\\200-\\377'; exit 1
"""
WATCHES = {
    "Kept": {"states": states(*BASIC), "history": {"keep": 2}},
    "Flood": {"states": {"Initial": "flood.yml"}, "history": {}},
}
MEGABYTES = int(os.environ.get("FLOOD_MEGABYTES", "4"))
NOT_RECORDED = "Runs go on, but are not recorded"


@pytest.fixture(scope="module")
def project(new_project, history_crd):
    return new_project(WATCHES, files={"flood.yml": FLOOD})


def test_only_a_project_with_history_gets_its_crd_and_roles(project, new_project):
    plain = new_project({"Plain": {"states": states(*BASIC)}})
    assert "playbookruns" not in str(manifests(plain.watches_file))
    crds = of_kind(manifests(project.watches_file), "CustomResourceDefinition")
    assert crds[-1]["metadata"]["name"] == "playbookruns.statebook.dev"


@pytest.mark.long
def test_a_tenant_reads_what_a_killed_operator_left_under_the_generated_roles(
    project, subject, cluster, namespace, tmp_path
):
    objects = manifests(project.watches_file, "--namespace", namespace)
    cluster.apply([obj for obj in objects if obj["kind"] not in ("Deployment", "Namespace")])
    config = write_kubeconfig(cluster, tmp_path / "operator", token(cluster, objects), namespace)
    viewer = write_kubeconfig(cluster, tmp_path / "viewer", new_token(cluster, namespace, "viewer"))
    binding = ("--clusterrole=view", f"--serviceaccount={namespace}:viewer")
    cluster.kubectl("create", "rolebinding", "viewer", "-n", namespace, *binding)
    one = subject("Kept")
    with Operator(project.watches_file, config) as operator:
        operator.start()
        one.create().ready()
        one.cue("Created", gated=True)
        one.edit(size=2)
        cluster.wait_until(lambda: runs(cluster, one.first)[1].status.result == "Running")
        operator.kill()
        one.annotate("cancel", record(one.live)["running"]["id"])
        operator.start()
        one.saying("Stalled", "cancelled")
        wait_for_runs(cluster, one.first, "Succeeded", "Interrupted")
        one.annotate("reconcile-at", "now")
        wait_for_runs(cluster, one.first, "Interrupted", "Succeeded")
        assert one.trail == ["Initial/Transition", "Created/SpecChanged", "Created/Requested"]
        table = cluster.kubectl("--kubeconfig", str(viewer), "get", "playbookruns", "-n", namespace)
        assert "Interrupted" in table
        one.delete()
        one.gone()
        wait_for_runs(cluster, one.first)
        assert "forbidden" not in operator.output


@pytest.mark.long
def test_a_flood_of_output_leaves_a_small_record_that_ends_with_the_failure(
    project, subject, cluster, start_operator
):
    start_operator(project.watches_file, "--timing=retry=1h")
    one = subject("Flood").create({"size": MEGABYTES})
    cluster.wait_for(one.obj, lambda obj: record(obj)["lastRun"], timeout=600)
    (run,) = wait_for_runs(cluster, one.first, "Failed")
    stored = encode(run, "a", "b")
    assert (len(str(stored)) < 100_000, decode(stored)) == (True, run)
    assert "failed=1" in "".join(run.status.output.tail[-3:])


@pytest.mark.long
def test_without_the_crd_or_the_permission_runs_go_on_after_one_warning(tmp_path, servers):
    with ControlPlane() as control_plane:
        cluster = Cluster(control_plane)
        project = ScriptedProject(cluster, tmp_path, {"Kept": WATCHES["Kept"]})
        objects = manifests(project.watches_file, "--namespace", "default")
        for role in of_kind(objects, "ClusterRole"):
            role["rules"] = [r for r in role["rules"] if PLAYBOOK_RUNS.plural not in r["resources"]]
        cluster.apply([obj for obj in objects if "Role" in obj["kind"] or "Account" in obj["kind"]])
        limited = write_kubeconfig(cluster, tmp_path / "limited", token(cluster, objects))
        for config, cause in ((limited, "is forbidden"), (control_plane.kubeconfig, "CRD")):
            with Operator(project.watches_file, config) as operator:
                operator.start()
                one = project.subject("Kept", "default").create()
                one.ready()
                one.edit(size=2)
                one.ready()
                assert cause in one.event("NotRecorded")[0]["message"]
                one.delete()
                one.gone()
                assert operator.output.count(" WARN") == operator.output.count(NOT_RECORDED) == 1
