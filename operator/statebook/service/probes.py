"""Serves /healthz and /readyz."""

from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager

from aiohttp import web

from statebook.http_server import Address, serve_http


async def _nothing_stuck() -> str | None:
    return None


class Health:
    def __init__(self) -> None:
        self.unready: str | None = "starting"
        self.find_stuck: Callable[[], Awaitable[str | None]] = _nothing_stuck

    async def healthz(self, _: web.Request) -> web.Response:
        return _response(await self.find_stuck())

    async def readyz(self, _: web.Request) -> web.Response:
        return _response(self.unready)


def _response(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")


def serve_probes(health: Health, address: Address) -> AbstractAsyncContextManager[int]:
    routes = [web.get("/healthz", health.healthz), web.get("/readyz", health.readyz)]
    return serve_http(routes, address, flag="--health-probe-bind-address")
