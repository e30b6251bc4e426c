"""Starts and stops each of the operator's HTTP servers."""

import socket
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiohttp import web

from statebook.errors import StatebookError

Address = tuple[str, int]
"""An empty host is every interface, and port 0 is any free one."""


@asynccontextmanager
async def serve_http(
    routes: Iterable[web.RouteDef],
    where: Address | socket.socket,
    *,
    flag: str = "",
    tls: ssl.SSLContext | None = None,
    largest_body: int = 1024 * 1024,
    shutdown_timeout: float = 0.1,
    **options: Any,
) -> AsyncIterator[int]:
    """Yields the port. `flag` is the one that sets `where`; `options` go to aiohttp's runner."""
    app = web.Application(client_max_size=largest_body)
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=shutdown_timeout, **options)
    await runner.setup()
    try:
        if isinstance(where, socket.socket):
            await web.SockSite(runner, where, ssl_context=tls).start()
        else:
            host, port = where
            try:
                await web.TCPSite(runner, host or None, port, ssl_context=tls).start()
            except OSError as error:
                fix = f"; choose another with {flag}" if flag else ""
                problem = f"cannot listen on {host}:{port} ({error.strerror}){fix}"
                raise StatebookError(problem) from None
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()
