"""The proxy notes what a run relies on that is about to go, however the client meets it."""

import asyncio
import json

import pytest

from statebook.kube.client.api import MERGE
from tests.harness.objects import core
from tests.kube.proxied import apply

HELD = {"finalizers": ["example.com/hold"]}


def awaited(setting):
    return {each.name: each.needed for each in setting.children.terminating}


@pytest.fixture
def terminating(cluster, namespace):
    def terminating(name, **metadata):
        cluster.delete(cluster.create(core("ConfigMap", name, namespace, HELD | metadata)))

    return terminating


@pytest.fixture
def predecessor():
    """As a child's metadata. The reference of an unknown kind keeps the garbage collector away."""
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "parent", "uid": "earlier"}
    unknown = {"apiVersion": "nowhere.example.com/v1", "kind": "No", "name": "a", "uid": "a"}
    return {"ownerReferences": [reference, unknown]}


async def test_every_way_to_write_to_a_terminating_object_is_noted(setting, run, maps, terminating):
    for name in ("created", "applied", "patched"):
        terminating(name)
    assert (await run.http.post(maps, json=core("ConfigMap", "created"))).status == 409
    await apply(run, f"{maps}/applied", core("ConfigMap", "applied"))
    await run.http.patch(f"{maps}/patched", json={}, headers={"Content-Type": MERGE})
    assert awaited(setting) == {"created": True, "applied": True, "patched": True}


async def test_a_predecessors_child_is_noted_in_a_table_and_in_a_list(
    setting, run, cluster, namespace, maps, predecessor, tmp_path
):
    for name in ("read", "tabled", "listed", "unseen"):
        cluster.create(core("ConfigMap", name, namespace, predecessor | {"labels": {name: ""}}))
    await run.http.get(f"{maps}/read")
    await run.http.get("/api/v1/configmaps", params={"labelSelector": "listed"})
    assert (await run.http.get("/api/v1/nodes")).status == 200
    (tmp_path / "config").write_text(json.dumps(run.access.kubeconfig))
    flags = ("--kubeconfig", tmp_path / "config", "--cache-dir", tmp_path)
    await asyncio.to_thread(cluster.kubectl, *flags, "get", "configmap", "tabled")
    assert awaited(setting) == {"read": True, "tabled": True, "listed": True}
    release = await run.http.post(maps, json=core("ConfigMap", "sh.helm.release.v1.app.v1"))
    assert f"deletion of ConfigMap {namespace}/read" in (await release.json())["message"]


async def test_a_write_does_not_save_a_predecessors_child_without_an_owner(
    setting, run, cluster, namespace, maps, predecessor
):
    cluster.create(core("ConfigMap", "old", namespace, predecessor))
    body = core(
        "ConfigMap", "old", metadata={"ownerReferences": predecessor["ownerReferences"][1:]}
    )
    written = await (await run.http.put(f"{maps}/old", json=body)).json()
    assert "earlier" in [each["uid"] for each in written["metadata"]["ownerReferences"]]
    assert awaited(setting) == {"old": True}


async def test_what_a_run_deletes_outwaits_or_only_looks_at_is_not_needed(
    setting, run, cluster, namespace, maps, terminating
):
    other = cluster.create(core("ConfigMap", "other", namespace))["metadata"]
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "other", "uid": other["uid"]}
    terminating("theirs", ownerReferences=[reference])
    for name in ("nobodys", "outwaited", "remade"):
        terminating(name)
    await run.http.post(maps, json=core("ConfigMap", "deleted", metadata=HELD))
    await run.http.delete(f"{maps}/deleted")
    await run.http.post(maps, json=core("ConfigMap", "remade"))
    for name in ("theirs", "nobodys", "outwaited", "deleted", ""):
        await run.http.get(f"{maps}/{name}")
    for name in ("outwaited", "remade"):
        cluster.patch(core("ConfigMap", name, namespace), {"metadata": {"finalizers": None}})
    await run.http.get(f"{maps}/outwaited")
    await run.http.post(maps, json=core("ConfigMap", "remade"))
    assert awaited(setting) == {"nobodys": False}
    await apply(run, f"{maps}/deleted", core("ConfigMap", "deleted"))
    assert awaited(setting) == {"nobodys": False, "deleted": True}


async def test_no_release_is_stored_that_would_adopt_a_terminating_object(
    setting, run, maps, terminating
):
    terminating("unowned", annotations={"meta.helm.sh/release-name": "my.app"})
    await run.http.get(f"{maps}/unowned")
    other = await run.http.post(maps, json=core("ConfigMap", "sh.helm.release.v1.my.v1"))
    assert (other.status, awaited(setting)) == (201, {"unowned": False})
    own = await run.http.post(maps, json=core("ConfigMap", "sh.helm.release.v1.my.app.v1"))
    assert (own.status, awaited(setting)) == (403, {"unowned": True})


async def test_taking_the_last_finalizer_off_is_a_deletion(setting, run, maps, terminating):
    for name, finalizers in (("freed", None), ("held", HELD["finalizers"])):
        terminating(name)
        patch = {"metadata": {"finalizers": finalizers}}
        await run.http.patch(f"{maps}/{name}", json=patch, headers={"Content-Type": MERGE})
    assert awaited(setting) == {"held": True}
    assert [child.name for child in setting.children.children] == ["held"]
