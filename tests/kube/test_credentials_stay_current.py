"""Tokens, authorities and plugins' answers are replaced while the operator runs."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from datetime import UTC, datetime

import psutil
import pytest

from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.credentials import Credentials
from statebook.local.credentials import Credentials as ServerFiles
from tests.kube.accounts import V1, admin, authority, kubeconfig, new_token, who

HOUR = 3600


class Clock:
    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def tokens(cluster, namespace):
    return {name: new_token(cluster, namespace, name) for name in ("first", "second")}


@asynccontextmanager
async def connected(*args, **options):
    credentials = Credentials(*args, **options)
    async with credentials.session() as session:
        yield Api(credentials, session)


async def name(api):
    return (await who(api))["username"].rpartition(":")[2]


async def becomes(api, new, meanwhile):
    async with asyncio.timeout(30):
        while (found := await name(api)) != new:
            assert found == meanwhile


@pytest.fixture
def mount(control_plane, tmp_path, monkeypatch):
    """Swaps a pod's files all at once through a link, as the kubelet does."""
    monkeypatch.delenv("KUBECONFIG", raising=False)
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", control_plane.url.rpartition(":")[2])
    for file in ("token", "ca.crt", "namespace"):
        (tmp_path / file).symlink_to(f"..data/{file}")

    def mount(token, bundle=None):
        (version := tmp_path / f"..{time.monotonic_ns()}").mkdir()
        (version / "token").write_text(token)
        (version / "ca.crt").write_text(bundle or authority(control_plane))
        (version / "namespace").write_text("shop")
        (tmp_path / "..new").symlink_to(version)
        (tmp_path / "..new").rename(tmp_path / "..data")

    return mount


async def test_a_pods_token_is_replaced_within_a_minute_or_when_refused(
    mount, tokens, clock, tmp_path, caplog
):
    mount("expired")
    async with connected(account=tmp_path, clock=clock) as api:
        mount(tokens["first"])
        assert (await name(api), api.credentials.namespace) == ("first", "shop")
        mount("")
        clock.now += 60
        async with asyncio.timeout(30):
            while "token is empty" not in caplog.text:
                assert await name(api) == "first"
        mount(tokens["second"])
        clock.now += 60
        await becomes(api, "second", meanwhile="first")


async def test_a_pods_new_authority_is_trusted_at_once_and_a_dropped_one_no_longer(
    mount, tokens, clock, tmp_path, control_plane
):
    other = ServerFiles.create(tmp_path).certificate.read_text()
    mount(tokens["first"], other)
    async with connected(account=tmp_path, clock=clock) as api:
        with pytest.raises(ApiError, match="certificate verify failed"):
            await who(api)
        mount(tokens["first"], other + authority(control_plane))
        assert await name(api) == "first"
        mount(tokens["first"], other)
        clock.now += 60
        with pytest.raises(ApiError, match="certificate verify failed"):
            await becomes(api, "nobody", meanwhile="first")


class Plugin:
    def __init__(self, control_plane, folder):
        self.folder, self.kubeconfig = folder, folder / "kubeconfig"
        script = f"cd '{folder}'; echo >> runs; . ./script"
        settings = {"apiVersion": V1, "command": "sh", "args": ["-c", script]}
        user = {"exec": settings | {"interactiveMode": "Never"}}
        self.kubeconfig.write_text(json.dumps(kubeconfig(admin(control_plane)[0], user)))

    def does(self, script):
        (self.folder / "new").write_text(script)
        (self.folder / "new").rename(self.folder / "script")

    def gives(self, token, until=None):
        expiry = until and datetime.fromtimestamp(until, UTC).isoformat()
        status = {"token": token, "expirationTimestamp": expiry}
        self.does(f"echo '{json.dumps({'apiVersion': V1, 'status': status})}'")

    @property
    def runs(self):
        return len((self.folder / "runs").read_text())


@pytest.fixture
def plugin(control_plane, tmp_path):
    return Plugin(control_plane, tmp_path)


async def test_a_valid_token_outlasts_a_plugin_that_fails(plugin, tokens, clock, caplog):
    plugin.gives(tokens["first"], until=clock.now + HOUR)
    async with connected(plugin.kubeconfig, clock=clock) as api:
        plugin.does("echo the provider is down >&2; exit 1")
        clock.now += HOUR - 30
        async with asyncio.timeout(30):
            while "status 1: the provider is down" not in caplog.text:
                assert await name(api) == "first"
        assert await name(api) == "first"
        plugin.gives(tokens["second"], until=clock.now + HOUR)
        clock.now += 10
        await becomes(api, "second", meanwhile="first")


async def test_a_plugin_runs_once_for_each_expiry_or_refusal(plugin, tokens, clock):
    plugin.gives("revoked")
    async with connected(plugin.kubeconfig, clock=clock) as api:
        plugin.gives(tokens["first"], until=clock.now + HOUR)
        assert await asyncio.gather(*(name(api) for _ in range(5))) == ["first"] * 5
        plugin.gives(tokens["second"])
        for _ in range(5):
            clock.now += 120
            assert await name(api) == "first"
        assert plugin.runs == 2
        clock.now += HOUR
        assert await asyncio.gather(*(name(api) for _ in range(5))) == ["second"] * 5
        assert plugin.runs == 3


async def test_no_request_waits_for_a_plugin_while_the_token_is_valid(plugin, tokens, clock):
    plugin.gives(tokens["first"], until=clock.now + HOUR)
    async with connected(plugin.kubeconfig, clock=clock, plugin_timeout=600) as api:
        plugin.does("while [ ! -e go ]; do sleep 0.05; done; . ./script")
        clock.now += HOUR - 30
        try:
            async with asyncio.timeout(30):
                while plugin.runs < 2:
                    await name(api)
                assert await name(api) == "first"
        finally:
            plugin.gives(tokens["second"])
            (plugin.folder / "go").touch()
        await becomes(api, "second", meanwhile="first")


def test_a_plugin_that_hangs_is_killed_with_its_children(plugin, cluster):
    plugin.does("sleep 600 & echo $! > child; wait")
    with pytest.raises(StatebookError, match="did not end within 1s"):
        Credentials(plugin.kubeconfig, plugin_timeout=1)

    def is_gone():
        try:
            return psutil.Process(int((plugin.folder / "child").read_text())).status() == "zombie"
        except psutil.NoSuchProcess:
            return True

    assert cluster.wait_until(is_gone)


async def test_a_token_still_rotates_after_the_kubeconfig_has_moved_on(plugin, tokens, clock):
    plugin.gives(tokens["first"], until=clock.now + HOUR)
    async with connected(plugin.kubeconfig, clock=clock) as api:
        elsewhere = kubeconfig({"server": "https://localhost:1"}, {"token": "theirs"})
        plugin.kubeconfig.write_text(json.dumps(elsewhere))
        plugin.gives(tokens["second"])
        clock.now += HOUR
        assert await name(api) == "second"
