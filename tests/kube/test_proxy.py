"""The proxy, between a plain HTTP client or kubectl and the real API server."""

import asyncio
import json

import aiohttp
import pytest
import yaml

from statebook.kube.children import MOST_CHILDREN, ChildSet, content_digest
from statebook.kube.client.api import APPLY, MERGE
from statebook.kube.proxy.calls import Call
from statebook.kube.proxy.owner_injection import OwnerInjection
from statebook.kube.proxy.relay import Relay, passed_on
from statebook.kube.resources import CONFIG_MAPS, Ref
from tests.harness.objects import core
from tests.kube.proxied import admitted, apply, names, owned


@pytest.mark.parametrize("write", [json.dumps, yaml.safe_dump])
async def test_an_apply_owns_what_it_creates_and_keeps_an_owner_that_is_there(
    run, cluster, namespace, maps, write
):
    child = core("ConfigMap", "child", data={"a": "1"})
    await apply(run, f"{maps}/child", child)
    await apply(run, f"{maps}/child", write({**child, "data": {"a": "2"}}))
    assert owned(cluster, namespace, "child")
    cluster.patch(core("ConfigMap", "child", namespace), {"metadata": {"ownerReferences": None}})
    await apply(run, f"{maps}/child", write(child))
    assert not owned(cluster, namespace, "child")
    await apply(run, f"{maps}/fresh", write(core("ConfigMap", "fresh")))
    assert owned(cluster, namespace, "fresh")


async def test_an_object_that_appears_during_an_apply_is_not_owned(
    setting, cluster, namespace, maps
):
    async def send_after_a_rival(call):
        if not cluster.get("ConfigMap", "raced", namespace):
            cluster.create(core("ConfigMap", "raced", namespace))
        return await Relay(setting.api).send(call)

    injection = OwnerInjection(setting.api, send_after_a_rival, setting.owner, setting.children)
    body = json.dumps(core("ConfigMap", "raced", data={"a": "1"})).encode()
    headers = passed_on({"Content-Type": APPLY})
    call = Call("PATCH", f"{maps}/raced", {"fieldManager": "test"}, headers, body)
    assert (await injection.handle(call, call.target)).status == 200
    assert not owned(cluster, namespace, "raced")


async def test_a_replacement_keeps_the_owner_unless_it_was_taken_off(run, cluster, namespace, maps):
    await run.http.post(maps, json=core("ConfigMap", "child"))
    await run.http.put(f"{maps}/child", json=core("ConfigMap", "child", data={"a": "1"}))
    live = cluster.get("ConfigMap", "child", namespace)
    assert live["metadata"].pop("ownerReferences")
    await run.http.put(f"{maps}/child", json=live)
    assert not owned(cluster, namespace, "child")


async def test_dry_runs_reviews_subresources_and_the_owner_are_no_children(
    setting, run, cluster, namespace, maps
):
    cluster.create(core("ServiceAccount", "robot", namespace))
    review = {"metadata": {}, "spec": {"resourceAttributes": {"verb": "get", "resource": "pods"}}}
    answers = [
        await run.http.post(maps, json=core("ConfigMap", "dry"), params={"dryRun": "All"}),
        await run.http.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", json=review),
        await run.http.post(f"/api/v1/namespaces/{namespace}/serviceaccounts/robot/token", json={}),
        await run.http.put(f"{maps}/parent", json=core("ConfigMap", "parent", data={"a": "1"})),
    ]
    assert [answer.status for answer in answers] == [201, 201, 201, 200]
    assert names(setting) == []


async def test_the_child_set_follows_deletes_and_finds_children_of_a_crashed_run(
    setting, run, maps
):
    for name in ("a", "b"):
        await run.http.post(maps, json=core("ConfigMap", name))
    await run.http.delete(f"{maps}/a", json={"dryRun": ["All"]})
    await run.http.delete(f"{maps}/b")
    assert names(setting) == ["a"]
    setting.children = ChildSet()
    async with admitted(setting) as later:
        await later.http.get(f"{maps}/a")
    assert names(setting) == ["a"]


async def test_an_ended_run_can_write_nothing_and_its_streams_are_cut(
    setting, cluster, namespace, maps
):
    async with aiohttp.ClientSession() as http:
        async with admitted(setting) as run:
            watch = await http.get(run.url + maps, params={"watch": "1"}, headers=run.headers)
            assert json.loads(await watch.content.readline())["type"] == "ADDED"
        for headers in (run.headers, {}, {"Authorization": "Basic ???"}):
            late = await http.post(run.url + maps, json=core("ConfigMap", "late"), headers=headers)
            assert late.status == 401
        with pytest.raises(aiohttp.ClientPayloadError):
            await watch.read()
    assert cluster.get("ConfigMap", "late", namespace) is None


async def test_websockets_and_impersonation_pass_through(run, maps):
    async with run.http.ws_connect(maps, params={"watch": "1"}) as socket:
        assert (await socket.receive_json())["object"]["metadata"]["name"] == "parent"
    who = [("Impersonate-User", "jo"), ("Impersonate-Group", "a"), ("Impersonate-Group", "b")]
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    user = (await (await run.http.post(path, json={}, headers=who)).json())["status"]["userInfo"]
    assert (user["username"], user["groups"][:2]) == ("jo", ["a", "b"])
    assert (await run.http.post(maps, json=core("ConfigMap", "x"), headers=who)).status == 403


async def test_kubectl_works_with_a_runs_kubeconfig(setting, run, cluster, namespace, tmp_path):
    (tmp_path / "config").write_text(json.dumps(run.access.kubeconfig))
    flags = ("--kubeconfig", tmp_path / "config", "--cache-dir", tmp_path)
    await asyncio.to_thread(cluster.kubectl, *flags, "create", "configmap", "typed")
    assert owned(cluster, namespace, "typed")
    assert names(setting) == ["typed"]


@pytest.mark.parametrize("body", [b"[]", b'{"metadata": {"ownerReferences": 1}}', b"\xff"])
async def test_a_malformed_body_gets_the_servers_own_answer(run, maps, body):
    answer = await run.http.post(maps, data=body, headers={"Content-Type": "application/json"})
    assert (answer.status, (await answer.json())["kind"]) == (400, "Status")


async def test_scaling_a_child_is_no_drift(setting, run, cluster, namespace):
    labels = {"app": "a"}
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": pod}
    path = f"/apis/apps/v1/namespaces/{namespace}/replicasets"
    await run.http.post(path, json={"metadata": {"name": "a"}, "spec": spec})
    headers = {"Content-Type": MERGE}
    await run.http.patch(f"{path}/a/scale", json={"spec": {"replicas": 1}}, headers=headers)
    live = cluster.request("GET", f"{path}/a")
    assert live["spec"]["replicas"] == 1
    assert [child.digest for child in setting.children.children] == [content_digest(live)]


def test_a_full_child_set_says_so_and_still_follows_what_it_has():
    children = ChildSet()
    for turn, number in enumerate([*range(MOST_CHILDREN + 1), 0]):
        obj = core("ConfigMap", f"c{number}", "a", {"uid": "u"}, data=turn)
        children.add(Ref.of(CONFIG_MAPS, obj), obj)
    assert (len(children.children), children.overflowed) == (MOST_CHILDREN, True)
    assert children.children[0].digest == content_digest(obj)
