"""The kind Cache is moved from its role to states while it has objects."""

import json
from types import SimpleNamespace

import pytest
import yaml

from statebook.testing.conditions import condition
from tests.harness.objects import core

OLD = "finalizer.cache.example.com"
NAMES = ("kept", "early", "orphaned", "skipped", "broken", "late")


@pytest.fixture(scope="module")
def moved(new_sample, cluster):
    sample = new_sample()
    home = f"moved-{sample.group[:9]}"
    cluster.create(core("Namespace", home))
    kind = {"group": sample.group, "version": "v1"}
    old_keys = {"role": "cache", "finalizer": {"name": OLD, "vars": {"state": "absent"}}}
    probe = {
        "playbook": "playbooks/probe.yml",
        "finalizer": {"name": "example.com/probe", "role": "note"},
    }
    clock = kind | {"kind": "Clock", "role": "note"}
    probes = [kind | {"kind": name} | probe for name in ("Probe", "Plain")]
    sample.declare(yaml.dump([kind | {"kind": "Cache"} | old_keys, *probes, clock]))
    operator = sample.start()
    caches = {name: sample.subject("Cache", home, name) for name in NAMES}
    far = {name: core("ConfigMap", f"{home}-{name}", "default") for name in NAMES}
    far["late"] = core("Secret", "late", home)  # the new playbooks know nothing of it
    for name, cache in caches.items():
        others = [{"object": json.dumps(far[name])}] if name in ("early", "broken", "late") else []
        cache.create({"size": 1, "others": others})
    hasty, steady = sample.subject("Probe", home, "hasty"), sample.subject("Clock", home, "steady")
    halfway = sample.subject("Plain", home, "halfway")
    for subject in (hasty.create({}), halfway.create({}), steady.create(), *caches.values()):
        subject.succeeded()
    children = {name: cluster.get("ConfigMap", name, home) for name in NAMES}
    operator.stop()

    caches["orphaned"].patch(metadata={"annotations": {"statebook.dev/deletion-policy": "orphan"}})
    caches["skipped"].patch(
        metadata={"annotations": {"statebook.dev/reconciliation-policy": "skip"}}
    )
    caches["broken"].patch(spec={"size": None})  # its Initial playbook will fail
    for subject in (caches["early"], caches["orphaned"], caches["skipped"], hasty, halfway):
        subject.delete()
    states = kind | {"states": "playbooks/states"}
    reusing = states | {"names": {"finalizer": "example.com/probe"}}
    entries = [
        states
        | {
            "kind": "Cache",
            "formerly": old_keys
            | {"finalizer": old_keys["finalizer"] | {"vars": {"state": "absent", "size": 0}}},
        },
        reusing | {"kind": "Probe"},
        reusing | {"kind": "Plain", "formerly": {"playbook": probe["playbook"]}},
        clock,
    ]
    sample.declare(yaml.dump(entries))
    operator.start()
    return SimpleNamespace(
        **caches, hasty=hasty, halfway=halfway, steady=steady, children=children, far=far
    )


def test_a_live_object_keeps_its_children_and_trades_its_finalizer(moved, cluster):
    cluster.wait_ready(moved.kept.obj)
    obj = moved.kept.until(lambda obj: obj["metadata"]["finalizers"] == ["statebook.dev/finalizer"])
    assert {each["type"] for each in obj["status"]["conditions"]} == {"State", "Ready", "Warm"}
    assert cluster.get(moved.children["kept"]) == moved.children["kept"]
    moved.kept.delete()
    moved.kept.gone()
    assert (len(moved.kept.runs), (moved.kept.folder / "cleaned").exists()) == (1, True)


def test_an_object_deleted_before_its_first_new_run_is_cleaned_up_as_before(moved, cluster):
    moved.early.gone()
    assert moved.early.run(2)["state"] == "absent"
    assert cluster.get(moved.far["early"]) is None


def test_an_object_that_never_settles_is_cleaned_up_as_before(moved, cluster):
    failing = moved.broken.until(lambda obj: (condition(obj, "Ready") or {})["reason"] == "Error")
    assert OLD in failing["metadata"]["finalizers"]
    moved.broken.delete()
    moved.broken.gone()
    assert cluster.get(moved.far["broken"]) is None


@pytest.mark.long  # the garbage collector takes up to 30 seconds to notice a new kind
def test_orphaning_spares_children_that_no_record_lists(moved, cluster):
    moved.orphaned.gone()
    assert "ownerReferences" not in cluster.get(moved.children["orphaned"])["metadata"]
    assert len(moved.orphaned.runs) == 1


@pytest.mark.long  # the garbage collector takes up to 30 seconds to notice a new kind
def test_orphaning_after_the_move_spares_a_child_that_only_the_role_knew(moved, cluster):
    moved.late.until(lambda obj: obj["metadata"]["finalizers"] == ["statebook.dev/finalizer"])
    assert cluster.get(moved.far["late"])["metadata"]["ownerReferences"]
    moved.late.patch(metadata={"annotations": {"statebook.dev/deletion-policy": "orphan"}})
    moved.late.delete()
    moved.late.gone()
    assert "ownerReferences" not in cluster.get(moved.far["late"])["metadata"]


def test_skip_holds_the_former_finalizer_too(moved):
    moved.early.gone()
    assert (len(moved.skipped.runs), moved.skipped.live["metadata"]["finalizers"]) == (1, [OLD])
    moved.skipped.patch(metadata={"annotations": None})
    moved.skipped.gone()
    assert moved.skipped.run(2)["state"] == "absent"


@pytest.mark.parametrize("name", ["hasty", "halfway"])
def test_taking_over_the_finalizers_name_never_lets_an_object_go_uncleaned(moved, cluster, name):
    held = getattr(moved, name)
    (event,) = {e["message"] for e in cluster.wait_until(lambda: cluster.events(held.first))}
    assert "under `formerly`" in event
    assert held.live["metadata"]["finalizers"] == ["example.com/probe"]
    held.patch(metadata={"annotations": {"statebook.dev/deletion-policy": "orphan"}})
    held.gone()


def test_a_kind_that_was_not_moved_runs_once_at_start_up_and_gathers_no_facts(moved):
    moved.steady.succeeded(runs=2)
    assert [run["gathered"] for run in moved.steady.runs] == [False, False]
