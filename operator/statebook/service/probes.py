"""Serves /healthz, /readyz and /metrics."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager

import prometheus_client
from aiohttp import web

from statebook.errors import StatebookError
from statebook.service.options import Address, Options


async def _nothing_stuck() -> str | None:
    return None


class Health:
    def __init__(self) -> None:
        self.unready: str | None = "starting"
        self.find_stuck: Callable[[], Awaitable[str | None]] = _nothing_stuck

    async def healthz(self, _: web.Request) -> web.Response:
        return _verdict(await self.find_stuck())

    async def readyz(self, _: web.Request) -> web.Response:
        return _verdict(self.unready)


def _verdict(problem: str | None) -> web.Response:
    return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")


async def _metrics(_: web.Request) -> web.Response:
    headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
    return web.Response(body=prometheus_client.generate_latest(), headers=headers)


@asynccontextmanager
async def serve_probes(options: Options) -> AsyncIterator[Health]:
    health = Health()
    probes = [web.get("/healthz", health.healthz), web.get("/readyz", health.readyz)]
    async with AsyncExitStack() as stack:
        for flag, address, routes in (
            ("--health-probe-bind-address", options.health_address, probes),
            ("--metrics-bind-address", options.metrics_address, [web.get("/metrics", _metrics)]),
        ):
            if address:
                await stack.enter_async_context(_serve(flag, address, routes))
        yield health


@asynccontextmanager
async def _serve(flag: str, address: Address, routes: list[web.RouteDef]) -> AsyncIterator[None]:
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    host, port = address
    try:
        try:
            await web.TCPSite(runner, host or None, port).start()
        except OSError as error:
            raise StatebookError(
                f"cannot listen on {host}:{port} ({error.strerror}); choose another with {flag}"
            ) from None
        yield
    finally:
        await runner.cleanup()
