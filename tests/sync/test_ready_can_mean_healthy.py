"""With `wait`, a VidraResource is Ready only when its objects work."""

import pytest

from tests.sync.applying import definition, finish, job, workload
from tests.sync.project import config_map

NEVER_READY = {"statebook.dev/pod-ready": "false"}


def unready(obj):
    obj["spec"]["template"]["metadata"]["annotations"] = NEVER_READY
    return obj


def is_healthy(result):
    assert not result["failed"], result["msg"]
    return result["look_again"] is None


@pytest.mark.parametrize("kind", ["Deployment", "StatefulSet"])
def test_a_workload_is_awaited_until_its_new_pods_are_there(cluster, applier, namespace, kind):
    assert not is_healthy(applier(workload(kind), wait=True))
    cluster.wait_until(lambda: is_healthy(applier(workload(kind), wait=True)))
    assert "waiting" not in cluster.get("VidraResource", "app", namespace)["status"]

    stuck = unready(workload(kind))
    assert not is_healthy(applier(stuck, wait=True))
    cluster.wait_for(applier.placed(stuck), lambda live: live["status"]["observedGeneration"] == 2)
    assert f"Waiting for {kind} {namespace}/web" in applier(stuck, wait=True)["msg"]
    assert is_healthy(applier(stuck))


def test_a_daemon_set_is_awaited_on_every_node(cluster, applier):
    agent = workload("DaemonSet")
    assert not is_healthy(applier(agent, wait=True))
    status = {"observedGeneration": 1, "desiredNumberScheduled": 2, "updatedNumberScheduled": 2}
    cluster.patch(applier.get(agent), {"status": status | {"numberAvailable": 1}}, "status")
    assert "1 of 2 pods are available" in applier(agent, wait=True)["msg"]
    cluster.patch(applier.get(agent), {"status": {"numberAvailable": 2}}, "status")
    assert is_healthy(applier(agent, wait=True))


def test_the_timeout_names_what_is_late_and_an_edit_starts_it_again(cluster, applier, namespace):
    objects = (job(), config_map("a"), job("unawaited", notes={"sync.statebook.dev/wait": "false"}))
    applier.ok(*objects, wait=True, timeout="1h30m")
    app = cluster.get("VidraResource", "app", namespace)
    cluster.patch(app, {"status": {"waiting": {"since": "2020-01-01T00:00:00Z"}}}, "status")
    for _ in range(2):
        result = applier.run(app)
        late = f"Timed out after 1h30m waiting for Job {namespace}/migrate: it has not finished."
        assert (result["failed"], result["msg"]) == (True, late)
    assert not is_healthy(applier(*objects, config_map("b"), wait=True, timeout="1h30m"))


def test_a_job_deletes_itself_only_once_it_was_seen_to_succeed(cluster, applier):
    good, bad = (job(name, ttlSecondsAfterFinished=0) for name in ("good", "bad"))
    assert not is_healthy(applier(good, bad, wait=True))
    assert "ttlSecondsAfterFinished" not in applier.get(good)["spec"]
    finish(cluster, applier.get(good))
    finish(cluster, applier.get(bad), succeeded=False)
    result = applier(good, bad, wait=True)
    assert result["failed"]
    assert result["msg"].endswith("/bad has failed: too many tries.")
    assert "ttlSecondsAfterFinished" not in applier.get(bad)["spec"]
    live = applier.get(good)
    assert live["spec"]["ttlSecondsAfterFinished"] == 0
    cluster.delete(live)
    cluster.wait_gone(live)
    assert is_healthy(applier(good, wait=True))
    assert applier.get(good) is None


def test_a_custom_resource_has_to_say_ready_of_its_present_spec(cluster, applier, namespace):
    def inner(text):
        spec = {"manifest": text}
        head = {"apiVersion": "sync.statebook.dev/v1alpha1", "kind": "VidraResource"}
        return head | {"metadata": {"name": "inner"}, "spec": spec}

    def say(status, kind="Ready"):
        said = {"type": kind, "status": status, "reason": "Said", "message": "the disk is full"}
        said |= {"observedGeneration": 1, "lastTransitionTime": "2030-01-01T00:00:00Z"}
        change = {"status": {"conditions": [said], "observedGeneration": 1}}
        cluster.patch(applier.get(inner("")), change, "status")

    assert not is_healthy(applier(inner(""), wait=True))
    say("False")
    assert "inner: the disk is full" in applier.ok(inner(""), wait=True)["msg"]
    say("True", "Stalled")
    assert applier(inner(""), wait=True)["failed"]
    say("True")
    assert is_healthy(applier(inner(""), wait=True))
    assert "has not seen the last change" in applier.ok(inner("# edited"), wait=True)["msg"]


@pytest.mark.parametrize("reports", [True, False])
def test_a_resource_without_a_status_is_awaited_if_its_kind_has_one(applier, namespace, reports):
    group = f"{namespace}.example.com"
    kind = definition(group, subresources={"status": {}} if reports else {})
    widget = {"apiVersion": f"{group}/v1", "kind": "Widget", "metadata": {"name": "w"}}
    assert is_healthy(applier(kind, widget, wait=True)) != reports
