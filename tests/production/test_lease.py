"""The Lease by itself, with contenders in one process and its times cut short."""

import asyncio

import pytest

from statebook.kube.client.api import connect
from statebook.kube.client.lease import Lease
from statebook.kube.resources import Ref, Resource
from statebook.service.options import Shard

DURATION = 4


@pytest.fixture
async def api(control_plane):
    async with connect(control_plane.kubeconfig) as api:
        yield api


async def race(contenders):
    """Those that hold a Lease once one has won, and the rest have tried again."""
    tasks = {asyncio.create_task(each.acquire()): each for each in contenders}
    await asyncio.wait(tasks, timeout=60, return_when=asyncio.FIRST_COMPLETED)
    done, waiting = await asyncio.wait(tasks, timeout=1.2)
    for task in waiting:
        task.cancel()
    return [tasks[task] for task in done]


async def test_of_many_that_start_together_one_leads_and_a_release_lets_one_more(api, namespace):
    contenders = [Lease(api, namespace, "op", 0, 1, DURATION) for _ in range(6)]
    [first] = await race(contenders)
    await first.release()
    contenders.remove(first)
    [second] = await race(contenders)
    await first.release()
    assert (spec := (await api.get(second.ref))["spec"])["holderIdentity"]
    assert spec["leaseTransitions"] == 1


async def test_two_numbers_of_shards_that_start_together_never_both_work(api, namespace):
    winners = await race(
        [Lease(api, namespace, "op", i, n, DURATION) for n in (2, 3) for i in range(n)]
    )
    assert len({each.shards for each in winners}) == 1


async def test_a_holder_gives_up_when_its_lease_is_taken(api, namespace):
    lease = Lease(api, namespace, "op", 0, 1, DURATION)
    await lease.acquire()
    await api.merge(lease.ref, {"spec": {"holderIdentity": "another"}})
    await asyncio.wait_for(lease.hold(), 30)
    await lease.release()
    assert (await api.get(lease.ref))["spec"]["holderIdentity"] == "another"


def test_an_object_keeps_its_shard_across_releases_and_versions():
    def owners(version):
        refs = [Ref(Resource(f"example.com/{version}", "apps"), "ns", f"n{n}") for n in range(12)]
        return "".join(str(i) for ref in refs for i in range(3) if Shard(i, 3).has(ref))

    assert owners("v1") == owners("v2") == "221120101222"
