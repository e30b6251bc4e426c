"""A project takes up history and cancelling while it still has the release's roles and CRDs."""

import pytest
import yaml

from statebook.history.installation import playbook_run_crd
from tests.harness.objects import is_true, record
from tests.harness.scripted import BASIC, ScriptedProject, states
from tests.history.records import stored_runs
from tests.production.installing import manifests, token, write_kubeconfig

pytestmark = pytest.mark.long

FAILS = "- {hosts: localhost, gather_facts: false, tasks: [{fail: {msg: no room}}]}"
WATCHES = {"Kept": {"states": states(*BASIC)}, "Sdk": {"playbook": "fails.yml"}}


def test_cancelling_works_and_history_waits_for_its_rights_after_one_warning(
    release, start_operator, cluster, namespace, tmp_path
):
    project = ScriptedProject(cluster, tmp_path, WATCHES, files={"fails.yml": FAILS})
    where = ("--name", project.name, "--namespace", namespace)
    printed = release.statebook("manifests", "--image=example.com/op:1", *where, cwd=project.root)
    left_out = ("Deployment", "Namespace")
    installed = [obj for obj in yaml.safe_load_all(printed) if obj["kind"] not in left_out]
    cluster.apply([*installed, playbook_run_crd()])
    project.declare({kind: watch | {"history": {}} for kind, watch in WATCHES.items()})
    config = write_kubeconfig(cluster, tmp_path / "config", token(cluster, installed), namespace)
    operator = start_operator(project.watches_file, "--timing=retry=10m", kubeconfig=config)

    one, sdk = project.subject("Kept", namespace), project.subject("Sdk", namespace, "sdk")
    gate = one.cue("Initial", gated=True, external_id="db-1")
    one.create()
    gate.reached()
    one.annotate("cancel", record(one.live)["running"]["id"])
    assert record(one.saying("Stalled", "cancelled"))["externalId"] == "db-1"
    assert "is forbidden" in one.event("NotRecorded")[0]["message"]
    sdk.create().saying("Failure", "no room")
    sdk.annotate("cancel", operator.output.split(f"{namespace}/sdk ")[1][:8])
    sdk.until(lambda obj: is_true(obj, "statebook.dev/Cancelled"))
    assert operator.output.count("Runs go on, but are not recorded") == 1
    assert not stored_runs(cluster, one.first)

    cluster.apply([obj for obj in manifests(project.watches_file, *where) if "Role" in obj["kind"]])
    ask = ("--kubeconfig", str(config), "auth", "can-i", "--list")
    cluster.wait_until(lambda: "playbookruns" in cluster.kubectl(*ask))
    one.annotate("reconcile-at", "now")
    one.ready()
    cluster.wait_until(lambda: cluster.runs(one.first)[-1].status.result == "Succeeded")
