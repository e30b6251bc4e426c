"""One operator runs the whole sample project."""

import base64
import json
import urllib.request

import pytest

from statebook.testing.conditions import condition
from tests.harness.objects import core, is_true, says
from tests.sdk.kubelet import exec_endpoint

PERIOD = "ansible.sdk.operatorframework.io/reconcile-period"
VERBOSITY = "ansible.sdk.operatorframework.io/verbosity"


@pytest.fixture(scope="module")
def sample(new_sample):
    sample = new_sample()
    sample.start("--max-concurrent-reconciles=4", COLOUR="teal")
    return sample


def cluster_role(name):
    return core("ClusterRole", name) | {"apiVersion": "rbac.authorization.k8s.io/v1"}


def encoded(obj):
    return base64.b64encode(json.dumps(obj).encode()).decode()


def marks(obj):
    annotations = obj["metadata"].get("annotations", {})
    return [annotations.get(f"operator-sdk/primary-resource{end}") for end in ("", "-type")]


def test_a_kind_with_states_runs_beside_the_others(subject, cluster):
    assert cluster.wait_ready(subject("Modern").create({"size": 1}).obj)


def test_variables_are_spelt_and_ranked_as_in_operator_sdk(sample, subject, namespace):
    spec = {"maxHTTPConns": 5, "nodePools": [{"egressIPs": ["a"]}], "tier": "spec", "id": "007"}
    probe = subject("Probe").create(spec)
    given, whole = probe.run(1), f"_{sample.group}_probe".replace(".", "_").replace("-", "_")
    assert (given["max_http_conns"], given["id"]) == (5, "007")
    assert given["node_pools"] == [{"egress_ips": ["a"]}]
    assert given["ansible_operator_meta"] == {"name": "one", "namespace": namespace}
    assert given[whole]["spec"] == given[f"{whole}_spec"] == probe.first["spec"]
    assert given[whole]["metadata"]["finalizers"] == ["example.com/probe"]
    assert (given["tier"], given["greeting"], given["shards"]) == ("from-vars", "hello one", 3)
    assert probe.runs[0]["colour"] == "teal"
    probe.delete()
    probe.gone()
    assert [run["vars"]["tier"] for run in probe.runs] == ["from-vars", "finalizer of one"]


def test_an_object_sets_nothing_of_ansibles_and_its_text_stays_text(sample, subject, cluster):
    spec = {
        "ansibleConnection": "no_such_plugin",
        "ansible_python_interpreter": "/no/such/python",
        "ansibleOperatorMeta": {"name": "other"},
        "inventory_hostname": "other",
        "sum": "{{ 6 * 7 }}",
        "not.a.name": 1,
        "class": "gold",
    }
    probe = subject("Probe").create(spec, annotations={VERBOSITY: "1 --check", PERIOD: "soon"})
    probe.succeeded()
    given = probe.run(1)
    assert (given["ansible_connection"], given["inventory_hostname"]) == ("local", "localhost")
    assert (given["sum"], given["class"], probe.runs[0]["verbosity"]) == ("{{ 6 * 7 }}", "gold", 0)
    assert "cannot set ansible_connection, " in sample.operator.output
    cluster.wait_until(lambda: len(cluster.events(probe.first)) == 2)
    assert all("is ignored" in event["message"] for event in cluster.events(probe.first))


def test_the_switches_of_an_entry_turn_the_defaults_round(subject, cluster, namespace):
    child = core("ConfigMap", "child", namespace)
    plain = subject("Plain").create({"camelCase": "{{ 6 * 7 }}", "child": encoded(child)})
    assert str(plain.run(1)["camelCase"]) == "42"
    cluster.wait_until(lambda: cluster.get(child))
    plain.patch(metadata={"annotations": {VERBOSITY: "3"}})
    plain.run(2)
    assert [run["verbosity"] for run in plain.runs] == [0, 3]
    assert "status" not in plain.live


def test_conditions_follow_a_failure_and_the_retry_that_mends_it(subject):
    probe = subject("Probe").create({"does": "fail"})
    failed = probe.until(lambda obj: is_true(obj, "Failure"))
    assert says(failed, "Failure") == (
        'True/Failed: task "Need the gate" (playbooks/probe/fail.yml:9) failed: the gate is shut'
    )
    assert condition(failed, "Failure")["ansibleResult"]["failures"] == 1
    assert [condition(failed, name)["status"] for name in ("Running", "Successful")] == [
        "False"
    ] * 2
    probe.gate.touch()
    mended = probe.succeeded(runs=2)
    assert says(mended, "Running") == "True/Successful: Awaiting next reconciliation"
    assert says(mended, "Failure") == "False/: "
    recap = condition(mended, "Running")["ansibleResult"]
    assert (recap["failures"], recap["changed"], recap["ok"] > 1) == (0, 1, True)
    assert list(mended["status"]) == ["conditions"]


def test_an_edit_or_deletion_during_a_run_is_acted_on_after_it(subject, cluster):
    edited, deleted = (subject("Probe", name).create({"does": "wait"}) for name in ("a", "b"))
    cluster.wait_until(lambda: edited.at_gate() and deleted.at_gate())
    assert says(edited.live, "Running") == "True/Running: Running reconciliation"
    edited.patch(spec={"size": 2})
    deleted.delete()
    edited.gate.touch()
    deleted.gate.touch()
    assert edited.run(2)["size"] == 2
    deleted.gone()
    assert deleted.run(2)["tier"] == "finalizer of b"


def test_children_are_owned_and_only_a_watched_change_starts_a_run(
    sample, subject, cluster, namespace
):
    secret, far = core("Secret", "key", namespace), core("ConfigMap", namespace, "default")
    role, applied = cluster_role(namespace), core("ConfigMap", "applied", namespace)
    others = [{"object": json.dumps(obj)} for obj in (secret, far, role)]
    others.append({"object": json.dumps(applied), "serverSide": True})
    cache = subject("Cache").create({"size": 1, "others": others})
    done, settings = cache.succeeded(), core("ConfigMap", "one", namespace)
    assert (str(done["status"]["size"]), says(done, "Warm")) == ("1", "True/Filled: ")
    for near in (settings, secret):
        assert cluster.get(near)["metadata"]["ownerReferences"][0]["uid"] == done["metadata"]["uid"]
    for other in (far, role):
        assert marks(cluster.get(other)) == [f"{namespace}/one", f"Cache.{sample.group}"]
    assert "ownerReferences" not in cluster.get(applied)["metadata"]

    for unwatched in (secret, role, applied):
        cluster.delete(unwatched)
    cache.patch(metadata={"annotations": {"a": "b"}, "labels": {"a": "b"}})
    cluster.patch(cache.obj, {"status": {"size": 9}}, "status")
    subject("Probe", "later").create({}).succeeded()
    assert len(cache.runs) == 1

    cluster.delete(far)
    cache.succeeded(runs=2)
    assert cluster.get(far)
    cluster.patch(settings, {"metadata": {"annotations": {"example.com/made-by": "hand"}}})
    cache.succeeded(runs=3)
    assert cluster.get(settings)["metadata"]["annotations"] == {"example.com/made-by": "cache"}
    cache.delete()
    cache.gone()
    assert [run["vars"].get("state") for run in cache.runs][3:] == ["absent"]
    assert cluster.get(far) is None


def test_a_collections_role_with_a_closed_status_repairs_a_cluster_scoped_child(
    subject, cluster, namespace
):
    role = cluster_role(namespace)
    tenant = subject("Tenant").create({"child": encoded(role)})
    assert tenant.succeeded()["status"] == {
        "conditions": [
            {"type": "Running", "status": "True"},
            {"type": "Successful", "status": "True"},
            {"type": "Failure", "status": "False"},
        ]
    }
    cluster.delete(role)
    cluster.wait_until(lambda: cluster.get(role))
    assert len(tenant.runs) == 2


def test_the_period_repeats_a_run_and_an_annotation_overrides_it(subject):
    still = subject("Clock", "still").create(annotations={PERIOD: "0s"})
    still.succeeded()
    ticking = subject("Clock").create()
    ticking.run(2)
    ticking.delete()
    assert len(still.runs) == 1


def test_a_built_in_kind_runs_when_selected_and_is_finalized_when_no_longer(sample, subject):
    label = f"{sample.group}/watched"
    other, config = subject("ConfigMap", "other").create(), subject("ConfigMap").create()
    config.patch(metadata={"labels": {label: "yes"}})
    assert config.run(1)["__configmap_spec"] == {}
    config.patch(data={"camelCase": "1"})
    assert config.run(2)["__configmap"]["data"] == {"camelCase": "1"}
    config.patch(metadata={"labels": {label: None}})
    config.delete()
    config.gone()
    assert (len(config.runs), other.runs, other.live) == (3, [], other.first)


def test_requeue_after_asks_for_a_run_and_holds_success_and_the_finalizer_back(subject):
    making = subject("Probe", "making").create({"does": "requeue"})
    ending = subject("Probe", "ending").create({"finallyDoes": "requeue"})
    making.run(2)
    assert not is_true(making.live, "Successful")
    making.gate.touch()
    making.succeeded()
    ending.succeeded()
    ending.delete()
    ending.run(3)
    assert ending.live
    ending.gate.touch()
    ending.gone()


def test_a_failed_finalizer_keeps_the_object(subject):
    probe = subject("Probe").create({"finallyDoes": "fail"}, finalizers=["example.com/other"])
    probe.succeeded()
    probe.delete()
    failed = probe.until(lambda obj: is_true(obj, "Failure"))
    assert "example.com/probe" in failed["metadata"]["finalizers"]
    probe.gate.touch()
    assert probe.until(lambda obj: obj["metadata"]["finalizers"] == ["example.com/other"])


def test_a_playbook_posts_events_and_metrics(sample, subject, cluster, namespace):
    subject("Probe").create({"does": "report"}).succeeded()
    event = cluster.get(core("Event", "one-hello", namespace))
    assert (event["message"], event["metadata"].get("ownerReferences")) == ("hello one", None)
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{sample.operator.metrics_port}/metrics") as answer:
        lines = answer.read().decode().splitlines()
    assert "probes_greeted 2.0" in lines
    assert any(line.startswith('statebook_runs_total{kind="Probe"') for line in lines)


def test_exec_and_copy_pass_through_the_proxy(subject, cluster, namespace):
    probe, node = subject("Probe"), core("Node", namespace)
    with exec_endpoint() as port:
        status = {"addresses": [{"type": "InternalIP", "address": "127.0.0.1"}]}
        cluster.create(
            node | {"status": status | {"daemonEndpoints": {"kubeletEndpoint": {"Port": port}}}}
        )
        try:
            spec = {"nodeName": namespace, "containers": [{"name": "shell", "image": "none"}]}
            cluster.wait_until(lambda: cluster.get("ServiceAccount", "default", namespace))
            cluster.create(core("Pod", "shell", namespace, spec=spec))
            probe.create({"does": "exec", "inside": str(probe.folder)})
            ended = probe.until(lambda obj: condition(obj, "Failure"))
        finally:
            probe.delete()
            cluster.delete(node)
    assert says(ended, "Failure") == "False/: "
    assert (probe.folder / "copied").read_text() == "copied through"
