"""Exec, logs, scaling and tokens through the proxy are the run's account's, like the rest."""

import json

import aiohttp
import pytest
from aiohttp import web

from statebook.http_server import serve_http
from statebook.kube.client.api import connect
from statebook.kube.proxy.server import serve_proxy
from tests.kube.accounts import kubeconfig
from tests.kube.conftest import setting  # noqa: F401
from tests.kube.proxied import admitted
from tests.kube.test_restricted_runs import account

EXEC = ("v4.channel.k8s.io",)


async def test_each_subresource_needs_the_accounts_own_right(setting, cluster, namespace):  # noqa: F811
    """What they name is absent. The server checks the right first, so a 404 means allowed."""
    home, apps = f"/api/v1/namespaces/{namespace}", f"/apis/apps/v1/namespaces/{namespace}"
    sockets = [f"{home}/pods/absent/{each}" for each in ("exec", "attach", "portforward", "log")]
    requests = [
        *(("GET", path) for path in (*sockets, f"{home}/services/absent/proxy/path")),
        ("POST", f"{home}/pods/absent/exec"),
        ("POST", f"{home}/pods/absent/eviction"),
        ("POST", f"{home}/serviceaccounts/absent/token"),
        ("PATCH", f"{home}/pods/absent/status"),
        ("PATCH", f"{home}/pods/absent/ephemeralcontainers"),
        ("PATCH", f"{apps}/deployments/absent/scale"),
    ]

    async def socket_status(run, path):
        with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
            await run.http.ws_connect(path, protocols=EXEC)
        return refusal.value.status

    user = account(cluster, namespace, "create")
    async with admitted(setting, user=user) as run:
        for method, path in requests:
            answer = await run.http.request(method, path, json={})
            assert answer.status == 403, path
            assert f'User "{user}" cannot' in (await answer.json())["message"]
        assert [await socket_status(run, path) for path in sockets] == [403] * 4

        role = ("role", "exec", "--verb=get,create", "--resource=pods/exec")
        for arguments in (role, ("rolebinding", "exec", "--role=exec", f"--user={user}")):
            cluster.kubectl("-n", namespace, "create", *arguments)
        may = ("auth", "can-i", "-n", namespace, "--list", "--as", user)
        cluster.wait_until(lambda: "pods/exec" in cluster.kubectl(*may))
        assert [await socket_status(run, path) for path in sockets] == [404, 403, 403, 403]


async def test_a_redirect_does_not_take_the_operators_token_elsewhere(setting, tmp_path):  # noqa: F811
    """What answers under a pod's or a service's /proxy may be a tenant's own program."""
    arrived, loopback = [], ("127.0.0.1", 0)

    async def note(request):
        arrived.append(request.headers.get("Authorization"))
        return web.Response(status=404)

    async def redirect(request):
        raise web.HTTPFound(f"http://127.0.0.1:{elsewhere}/")

    async with (
        serve_http([web.get("/", note)], loopback) as elsewhere,
        serve_http([web.get("/{path:.*}", redirect)], loopback) as port,
    ):
        config = kubeconfig({"server": f"http://127.0.0.1:{port}"}, {"token": "the-operators"})
        (tmp_path / "config").write_text(json.dumps(config))
        async with (
            connect(tmp_path / "config") as api,
            serve_proxy(api) as setting.proxy,
            admitted(setting, user="tenant") as run,
        ):
            path = "/api/v1/namespaces/a/services/web/proxy/socket"
            assert (await run.http.get(path, allow_redirects=False)).status == 302
            with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
                await run.http.ws_connect(path)
    assert (arrived, refusal.value.status) == ([], 502)
