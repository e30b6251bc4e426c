import asyncio
import tracemalloc

from statebook.control.references import References
from statebook.kube.client.api import connect
from statebook.kube.resources import SECRETS, Ref
from tests.harness.objects import core

COUNT, SIZE = 100, 100_000


async def test_unrelated_secrets_are_never_held_and_wake_nobody(control_plane, cluster, namespace):
    def add_secrets(prefix):
        for number in range(COUNT // 2):
            data = {"blob": "x" * SIZE}
            cluster.create(core("Secret", f"{prefix}{number}", namespace, stringData=data))

    add_secrets("before")
    woken, user, used = asyncio.Queue(), "user", Ref(SECRETS, namespace, "used")
    async with connect(control_plane.kubeconfig) as api:
        references = References(api, lambda *call: woken.put_nowait(call), all_namespaces=False)
        tracemalloc.start()
        try:
            references.follow(user, [used], [])
            assert await asyncio.wait_for(woken.get(), 60) == (user, False)  # the watch is up
            await asyncio.to_thread(add_secrets, "after")
            cluster.create(core("Secret", "used", namespace))
            assert await asyncio.wait_for(woken.get(), 60) == (user, True)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
            references.close()
    assert woken.empty()
    assert peak < COUNT * SIZE / 4
    cluster.request("DELETE", SECRETS.path(namespace))


async def test_a_change_wakes_only_the_users_to_whom_it_matters(control_plane, cluster, namespace):
    secret = cluster.create(core("Secret", "used", namespace))
    woken, used = asyncio.Queue(), Ref(SECRETS, namespace, "used")
    views = {key: lambda obj, key=key: obj.get("data", {}).get(key) for key in "ab"}
    async with connect(control_plane.kubeconfig) as api:
        references = References(api, lambda user, _: woken.put_nowait(user), all_namespaces=False)
        for user in views:
            references.follow(user, [used], [])
        assert {await asyncio.wait_for(woken.get(), 60) for _ in views} == {"a", "b"}
        for user, view in views.items():
            references.narrow(user, used, view, None, references[used].changes)
        cluster.patch(secret, {"stringData": {"other": "1"}})
        cluster.patch(secret, {"stringData": {"b": "1"}})
        assert await asyncio.wait_for(woken.get(), 60) == "b"
        references.close()
    assert "a" in references[used].views
