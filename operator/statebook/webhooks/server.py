"""An HTTPS server whose certificate can be exchanged while it runs."""

import contextlib
import socket
import ssl
from collections.abc import AsyncIterator

from aiohttp import web

from statebook.errors import StatebookError
from statebook.webhooks.certificates import Identity


def listen(host: str, port: int) -> socket.socket:
    """Bound first, because the port may be part of the address that is registered."""
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, dualstack_ipv6=both)
    except OSError as error:
        raise StatebookError(
            f"cannot serve webhooks on {host}:{port}: {error.strerror}; "
            "choose another --webhook-bind-address"
        ) from None


class Server:
    def __init__(self, routes: list[web.RouteDef], identity: Identity) -> None:
        self._routes = routes
        self.present(identity)

    def present(self, identity: Identity) -> None:
        """New connections get this certificate. Open ones carry on."""
        self._context = identity.tls_context()
        self.identity = identity

    @contextlib.asynccontextmanager
    async def serving(self, listener: socket.socket) -> AsyncIterator[None]:
        app = web.Application()
        app.add_routes(self._routes)
        runner = web.AppRunner(app, access_log=None, auto_decompress=False, shutdown_timeout=5)
        await runner.setup()
        front = self.identity.tls_context()
        front.sni_callback = self._choose_context
        try:
            await web.SockSite(runner, listener, ssl_context=front).start()
            yield
        finally:
            await runner.cleanup()

    def _choose_context(self, tls: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        tls.context = self._context
