"""`statebook release` says what becomes of children that no record lists."""

from statebook.kube.client.api import connect
from statebook.triage.release import plan_releases
from statebook.triage.targets import find_kind
from tests.harness.objects import core

FINALIZERS = ["finalizer.cache.example.com"]


async def test_the_children_of_each_object_are_listed(new_sample, cluster, namespace, monkeypatch):
    sample = new_sample()
    monkeypatch.setenv("GROUP", sample.group)
    one, two = (
        sample.subject("Cache", namespace, name).create({}, finalizers=FINALIZERS)
        for name in ("one", "two")
    )
    first, second = (
        {"apiVersion": s.obj["apiVersion"], "kind": "Cache", "name": s.name}
        | {"uid": s.first["metadata"]["uid"]}
        for s in (one, two)
    )
    annotations = {
        "operator-sdk/primary-resource": f"{namespace}/one",
        "operator-sdk/primary-resource-type": f"Cache.{sample.group}",
    }
    cluster.create(core("ConfigMap", "own", namespace, {"ownerReferences": [first]}))
    cluster.create(core("Secret", "shared", namespace, {"ownerReferences": [first, second]}))
    cluster.create(core("ConfigMap", "unrelated", namespace))
    cluster.create(core("Namespace", sample.name, metadata={"annotations": annotations}))

    async with connect(cluster.control_plane.kubeconfig) as api:
        kind = await find_kind(api, f"caches.{sample.group}", sample.load())
        plans = await plan_releases(api, kind, [one.first, two.first])
    told = [[line for line in plan.consequences[1:-1] if "perhaps" not in line] for plan in plans]
    assert told == [
        [
            f"deleted with it by Kubernetes: ConfigMap {namespace}/own",
            f"orphaned: Namespace {sample.name}",
            f"orphaned: Secret {namespace}/shared",
        ],
        [f"orphaned: Secret {namespace}/shared"],
    ]
    for each in (one, two):
        each.patch(metadata={"finalizers": None})
