"""A run that is held to another user's rights, or to dry runs, cannot get round that."""

import json

import aiohttp
import pytest
import yaml
from yarl import URL

from statebook.kube.children import ChildSet
from statebook.kube.client.api import MERGE
from tests.harness.objects import core
from tests.kube.proxied import admitted, apply, names, owned

WHO_AM_I = "/apis/authentication.k8s.io/v1/selfsubjectreviews"


def account(cluster, namespace, verbs):
    role = ("role", "tenant", f"--verb={verbs}", "--resource=configmaps")
    binding = ("rolebinding", "tenant", "--role=tenant", f"--serviceaccount={namespace}:tenant")
    user = f"system:serviceaccount:{namespace}:tenant"
    for arguments in (role, binding):
        cluster.kubectl("-n", namespace, "create", *arguments)
    asked = {"verb": "create", "resource": "configmaps", "namespace": namespace}
    review = {"spec": {"user": user, "resourceAttributes": asked}}
    reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    cluster.wait_until(lambda: cluster.request("POST", reviews, review)["status"]["allowed"])
    return user


async def test_a_run_has_only_its_users_rights(setting, cluster, namespace, maps):
    user = account(cluster, namespace, "create,get,patch,delete")
    async with admitted(setting, user=user) as run:
        me = (await (await run.http.post(WHO_AM_I, json={})).json())["status"]["userInfo"]
        assert me["username"] == user
        assert f"system:serviceaccounts:{namespace}" in me["groups"]
        await apply(run, f"{maps}/child", yaml.safe_dump(core("ConfigMap", "child")))
        assert owned(cluster, namespace, "child")
        assert (await run.http.get(maps)).status == 403
        assert (await run.http.get(f"/api/v1/namespaces/{namespace}/secrets/a")).status == 403
        with pytest.raises(aiohttp.WSServerHandshakeError, match="403"):
            await run.http.ws_connect(maps, params={"watch": "1"})
        for header in ("Impersonate-User", "impersonate-group", "Impersonate-Extra-Scopes"):
            answer = await run.http.post(WHO_AM_I, json={}, headers={header: "system:masters"})
            assert answer.status == 403
            assert user in (await answer.json())["message"]
    async with admitted(setting, user="") as run:
        assert (await run.http.get(maps)).status == 403


async def test_the_proxys_own_requests_are_the_users_too(setting, cluster, namespace, maps):
    """Removing the owner from a retained child takes a patch, which this user may not make."""
    async with admitted(setting) as run:
        await run.http.post(maps, json=core("ConfigMap", "child"))
    live = cluster.get("ConfigMap", "child", namespace)
    live["metadata"]["annotations"] = {"statebook.dev/retain": "true"}
    user = account(cluster, namespace, "create,update")
    async with admitted(setting, user=user) as run:
        answer = await run.http.put(f"{maps}/child", json=live)
        assert f'"{user}" cannot patch' in (await answer.json())["message"]
    assert owned(cluster, namespace, "child")


async def test_a_dry_run_changes_no_object_and_no_child(setting, cluster, namespace, maps):
    async with admitted(setting) as run:
        await apply(run, f"{maps}/child", core("ConfigMap", "child", data={"a": "1"}))
        await run.http.post(maps, json=core("ConfigMap", "unrecorded"))
    setting.children = ChildSet(setting.children.children[:1])
    recorded, before = setting.children.children, cluster.request("GET", maps)["items"]
    child, as_yaml = f"{maps}/child", {"Content-Type": "application/yaml"}
    retain = {"metadata": {"annotations": {"statebook.dev/retain": "true"}}}
    async with admitted(setting, dry_run=True) as run:
        shown = await apply(run, child, core("ConfigMap", "child", data={"a": "2"}))
        assert shown["data"] == {"a": "2"}
        assert shown["metadata"]["ownerReferences"]  # or a preview would show the owner going
        await apply(run, f"{maps}/new", yaml.safe_dump(core("ConfigMap", "new")))
        answers = [
            await run.http.get(f"{maps}/unrecorded"),
            await run.http.post(maps, json=core("ConfigMap", "new"), params={"dryRun": ""}),
            await run.http.post(maps, json=core("ConfigMap", "new"), params={"watch": "1"}),
            await run.http.put(child, json=core("ConfigMap", "child")),
            await run.http.put(f"{maps}/parent", json=core("ConfigMap", "parent", data={"a": ""})),
            await run.http.patch(child, data=json.dumps(retain), headers={"Content-Type": MERGE}),
            await run.http.delete(child),
            await run.http.delete(child, json={"propagationPolicy": "Background", "dryRun": []}),
            await run.http.delete(child, data="gracePeriodSeconds: 0", headers=as_yaml),
            await run.http.delete(maps, json={}),
        ]
    assert [answer.status for answer in answers if answer.status >= 300] == []
    after = cluster.request("GET", maps)["items"]
    assert [each for each in after if each in before] == before
    assert cluster.get("ConfigMap", "new", namespace) is None
    assert (setting.children.children, names(setting)) == (recorded, ["child"])


async def test_a_dry_run_refuses_what_has_none(setting, namespace):
    home = f"/api/v1/namespaces/{namespace}"
    async with admitted(setting, dry_run=True) as run:
        for method, path in [
            ("POST", f"{home}/pods/absent/exec"),
            ("GET", f"{home}/pods/absent/%65xec"),
            ("GET", f"{home}/pods/absent/attach"),
            ("GET", f"{home}/pods/absent/portforward"),
            ("GET", f"{home}/services/absent/proxy/path"),
            ("GET", f"{home}//services/absent/proxy"),
            ("PUT", f"/apis/example.com/v1/namespaces/{namespace}/machines/absent/restart"),
            ("POST", "/version"),
        ]:
            answer = await run.http.request(method, URL(run.url + path, encoded=True))
            assert answer.status == 403, path
            assert "dry run" in (await answer.json())["message"]
        assert (await run.http.get("/apis")).status == 200
        assert (await run.http.post(WHO_AM_I, json={})).status == 201
