"""What an operator does when it starts, and what it refuses to start on."""

import json
import os
import socket
import subprocess
import sys
from urllib.request import urlopen

import pytest
import yaml

from statebook.testing.conditions import state
from tests.harness.objects import core, record
from tests.harness.scripted import BASIC, states

CLOSED = {"type": "object", "properties": {"phase": {"type": "string"}}}


def test_a_restart_runs_only_what_was_cut_short_or_changed(
    new_project, start_operator, cluster, namespace
):
    project = new_project(
        {"Basic": {"states": states(*BASIC)}, "Once": {"states": states("Initial")}}
    )
    operator = start_operator(project.watches_file)
    settled, job, cut, drifted = (
        project.subject(kind, namespace, name)
        for kind, name in [("Basic", "a"), ("Once", "b"), ("Basic", "c"), ("Basic", "d")]
    )
    child = core("ConfigMap", "child", namespace, data={"a": "1"})
    drifted.cue("Initial", objects=[child])
    gate = cut.cue("Initial", external_id="half-made", gated=True)
    for one in (settled, job, drifted):
        one.create().ready()
    cut.create()
    gate.reached()
    operator.kill()
    cluster.delete(child)
    operator.restart()

    assert "interrupted" not in record(cut.ready())
    drifted.after_runs(2)
    settled.looked_at()
    job.looked_at()
    assert settled.trail == job.trail == ["Initial/Transition"]
    assert drifted.trail == ["Initial/Transition", "Created/Drift"]
    again = cut.runs[1]
    assert (again["reason"], again["interrupted"], again["external_id"]) == (
        "Retry",
        True,
        "half-made",
    )


def test_a_new_object_goes_before_the_runs_of_a_new_revision(
    new_project, start_operator, namespace
):
    kinds = {"Basic": {"states": states(*BASIC)}, "Once": {"states": states("Initial")}}
    project = new_project(kinds)
    operator = start_operator(project.watches_file, "--max-concurrent-reconciles", "1")
    old = [project.subject("Basic", namespace, f"old{n}").create() for n in range(5)]
    job = project.subject("Once", namespace, "job").create()
    for one in (*old, job):
        one.ready()
    operator.stop()
    # The kind also loses its deletion playbook, and with it the use for its finalizer.
    project.declare({**kinds, "Basic": {"states": states("Initial", "Created"), "vars": {"v": 2}}})
    gates = [one.cue("Created", gated=True) for one in old]
    operator.restart()
    project.cluster.wait_until(lambda: any(len(one.runs) == 2 for one in old))
    new = project.subject("Basic", namespace, "new").create()
    project.cluster.wait_until(
        lambda: 'statebook_queue_depth{priority="urgent"} 1' in metrics(operator)
    )
    for gate in gates:
        gate.open()
    new.ready()
    for one in old:
        one.after_runs(2)
    assert {one.trail[1] for one in old} == {"Created/OperatorChanged"}
    assert sum(one.runs[1]["at"] < new.runs[0]["at"] for one in old) == 1
    assert len(job.runs) == 1
    old[0].delete()
    old[0].gone()
    assert len(old[0].runs) == 2


def metrics(operator):
    with urlopen(f"http://127.0.0.1:{operator.metrics_port}/metrics") as response:
        return response.read().decode()


def test_only_the_named_namespaces_are_served(new_project, start_operator, cluster, namespace):
    needs = {"config": {"kind": "ConfigMap", "name": "settings"}}
    project = new_project(
        {
            "Once": {"states": states("Initial"), "dependencies": needs},
            "Wide": {"states": states("Initial")},
        },
        crds={"Wide": {"scope": "Cluster"}},
    )
    places = [f"{namespace}-{letter}" for letter in "abc"]
    cluster.create([core("Namespace", place) for place in places])
    ignored = project.subject("Once", places[2]).create()
    start_operator(project.watches_file, env={"WATCH_NAMESPACE": f"{places[0]}, {places[1]}"})
    for place in places[:2]:
        one = project.subject("Once", place).create()
        one.saying("Ready", "Waiting for the ConfigMap")
        cluster.create(core("ConfigMap", "settings", place))
        one.ready()
    project.subject("Wide", None).create().ready()
    assert state(ignored.live) is None


def refusal(project, kubeconfig, *flags):
    command = [sys.executable, "-m", "statebook", "run", "--watches-file", project.watches_file]
    ports = ["--metrics-bind-address", "0", "--health-probe-bind-address", "0"]
    environment = {**os.environ, "KUBECONFIG": str(kubeconfig)}
    done = subprocess.run(
        [*command, *ports, *flags], env=environment, capture_output=True, text=True, timeout=120
    )
    assert "Traceback" not in done.stderr
    return done.returncode, done.stderr


def changed_kubeconfig(control_plane, folder, user=None, **cluster_fields):
    config = yaml.safe_load(control_plane.kubeconfig.read_text())
    config["clusters"][0]["cluster"].update(cluster_fields)
    config["users"][0]["user"] = user or config["users"][0]["user"]
    (folder / "kubeconfig").write_text(json.dumps(config))
    return folder / "kubeconfig"


def test_all_that_is_wrong_with_the_crds_is_one_message(new_project, control_plane):
    once = {"states": states("Initial")}
    kinds = {"Closed": once, "Flat": once}
    crds = {"Closed": {"status": CLOSED}, "Flat": {"subresources": {}}}
    project = new_project(kinds, crds=crds, complete=False)
    project.declare({**kinds, "Absent": once})
    status, message = refusal(project, control_plane.kubeconfig)
    assert status == 1
    assert ".status.statebook is not in the schema" in message
    assert "no status subresource" in message
    assert "does not serve Absent" in message
    assert "statebook crds | kubectl apply" in message


@pytest.fixture(scope="module")
def project(new_project):
    needs = {"login": {"kind": "Secret", "name": "login"}}
    return new_project({"Basic": {"states": states(*BASIC), "dependencies": needs}})


def test_missing_permissions_are_named(project, cluster, control_plane, namespace, tmp_path):
    cluster.create(core("ServiceAccount", "nobody", namespace))
    token = cluster.kubectl("create", "token", "nobody", "--namespace", namespace).strip()
    kubeconfig = changed_kubeconfig(control_plane, tmp_path, {"token": token})
    status, message = refusal(project, kubeconfig, "--namespace", namespace)
    assert status == 1
    assert f"patch basics.{project.group}/status in the namespace {namespace}" in message
    assert "get, list, watch secrets" in message
    assert "statebook manifests" in message


def test_a_cluster_that_cannot_be_used_is_named(project, control_plane, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{closed.getsockname()[1]}"
        status, message = refusal(
            project, changed_kubeconfig(control_plane, tmp_path, server=server)
        )
    assert (status, f"cannot reach the cluster at {server}" in message) == (1, True)
    status, message = refusal(
        project, changed_kubeconfig(control_plane, tmp_path, {"token": "old"})
    )
    assert (status, "refuses these credentials" in message) == (1, True)
    status, message = refusal(project, tmp_path / "absent")
    assert (status, "Point KUBECONFIG at a working kubeconfig" in message) == (1, True)


def test_a_mistake_in_the_project_is_found_before_the_cluster_is_touched(new_project, tmp_path):
    project = new_project({"Once": {"states": states("Initial")}})
    status, message = refusal(project, tmp_path / "absent", "--shard", "2/2")
    assert (status, "from 0 to N-1" in message) == (2, True)
    project.declare({"Once": {"states": {"Initial": "stpe.yml"}}})
    status, message = refusal(project, tmp_path / "absent")
    assert (status, "stpe.yml" in message) == (2, True)
