"""The traps of server-side apply, on the real API server."""

from dataclasses import replace

import pytest

from statebook.kube.client.api import ApiError, connect
from statebook.kube.client.patcher import Patcher
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.status import Status
from tests.harness.objects import OPEN, crd

THINGS = Resource("patcher.example.com/v1", "things")
STATUS = Status({"phase": "one"}, {"Ready": {"type": "Ready", "status": "True"}})


@pytest.fixture
def thing(cluster, namespace):
    cluster.apply(crd(THINGS.group, "Thing"))
    metadata = {"name": "one", "namespace": namespace}
    return {"apiVersion": THINGS.api_version, "kind": "Thing", "metadata": metadata}


@pytest.fixture
async def patcher(control_plane, thing):
    async with connect(control_plane.kubeconfig) as api:
        yield Patcher(api, Ref.of(THINGS, thing), "statebook")


async def test_a_stale_read_writes_nothing(cluster, patcher, thing):
    stale = cluster.create(thing)
    fresh = cluster.patch(thing, {"spec": {"size": 2}})
    for write in (
        patcher.write_status(stale, STATUS),
        patcher.write_metadata(stale, "a.io/b", {}),
        patcher.remove_finalizer(stale, "a.io/b"),
    ):
        with pytest.raises(ApiError) as refused:
            await write
        assert refused.value.status == 409
    assert cluster.get(thing) == fresh


async def test_a_deleted_object_is_neither_revived_nor_mistaken_for_its_namesake(
    cluster, patcher, thing
):
    old = cluster.create(thing)
    cluster.delete(thing)
    with pytest.raises(ApiError):
        await patcher.write_metadata(old, "a.io/b", {})
    assert cluster.get(thing) is None
    namesake = cluster.create(thing)
    with pytest.raises(ApiError):
        await patcher.write_status(old, STATUS)
    assert cluster.get(thing) == namesake


async def test_a_condition_that_a_restore_owns_can_still_be_removed(cluster, patcher, thing):
    cluster.create(thing)
    restored = {"conditions": [{"type": "Stalled"}, {"type": "Theirs"}], "phase": "old"}
    obj = cluster.patch(thing, {"status": restored}, "status")
    written = await patcher.write_status(obj, Status({"phase": None}, {"Stalled": None}))
    assert written["status"] == {"conditions": [{"type": "Theirs"}]}


async def test_a_condition_from_before_the_list_became_a_map_is_kept(cluster, patcher, thing):
    cluster.create(thing)
    cluster.patch(thing, {"status": {"conditions": [{"type": "Theirs"}]}}, "status")
    item = {**OPEN, "properties": {"type": {"type": "string"}}, "required": ["type"]}
    keyed = {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"]}
    status = {**OPEN, "properties": {"conditions": {"type": "array", "items": item, **keyed}}}
    cluster.apply(crd(THINGS.group, "Thing", status=status))
    obj, writes_as_a_map = cluster.get(thing), 0
    for count in range(500):
        obj = await patcher.write_status(obj, replace(STATUS, fields={"count": count}))
        assert {c["type"] for c in obj["status"]["conditions"]} == {"Theirs", "Ready"}
        writes_as_a_map += "k:{" in str(obj["metadata"]["managedFields"])
        if writes_as_a_map == 3:
            return
    pytest.fail("the new schema never took effect")
