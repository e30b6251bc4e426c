"""An operator that shares a kind sees every object of it, so it cannot afford to keep much."""

import asyncio
import gc
from types import SimpleNamespace

from statebook.control.shell import Shell
from statebook.kube.client.api import connect
from statebook.kube.client.discovery import discover
from tests.harness.objects import core

COUNT = 30


def held_by_kopf():
    gc.collect()
    return sum(type(each).__name__ == "ResourceMemory" for each in gc.get_objects())


async def test_each_object_is_passed_on_and_then_forgotten(control_plane, cluster, namespace):
    named, deleted = asyncio.Queue(), asyncio.Queue()
    async with connect(control_plane.kubeconfig) as api:
        served = await discover(api, "v1", "ConfigMap")
        shell = Shell(
            api.credentials,
            {served.resource: SimpleNamespace(served=served, urgency=lambda _: False)},
            [namespace],
            on_event=lambda ref, _: named.put_nowait(ref.name),
            on_listing=lambda _: None,
            on_deleted=deleted.put_nowait,
        )
        async with shell.watching(), asyncio.timeout(60):
            await shell.listed.wait()
            unnamed = {f"o{number}" for number in range(COUNT)}
            first, *_ = cluster.create([core("ConfigMap", name) for name in unnamed], namespace)
            while unnamed:
                unnamed.discard(await named.get())
            assert held_by_kopf() == 1

            cluster.delete(first)
            cluster.create(core("ConfigMap", first["metadata"]["name"]), namespace)
            assert (await deleted.get()).name == first["metadata"]["name"]
