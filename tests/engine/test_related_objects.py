"""One kind depends on another: it waits for it, follows it, and is deleted before it."""

import pytest

from statebook.lifecycle.related import user_groups
from tests.harness.objects import core, is_true, record, says
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    project = new_project(
        {kind: {"states": states(*BASIC)} for kind in ("Host", "Guest", "Lodger")}
    )
    host = {"apiVersion": f"{project.group}/v1", "kind": "Host", "nameFrom": "spec.host"}
    kept = {"waitFor": "Ready", "protect": "always"}
    keys = {
        "Host": {
            "dependencies": {"host": host | kept | {"optional": True}},
            "watchChildStatus": ["Service"],
        },
        "Guest": {"dependencies": {"host": host | kept | {"fields": ["status.endpoint"]}}},
        "Lodger": {
            "dependencies": {
                "key": {"kind": "Secret", "nameFrom": "spec.key", "protect": "namespace"},
                "home": {"apiVersion": "v1", "kind": "Namespace", "name": "kube-public"},
                "rules": {"kind": "ConfigMap", "name": project.name, "namespace": "kube-public"},
            }
        },
    }
    project.declare({kind: {"states": states(*BASIC), **more} for kind, more in keys.items()})
    project.cluster.create(core("ConfigMap", project.name, "kube-public", data={"a": "b"}))
    start_operator(project.watches_file, QUICK_RETRIES)
    return project


def test_a_user_waits_for_its_parent_follows_its_fields_and_goes_first(subject):
    host, guest, late = subject("Host", "h"), subject("Guest", "g"), subject("Guest", "late")
    guest.create({"host": "h"}).saying("Ready", 'Waiting for the Host "h" in')
    gate = host.cue("Initial", gated=True, status={"endpoint": "old"})
    host.create()
    guest.saying("Ready", "to be Ready.")
    assert guest.runs == []
    gate.open()
    guest.ready()
    assert guest.runs[0]["dependencies"]["host"]["status"]["endpoint"] == "old"

    host.edit(size=2)
    host.after_runs(2)
    host.cue("Updated", status={"endpoint": "new"})
    host.annotate("reconcile-at", "now")
    guest.after_runs(2)
    assert guest.trail == ["Initial/Transition", "Created/DependencyChanged"]
    assert guest.runs[1]["dependencies"]["host"]["status"]["endpoint"] == "new"

    host.delete()
    host.saying("Ready", f"Waiting for its users to be deleted: Guest {guest.namespace}/g.")
    late.create({"host": "h"}).saying("Ready", "which is being deleted")
    assert is_true(guest.looked_at(), "Ready")
    gate = guest.cue("DeletionRequested", gated=True)
    guest.delete()
    gate.reached()
    assert len(host.runs) == 3
    gate.open()
    host.gone()
    assert (host.trail[3:], late.runs) == (["DeletionRequested/Transition"], [])


def test_a_user_that_switches_keeps_its_former_parent_until_that_is_applied(subject):
    old, new, guest = subject("Host", "old"), subject("Host", "new"), subject("Guest")
    old.create()
    guest.create({"host": "old"}).ready()
    guest.edit(host="new")
    guest.saying("Ready", 'Waiting for the Host "new"')
    assert [use["name"] for use in record(guest.live)["uses"]] == ["old"]
    new.create()
    guest.ready()
    assert user_groups(new.live)
    freed = old.until(lambda obj: not user_groups(obj))
    assert "annotations" not in freed["metadata"]


def test_a_cycle_is_named_on_each_object_in_it_and_passes_with_an_edit(subject, project):
    a, b = subject("Host", "a").create({"host": "b"}), subject("Host", "b").create({"host": "a"})
    title = f"Host.{project.group} {a.namespace}"
    a.saying("Stalled", f"{title}/a -> {title}/b -> {title}/a")
    b.saying("Stalled", f"{title}/b -> {title}/a -> {title}/b")
    assert a.runs == b.runs == []
    b.edit(host=None)
    a.until(lambda obj: is_true(obj, "Ready"))


def test_a_secret_can_be_replaced_but_outlasts_its_users_in_a_deleted_namespace(subject, cluster):
    lodger = subject("Lodger")
    secret = cluster.create(core("Secret", "key", lodger.namespace, stringData={"k": "first"}))
    lodger.create({"key": "key"}).ready()
    given = lodger.runs[0]["dependencies"]
    assert (given["rules"], given["home"]["kind"]) == ({"a": "b"}, "Namespace")
    cluster.delete(secret)
    cluster.wait_gone(secret)
    secret = cluster.create(core("Secret", "key", lodger.namespace, stringData={"k": "second"}))
    lodger.after_runs(2)

    gate = lodger.cue("DeletionRequested", gated=True)
    cluster.delete(core("Namespace", lodger.namespace))
    cluster.delete(secret)
    cluster.wait_for(secret, lambda obj: "Lodger" in str(obj["metadata"]["annotations"].values()))
    gate.open()
    cluster.wait_gone(secret)
    assert (lodger.trail[2:], lodger.live) == (["DeletionRequested/Transition"], None)


def test_a_childs_status_runs_the_playbook_of_the_present_state(subject, cluster):
    host = subject("Host")
    spec = {"type": "LoadBalancer", "ports": [{"port": 80}]}
    service = core("Service", "front", host.namespace, spec=spec)

    def publish(ip):
        status = {"status": {"loadBalancer": {"ingress": [{"ip": ip}]}}}
        cluster.request("PATCH", f"{cluster.path(service)}/status", status)

    host.cue("Initial", objects=[service], next_state="Initial", requeue_after="1h")
    host.create().after_runs(1)
    assert says(host.looked_at(), "State").startswith("True/Initial")
    publish("192.0.2.1")
    host.ready()
    publish("192.0.2.2")
    host.after_runs(3)
    host.looked_at()
    assert host.trail == ["Initial/Transition", "Initial/ChildChanged", "Created/ChildChanged"]
