"""An administrator's kubeconfig that says `as` gives playbooks that user's rights, and no more."""

import json
from types import SimpleNamespace

import pytest

from statebook.kube.children import ChildSet
from statebook.kube.client.api import connect
from statebook.kube.client.ownership import Owner
from statebook.kube.proxy.server import serve_proxy
from statebook.kube.resources import CONFIG_MAPS, Ref
from tests.harness.objects import core
from tests.kube.accounts import WHO_AM_I, admin, kubeconfig
from tests.kube.proxied import admitted


@pytest.fixture
async def setting(control_plane, cluster, namespace, tmp_path):
    """Carol may impersonate the service account `robot`."""
    rule = ("--verb=impersonate", "--resource=serviceaccounts", "--resource-name=robot")
    cluster.kubectl("-n", namespace, "create", "role", "a", *rule)
    cluster.kubectl("-n", namespace, "create", "rolebinding", "a", "--role=a", "--user=carol")
    cluster.wait_until(lambda: may_impersonate(cluster, namespace))
    server, user = admin(control_plane)
    config = kubeconfig(server, user | {"as": "carol", "as-groups": ["shop"]})
    (tmp_path / "kubeconfig").write_text(json.dumps(config))
    parent = cluster.create(core("ConfigMap", "parent", namespace))
    async with connect(tmp_path / "kubeconfig") as api, serve_proxy(api) as proxy:
        owner = Owner.of(Ref.of(CONFIG_MAPS, parent), parent)
        yield SimpleNamespace(api=api, proxy=proxy, owner=owner, children=ChildSet())


def may_impersonate(cluster, namespace):
    asked = {"verb": "impersonate", "resource": "serviceaccounts", "name": "robot"}
    spec = {"user": "carol", "resourceAttributes": asked | {"namespace": namespace}}
    path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
    return cluster.request("POST", path, {"spec": spec})["status"]["allowed"]


async def identity(run, headers=None):
    async with run.http.post(WHO_AM_I, json={}, headers=headers) as response:
        return (await response.json())["status"]["userInfo"] if response.ok else response.status


async def test_reads_and_writes_are_those_of_the_impersonated_user(run, maps):
    assert await identity(run) == {"username": "carol", "groups": ["shop", "system:authenticated"]}
    for response in (
        await run.http.get(maps),
        await run.http.post(maps, json=core("ConfigMap", "a")),
    ):
        assert (response.status, 'User "carol"' in (await response.json())["message"]) == (
            403,
            True,
        )


async def test_a_run_impersonates_only_whom_that_user_may(setting, run, namespace):
    robot = f"system:serviceaccount:{namespace}:robot"
    as_robot = {"Impersonate-User": robot}
    found = await identity(run, as_robot)
    assert (found["username"], "shop" in found["groups"]) == (robot, False)
    for headers in (
        {"Impersonate-User": "admin"},
        {"Impersonate-User": ""},
        {"Impersonate-Group": "system:masters"},
        as_robot | {"Impersonate-Group": "system:masters"},
        as_robot | {"Impersonate-Uid": "1"},
        as_robot | {"Impersonate-Extra-Scope": "all"},
    ):
        assert await identity(run, headers) == 403
    async with admitted(setting, user=robot) as held, admitted(setting, user="admin") as refused:
        assert ((await identity(held))["username"], await identity(refused)) == (robot, 403)
