"""The watches work however the API server's address is spelt."""

import asyncio
from types import SimpleNamespace

import pytest
from yarl import URL

from statebook.control.shell import Shell
from statebook.kube.client.credentials import Credentials
from statebook.kube.client.discovery import Served
from statebook.kube.resources import CONFIG_MAPS


def shell_for(credentials, namespace):
    served = Served("ConfigMap", CONFIG_MAPS, True, frozenset())
    reconcilers = {CONFIG_MAPS: SimpleNamespace(served=served, urgency=lambda _: None)}
    return Shell(credentials, reconcilers, [namespace], *[lambda *_: None] * 3)


async def test_a_host_in_capitals_is_watched(control_plane, namespace, tmp_path):
    text = control_plane.kubeconfig.read_text()
    (tmp_path / "kubeconfig").write_text(text.replace("//127.0.0.1:", "//LOCALHOST:"))
    credentials = Credentials(tmp_path / "kubeconfig")
    assert "LOCALHOST" in credentials.server
    shell = shell_for(credentials, namespace)
    async with shell.watching():
        await asyncio.wait_for(shell.listed.wait(), 60)


@pytest.mark.parametrize(
    "server",
    ["https://api.test:443", "https://[2001:db8::1]:443", "https://API.test:443/clusters/c-1"],
)
async def test_a_watch_is_recognised_on_the_port_that_a_pod_uses(server):
    """Nothing is sent, as a test cannot listen on port 443."""

    async def answer(_):
        return SimpleNamespace(status=200, content=SimpleNamespace(on_eof=lambda _: None))

    shell = shell_for(SimpleNamespace(server=server), "shop")
    url = URL(f"{server}{CONFIG_MAPS.path('shop')}?watch=true")
    await shell._note_request(SimpleNamespace(url=url), answer)
    await asyncio.sleep(0)
    assert shell.listed.is_set()
