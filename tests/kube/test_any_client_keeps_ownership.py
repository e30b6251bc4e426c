"""Whatever format a client speaks and however large its request, children keep their owner."""

import io
import json
import random

import pytest
import yaml

from statebook.kube.client.api import APPLY, JSON, MERGE
from statebook.kube.nesting import DEEPEST_READ
from statebook.kube.proxy import protobuf
from tests.harness.objects import core, crd
from tests.kube.proxied import apply, names, owned

PROTOBUF = "application/vnd.kubernetes.protobuf"
YAML = "application/yaml"


async def live_as_protobuf(setting, path):
    headers = {"Accept": PROTOBUF}
    async with setting.api.session.get(setting.api.url(path), headers=headers) as response:
        return await response.read()


def written_by_hand(name):
    """A ConfigMap with a name and nothing else, as Helm writes its release: there is no uid."""
    metadata = b"\n" + bytes([len(name)]) + name.encode() + b"\x2a\x00"
    obj = b"\n" + bytes([len(metadata)]) + metadata
    return b"k8s\x00\n\x0f\n\x02v1\x12\tConfigMap\x12" + bytes([len(obj)]) + obj


async def test_protobuf_gets_and_keeps_its_owner_in_the_same_request(run, cluster, namespace, maps):
    headers = {"Content-Type": PROTOBUF, "Accept": f"{PROTOBUF},{JSON}"}
    for method, path in (("POST", maps), ("PUT", f"{maps}/child")):
        answer = await run.http.request(
            method, path, data=written_by_hand("child"), headers=headers
        )
        assert [r["name"] for r in (await answer.json())["metadata"]["ownerReferences"]] == [
            "parent"
        ]
    assert owned(cluster, namespace, "child")


async def test_protobuf_outside_the_owners_namespace_is_annotated(setting, run, namespace):
    answer = await run.http.post(
        "/api/v1/namespaces/default/configmaps",
        data=written_by_hand(namespace),
        headers={"Content-Type": PROTOBUF},
    )
    assert (await answer.json())["metadata"]["annotations"] == setting.owner.annotations


async def test_protobuf_is_read_as_the_server_wrote_it_and_no_damage_raises(setting, run, maps):
    child = core("ConfigMap", "child", metadata={"annotations": {"a": "ü" * 200, "b": ""}})
    metadata = (await (await run.http.post(maps, json=child)).json())["metadata"]
    body = await live_as_protobuf(setting, f"{maps}/child")
    wanted = ("name", "uid", "resourceVersion", "annotations", "ownerReferences")
    assert protobuf.read_metadata(body) == {key: metadata[key] for key in wanted}
    chance = random.Random(1)
    for at in range(4, len(body)):
        damaged = body[:at] + chance.randbytes(1) + body[at + 1 :]
        if protobuf.read_metadata(damaged) is not None:
            added = protobuf.add_metadata(damaged, {"c": "d"}, [])
            assert protobuf.read_metadata(added)["annotations"]["c"] == "d"
    assert protobuf.read_metadata(body[:-40]) is None


@pytest.mark.parametrize("accept", [JSON, YAML])
async def test_a_replacement_that_cannot_be_read_is_no_wish_to_drop_the_owner(
    setting, run, cluster, namespace, maps, accept
):
    await run.http.post(maps, json=core("ConfigMap", "child"))
    body = yaml.safe_dump(core("ConfigMap", "child", data={"a": "1"}))
    headers = {"Content-Type": YAML, "Accept": accept}
    assert (await run.http.put(f"{maps}/child", data=body, headers=headers)).status == 200
    assert owned(cluster, namespace, "child")


async def test_helms_keep_policy_is_a_retain(run, cluster, namespace, maps):
    keep = {"annotations": {"helm.sh/resource-policy": "keep"}}
    await run.http.post(maps, json=core("ConfigMap", "kept", metadata=keep))
    await run.http.post(maps, json=core("ConfigMap", "later"))
    await run.http.patch(f"{maps}/later", json={"metadata": keep}, headers={"Content-Type": MERGE})
    keep["annotations"]["statebook.dev/retain"] = "false"
    await run.http.post(maps, json=core("ConfigMap", "not", metadata=keep))
    found = [owned(cluster, namespace, name) for name in ("kept", "later", "not")]
    assert found == [False, False, True]


async def test_deleting_a_collection_forgets_its_children(setting, run, maps):
    for name in ("a", "b"):
        await run.http.post(maps, json=core("ConfigMap", name, metadata={"labels": {name: ""}}))
    await run.http.delete(maps, params={"labelSelector": "a"})
    assert names(setting) == ["b"]


async def test_long_urls_and_long_or_many_headers_pass(run, maps):
    selector = f"a notin ({','.join(f'value{n}' for n in range(3000))})"
    assert (await run.http.get(maps, params={"labelSelector": selector})).status == 200
    async with run.http.ws_connect(maps, params={"watch": "1", "labelSelector": selector}) as ws:
        assert (await ws.receive_json())["type"] == "ADDED"
    groups = ["g" * 20_000, *(f"group{n}" for n in range(300))]
    who = [("Impersonate-User", "jo"), *(("Impersonate-Group", group) for group in groups)]
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    user = (await (await run.http.post(path, json={}, headers=who)).json())["status"]["userInfo"]
    assert user["groups"][:-1] == groups


async def test_a_deep_body_is_a_child_or_is_refused_with_the_limit(
    setting, run, cluster, namespace
):
    cluster.apply([crd(f"{namespace}.example.com", "Deep")])
    deeps = f"/apis/{namespace}.example.com/v1/namespaces/{namespace}/deeps"

    def nested(name, depth):
        top = core("Deep", name, spec="HERE") | {"apiVersion": f"{namespace}.example.com/v1"}
        return json.dumps(top).replace('"HERE"', '{"a":' * depth + "1" + "}" * depth)

    stored = await apply(run, f"{deeps}/fits", nested("fits", DEEPEST_READ - 1))
    assert stored["metadata"]["ownerReferences"]
    for depth in (DEEPEST_READ, 1500, 200_000):
        answer = await run.http.post(deeps, data=nested("x", depth), headers={"Content-Type": JSON})
        assert answer.status == 400
        assert f"{DEEPEST_READ} levels" in (await answer.json())["message"]
    assert names(setting) == ["fits"]
    direct = setting.api.session.post(
        setting.api.url(deeps), data=nested("theirs", 1500), headers={"Content-Type": JSON}
    )
    async with direct as response:
        assert response.status == 201
    assert (await run.http.get(f"{deeps}/theirs")).status == 200
    answer = await run.http.patch(
        f"{deeps}/theirs?fieldManager=a", data=nested("theirs", 1), headers={"Content-Type": APPLY}
    )
    assert answer.status == 409  # the API server's own answer, about a field that has an owner
    assert (await run.http.delete(f"{deeps}/theirs")).status == 200


@pytest.mark.parametrize("megabytes", [8, 65])
async def test_a_huge_body_is_refused_unread(run, maps, monkeypatch, megabytes):
    sizes, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text: sizes.append(len(text)) or loads(text))
    body = io.BytesIO(b"[" + b"[]," * (megabytes * 2**20 // 3) + b"[]]")
    answer = await run.http.post(maps, data=body, headers={"Content-Type": JSON})
    assert (answer.status, loads(await answer.read())["kind"]) == (413, "Status")
    assert max(sizes, default=0) < 10_000
