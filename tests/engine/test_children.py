"""Children: owned, recorded, watched and let go, with the real garbage collector."""

import pytest

from statebook.testing.conditions import is_ready
from tests.harness.objects import core, record
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states

STAMPS = """
- hosts: localhost
  gather_facts: false
  tasks:
    - note_run: {folder: "{{ notes }}", input: "json:{{ statebook | to_json }}"}
    - kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: child, namespace: "{{ statebook.namespace }}"}
          data: {at: "t{{ now().isoformat() }}"}
"""
STAMPING = {"Initial": "stamps.yml", "Created": "stamps.yml"}


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    project = new_project(
        {
            "Basic": {"states": states(*BASIC)},
            "Light": {"states": states("Initial", "Created")},
            "Blind": {"states": states(*BASIC), "watchDependentResources": False},
            "Stamper": {"states": STAMPING},
        },
        files={"stamps.yml": STAMPS},
    )
    start_operator(project.watches_file, QUICK_RETRIES)
    return project


def owners(cluster, obj):
    return [owner["name"] for owner in cluster.get(obj)["metadata"].get("ownerReferences", [])]


def config(namespace, name="child", **metadata):
    return core("ConfigMap", name, namespace, metadata, data={"a": "1"})


def makes(one, *objects):
    for name in ("Initial", "Created", "Updated"):
        one.cue(name, objects=objects, always=True, checksums={"a": "1"})
    return one


def test_an_edited_or_deleted_child_is_repaired_without_a_flap(subject, cluster, namespace):
    child = core("Secret", "child", namespace, stringData={"password": "child-secret"})
    one = makes(subject("Basic"), child).create()
    one.ready()
    original = cluster.get(child)["data"]
    cluster.patch(child, {"metadata": {"annotations": {"not": "content"}}})
    one.looked_at()
    cluster.patch(child, {"stringData": {"password": "other"}})
    one.after_runs(2)
    assert cluster.get(child)["data"] == original
    cluster.delete(child)
    status = str(one.after_runs(3)["status"])
    assert cluster.get(child)["data"] == original
    assert "child-secret" not in status
    assert original["password"] not in status
    one.looked_at()
    assert one.trail == ["Initial/Transition", "Created/Drift", "Created/Drift"]
    assert one.runs[1]["checksums"] == {}
    ready = [is_ready(version) for version in one.history()]
    assert all(ready[ready.index(True) :])


def test_drift_that_the_playbook_leaves_alone_runs_it_once(subject, cluster, namespace):
    labelled, dropped = config(namespace, "labelled"), config(namespace, "dropped")
    one = subject("Basic")
    one.cue("Initial", objects=[labelled, dropped])
    one.create().ready()
    cluster.patch(labelled, {"metadata": {"labels": {"team": "a"}}})
    one.after_runs(2)
    cluster.delete(dropped)
    one.after_runs(3)
    assert [child["name"] for child in record(one.looked_at())["children"]] == ["labelled"]
    assert len(one.runs) == 3


def test_stamping_its_own_child_is_no_loop_and_deleting_it_repairs_it(subject, cluster, namespace):
    one, child = subject("Stamper").create(), config(namespace)
    one.ready()
    one.annotate("reconcile-at", "1")
    one.after_runs(2)
    one.looked_at()
    cluster.delete(child)
    one.after_runs(3)
    one.looked_at()
    assert one.trail == ["Initial/Transition", "Created/Requested", "Created/Drift"]
    assert cluster.get(child)


def test_two_objects_that_fight_over_a_child_are_throttled(subject, cluster):
    rivals = [subject("Stamper", "one").create(), subject("Stamper", "two")]
    rivals[0].ready()
    rivals[1].create()
    events = cluster.wait_until(
        lambda: [
            e for one in rivals for e in cluster.events(one.first) if e["reason"] == "Throttled"
        ]
    )
    assert f"ConfigMap {rivals[0].obj['metadata']['namespace']}/child" in events[0]["message"]
    for one in rivals:
        one.delete()


@pytest.mark.parametrize("kind", ["Basic", "Light"])
def test_orphaning_takes_our_mark_off_the_children(subject, cluster, namespace, kind):
    near, far = config(namespace), config("default", namespace)
    one = makes(subject(kind), near, far).create()
    one.ready()
    one.annotate("deletion-policy", "orphan")
    one.until(lambda obj: obj["metadata"]["finalizers"])
    one.delete()
    one.gone()
    assert owners(cluster, near) == []
    assert "annotations" not in cluster.get(far)["metadata"]
    assert one.trail == ["Initial/Transition"]


def test_watching_children_can_be_turned_off(subject, cluster, namespace):
    child = config(namespace)
    one = makes(subject("Blind"), child).create()
    one.ready()
    cluster.delete(child)
    one.looked_at()
    assert len(one.runs) == 1


def test_a_long_run_records_its_children_as_it_goes(subject, namespace):
    one = subject("Basic")
    gate = one.cue("Initial", objects=[config(namespace)], gated=True)
    assert "running" in record(one.create().until(lambda obj: record(obj)["children"]))
    gate.open()
    assert len(record(one.ready())["children"]) == 1


# These come last, because the garbage collector looks for new kinds only every 30 seconds.


def test_the_garbage_collector_takes_what_a_run_created_and_nothing_else(
    subject, cluster, namespace
):
    made, found = config(namespace, "made"), config(namespace, "found")
    kept = config(namespace, "kept", annotations={"statebook.dev/retain": "true"})
    far = config("default", namespace)
    cluster.create({**found, "data": {"a": "0"}})
    one = makes(subject("Basic"), made, found, kept, far).create()
    names = {child["name"] for child in record(one.ready())["children"]}
    assert names == {"made", "found", "kept", namespace}
    assert [owners(cluster, obj) for obj in (made, found, kept, far)] == [["one"], [], [], []]
    marks = cluster.get(far)["metadata"]["annotations"]
    assert marks["statebook.dev/owner-uid"] == one.first["metadata"]["uid"]
    one.delete()
    cluster.wait_gone(made)
    assert all(cluster.get(obj) for obj in (found, kept, far))


def test_a_claim_can_be_retained_and_a_removed_reference_stays_off(subject, cluster, namespace):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    freed, marked = (core("PersistentVolumeClaim", n, namespace, spec=spec) for n in ("a", "b"))
    witness = config(namespace)
    one = makes(subject("Basic"), freed, marked, witness).create()
    one.ready()
    cluster.patch(freed, {"metadata": {"ownerReferences": None}})
    cluster.patch(marked, {"metadata": {"annotations": {"statebook.dev/retain": "true"}}})
    cluster.wait_until(lambda: not owners(cluster, marked))
    one.edit(size=2)
    one.ready()
    assert owners(cluster, freed) == owners(cluster, marked) == []
    one.delete()
    cluster.wait_gone(witness)
    assert all("deletionTimestamp" not in cluster.get(c)["metadata"] for c in (freed, marked))


def test_a_child_retained_while_nobody_watched_outlives_its_owner(subject, cluster, namespace):
    kept, witness = config(namespace, "kept"), config(namespace)
    one = makes(subject("Blind"), kept, witness).create()
    one.ready()
    cluster.patch(kept, {"metadata": {"annotations": {"statebook.dev/retain": "true"}}})
    one.delete()
    cluster.wait_gone(witness)
    assert owners(cluster, kept) == []
