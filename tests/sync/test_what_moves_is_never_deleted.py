"""An object that goes from one manifest to another is handed over, whichever is read first."""

import pytest

from tests.harness.objects import core
from tests.sync.applying import MANAGED_BY
from tests.sync.project import config_map, resource

CLAIM = core(
    "PersistentVolumeClaim",
    "data",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)
REQUEST = "statebook.dev/reconcile-at"


def holder(applier, uid):
    """Of the claim, which must still be the same one."""
    metadata = applier.get(CLAIM)["metadata"]
    assert (metadata["uid"], metadata.get("deletionTimestamp")) == (uid, None)
    return metadata["annotations"][MANAGED_BY].partition("/")[2]


@pytest.fixture
def sync(cluster, namespace):
    """Makes a GitSync that nothing polls, and returns it with the labels of its children."""

    def sync(name, url="http://127.0.0.1/shop.git"):
        made = cluster.apply(resource("GitSync", name, source={"url": url}), namespace)
        return made, {"sync.statebook.dev/sync-uid": made["metadata"]["uid"]}

    return sync


def answer(cluster, sync, status="True"):
    request = cluster.get(sync)["metadata"]["annotations"][REQUEST]
    state = {"type": "State", "status": status, "reason": "Synced", "message": ""}
    state["lastTransitionTime"] = "2030-01-01T00:00:00Z"
    answered = {"statebook": {"request": request}, "conditions": [state]}
    cluster.patch(sync, {"status": answered}, "status")


def test_the_old_holder_hands_over_what_another_manifest_wants(applier):
    applier.ok(CLAIM, config_map("withdrawn"), name="old")
    uid = applier.uid(CLAIM)
    assert "Conflict" in applier(CLAIM, name="new")["msg"]
    assert applier.ok(name="old")["status"]["managedResources"] == []
    assert (holder(applier, uid), applier.get(config_map("withdrawn"))) == ("new", None)
    applier.ok(CLAIM, name="new")


def test_the_new_holder_takes_what_has_left_the_old_manifest(cluster, applier):
    applier.ok(CLAIM, name="old")
    uid, old = applier.uid(CLAIM), applier.store(name="old")
    owner = {key: old[key] for key in ("apiVersion", "kind")}
    owner |= {key: old["metadata"][key] for key in ("name", "uid")}
    cluster.patch(applier.get(CLAIM), {"metadata": {"ownerReferences": [owner]}})
    applier.ok(CLAIM, name="new")
    applier.run(old)
    assert holder(applier, uid) == "new"
    assert [each["name"] for each in applier.get(CLAIM)["metadata"]["ownerReferences"]] == ["new"]


def test_a_deleted_holder_hands_over_to_a_successor_that_has_not_run(applier):
    applier.ok(CLAIM, name="old")
    uid = applier.uid(CLAIM)
    applier.store(CLAIM, name="new")
    assert not applier.run(applier.store(CLAIM, name="old"), "absent")["waiting"]
    assert holder(applier, uid) == "new"


@pytest.mark.parametrize(
    "elsewhere", [{"namespace": "default"}, {"kubeconfigSecretRef": {"name": "remote"}}]
)
def test_a_namesake_for_another_destination_is_no_successor(applier, elsewhere):
    applier.ok(config_map("a"), name="old")
    applier.store(config_map("a"), name="new", destination=elsewhere)
    applier.ok(name="old")
    assert applier.get(config_map("a")) is None


def test_a_manifest_that_does_not_parse_gives_nothing_up(applier):
    applier.ok(CLAIM, name="old")
    applier.store(name="old", manifest="[")
    assert "Conflict" in applier(CLAIM, name="new")["msg"]


def test_a_namespace_stays_while_another_manifest_has_objects_in_it(cluster, applier, namespace):
    home = core("Namespace", f"{namespace}-data")
    applier.ok(home, name="old")
    applier.ok(config_map("a", namespace=f"{namespace}-data"), name="new")
    applier.ok(name="old")
    assert cluster.get(home)["status"]["phase"] == "Active"


def test_pruning_waits_until_the_sources_other_syncs_have_polled(cluster, applier, sync):
    (_, ours), (other, theirs) = sync("one"), sync("other", "http://127.0.0.1/shop")
    unrelated, _ = sync("unrelated", "http://127.0.0.1/else.git")
    applier.ok(CLAIM, config_map("withdrawn"), name="old", labels=ours)
    uid, old = applier.uid(CLAIM), applier.store(name="old", labels=ours)
    assert "the GitSync other" in applier.run(old)["msg"]
    answer(cluster, other, "False")
    assert applier.run(old)["waiting"]
    answer(cluster, other)
    applier.store(name="new", labels=theirs, manifest="[")
    assert "the VidraResource new" in applier.run(old)["msg"]
    assert holder(applier, uid) == "old"

    applier.store(CLAIM, name="new", labels=theirs)
    assert not applier.run(old)["waiting"]
    assert (holder(applier, uid), applier.get(config_map("withdrawn"))) == ("new", None)
    assert "annotations" not in cluster.get(unrelated)["metadata"]


def test_pruning_waits_for_the_poll_that_may_yet_write_a_sibling(cluster, applier, sync):
    parent, ours = sync("one")
    applier.ok(CLAIM, name="old", labels=ours)
    applier.ok(name="new", labels=ours)
    uid, running = applier.uid(CLAIM), {"startedAt": "2020-01-01T00:00:00.000Z"}
    cluster.patch(parent, {"status": {"statebook": {"running": running}}}, "status")
    assert "the GitSync one" in applier.ok(name="old", labels=ours)["msg"]
    applier.store(CLAIM, name="new", labels=ours)
    assert not applier.ok(name="old", labels=ours)["waiting"]
    assert holder(applier, uid) == "new"


def test_what_kubernetes_makes_in_our_own_namespace_is_taken(cluster, applier, namespace):
    home = core("Namespace", f"{namespace}-new")
    pull = {"imagePullSecrets": [{"name": "registry"}]}
    ours, theirs = (
        core("ServiceAccount", "default", where, **pull)
        for where in (f"{namespace}-new", namespace)
    )
    applier.ok(home)
    for account in (ours, theirs):
        cluster.wait_for(account, bool)
    by_hand = cluster.apply(core("ServiceAccount", "by-hand", f"{namespace}-new"))
    message = applier(home, ours, theirs, by_hand)["msg"]
    assert message.count("Conflict") == 2
    assert cluster.get(ours)["imagePullSecrets"] == pull["imagePullSecrets"]
    assert "imagePullSecrets" not in cluster.get(theirs)


def test_what_a_chart_says_to_keep_is_not_pruned(applier):
    kept = config_map("kept", annotations={"helm.sh/resource-policy": "keep"})
    applier.ok(kept)
    assert applier.ok()["status"]["managedResources"] == []
    assert applier.get(kept)


@pytest.mark.parametrize("trouble", ["incomplete", "failed", "under way"])
def test_pruning_waits_for_the_artifact_that_its_own_sync_could_not_deliver(
    cluster, applier, namespace, trouble
):
    source = {"infrahubAPIURL": "http://127.0.0.1", "artefactName": "shop"}
    parent = cluster.apply(resource("InfrahubSync", "one", source=source), namespace)
    ours = {"sync.statebook.dev/sync-uid": parent["metadata"]["uid"]}

    def report(reason="Synced", status="True", running=None):
        state = {"type": "State", "status": status, "reason": reason, "message": ""}
        state["lastTransitionTime"] = "2030-01-01T00:00:00Z"
        status = {"conditions": [state], "statebook": {"running": running}}
        cluster.patch(parent, {"status": status}, "status")

    applier.ok(CLAIM, name="old", labels=ours)
    uid = applier.uid(CLAIM)
    report(
        "Syncing" if trouble == "incomplete" else "Synced",
        str(trouble != "failed"),
        {"startedAt": "2020-01-01T00:00:00.000Z"} if trouble == "under way" else None,
    )
    assert "the InfrahubSync one" in applier.ok(name="old", labels=ours)["msg"]
    applier.store(CLAIM, name="new", labels=ours)
    report()
    assert not applier.ok(name="old", labels=ours)["waiting"]
    assert holder(applier, uid) == "new"


def test_children_that_are_deleted_by_hand_do_not_wait_for_each_others_syncs(
    cluster, applier, sync
):
    (parent, ours), _ = sync("one"), sync("other")
    applier.ok(config_map("a"), name="old", labels=ours)
    child = applier.store(config_map("a"), name="old", labels=ours)
    cluster.patch(child, {"metadata": {"finalizers": ["example.com/held"]}})
    cluster.delete(child)
    assert "the GitSync other" in applier.run(cluster.get(child), "absent")["msg"]
    said = "Artifact x: the VidraResource old is made again once it has gone."
    state = {"type": "State", "status": "True", "reason": "Syncing", "message": said}
    state["lastTransitionTime"] = "2030-01-01T00:00:00Z"
    cluster.patch(parent, {"status": {"conditions": [state]}}, "status")
    applier.run(cluster.get(child), "absent")
    assert applier.get(config_map("a")) is None
