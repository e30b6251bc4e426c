"""The commands for runs, where the run's id, or its operator, does not stay put."""

import subprocess
import sys

import pytest

from statebook.history.installation import playbook_run_crd
from tests.harness.objects import is_true
from tests.harness.scripted import BASIC, states
from tests.history.records import runs, stored_runs, wait_for_runs

pytestmark = pytest.mark.long

SDK = """
- hosts: localhost
  gather_facts: false
  vars: {mine: "{{ notes }}/{{ ansible_operator_meta.namespace }}.{{ ansible_operator_meta.name }}"}
  tasks:
    - {shell: "echo 1 >> {{ mine }}/runs", changed_when: false}
    - gate: {path: "{{ mine }}/gate"}
      when: (mine ~ '/gated') is exists
    - set_fact: {statebook_requeue_after: 1s}
      when: size == 2
"""
WATCHES = {
    "Kept": {"states": states(*BASIC), "history": {}},
    "Plain": {"states": states(*BASIC)},
    "Sdk": {"playbook": "sdk.yml", "history": {}},
    "Full": {"playbook": "sdk.yml", "history": {"keep": 1}},
}


@pytest.fixture(scope="module")
def project(new_project, start_operator, cluster):
    cluster.apply([playbook_run_crd()])
    project = new_project(WATCHES, files={"sdk.yml": SDK})
    project.operator = start_operator(project.watches_file, "--max-concurrent-reconciles=4")
    return project


def target(one):
    group = one.obj["apiVersion"].partition("/")[0]
    return f"{one.obj['kind']}.{group}/{one.name}", "-n", one.namespace


def test_waiting_goes_on_with_the_run_that_repeats_an_interrupted_one(
    subject, project, cluster, request
):
    def start(one, *words):
        command = [sys.executable, "-m", "statebook", *words, *target(one)]
        command += [f"--kubeconfig={cluster.control_plane.kubeconfig}"]
        process = subprocess.Popen(command, text=True, stdout=subprocess.PIPE)
        request.addfinalizer(process.kill)
        return process

    kept, plain, sdk = (subject(kind, kind.lower()).create() for kind in ("Kept", "Plain", "Sdk"))
    plain.ready()
    for one in (kept, sdk):
        wait_for_runs(cluster, one.first, "Succeeded")
    sdk.leave_note("gated", "")
    kept.cue("Created", gated=True)
    gate = plain.cue("Created", gated=True)
    words = ("reconcile", "--wait", "--start-timeout=5m")
    commands = {one: start(one, *words) for one in (kept, plain, sdk)}
    gate.reached()
    for one in (kept, sdk):
        cluster.wait_until(lambda one=one: "gate" in runs(cluster, one.first)[-1].status.task)
    following = start(kept, "logs", "--follow")
    assert "Created, Requested" in following.stdout.readline()
    project.operator.kill()
    sdk.leave_note("gate", "")
    project.operator.start()
    for one, waiting in commands.items():
        printed = waiting.communicate(timeout=120)[0]
        assert (waiting.returncode, printed.count(": Interrupted")) == (0, 1), printed
        assert ": Succeeded" in printed.splitlines()[-1]
        assert printed.count("PLAY [localhost]") == (0 if one is plain else 2)
    assert (following.wait(timeout=120), ": Interrupted" in following.stdout.read()) == (0, True)


def test_an_sdk_entry_is_cancelled_between_polls_that_history_has_no_room_for(
    subject, cluster, on_cluster
):
    one = subject("Full").create({"size": 2})
    cluster.wait_until(lambda: len(one.runs) >= 3)
    said = on_cluster("cancel", *target(one))
    assert (said.status, said.out.startswith("Cancelled")) == (0, True), said.err
    one.until(lambda obj: is_true(obj, "statebook.dev/Cancelled"))
    cluster.wait_until(lambda: runs(cluster, one.first)[-1].status.result != "Running")
    assert "nothing was changed" in on_cluster("cancel", *target(one)).out


def test_the_name_of_any_record_leads_to_its_output(subject, cluster, on_cluster):
    one = subject("Kept")
    one.cue("Initial", requeue_after="1s")
    one.cue("Created", requeue_after="1s", always=True)
    one.create()

    def shared():
        return [r for r in stored_runs(cluster, one.first) if "routine" in r["metadata"]["name"]]

    name = cluster.wait_until(shared)[0]["metadata"]["name"]
    one.drop_cues()
    told = on_cluster("logs", f"playbookrun/{name}", "-n", one.namespace)
    assert f"statebook logs kept/one --run {name} -n {one.namespace}" in told.err
    assert "Created, Poll" in on_cluster("logs", *target(one), "--run", name).out
