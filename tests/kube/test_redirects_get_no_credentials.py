"""Whatever answers for the API server, such as an aggregated API, cannot pass our token on."""

import json
from contextlib import AsyncExitStack
from types import SimpleNamespace

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.credentials import Credentials
from statebook.kube.client.metadata_watch import watch_metadata
from statebook.timing import Timing
from tests.kube.accounts import kubeconfig


@pytest.fixture
async def setting(tmp_path, servers):
    """A server that redirects /moved to its own /here, and /away to another port's."""
    arrived = []

    async def answer(request):
        if request.path == "/here":
            arrived.append((request.method, request.headers.get("Authorization")))
            return web.json_response({"type": "ADDED", "object": {"metadata": {}}})
        place = other.make_url("/here") if request.path == "/away" else "/here"
        return web.Response(status=307, headers={"Location": str(place)})

    async with AsyncExitStack() as stack:
        ours, other = [await stack.enter_async_context(RawTestServer(answer)) for _ in range(2)]
        cluster = {"server": f"http://LocalHost:{ours.port}"}
        (tmp_path / "config").write_text(json.dumps(kubeconfig(cluster, {"token": "ours"})))
        credentials = Credentials(tmp_path / "config")
        session = await stack.enter_async_context(credentials.session())
        yield SimpleNamespace(api=Api(credentials, session), arrived=arrived)


async def test_no_request_follows_a_redirect_to_another_server(setting):
    with pytest.raises(ApiError, match=r"redirect to http://127\.0\.0\.1:\d+ is not followed"):
        await setting.api.request("GET", "/away")
    with pytest.raises(ApiError, match="is not followed"):
        [event async for event in watch_metadata(setting.api, "/away", "1", Timing())]
    with pytest.raises(Exception, match="is not followed"):  # kopf uses the session itself
        await setting.api.session.get(setting.api.url("/away"))
    assert setting.arrived == []


async def test_only_a_read_follows_one_on_the_same_server(setting):
    with pytest.raises(ApiError, match="307"):
        await setting.api.request("DELETE", "/moved")
    await setting.api.request("GET", "/moved")
    assert [method for method, _ in setting.arrived] == ["GET"]
