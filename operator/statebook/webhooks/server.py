"""An HTTPS server whose certificate can be exchanged while it runs."""

import socket
import ssl
from contextlib import AbstractAsyncContextManager

from aiohttp import web

from statebook.errors import StatebookError
from statebook.http_server import serve_http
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

    def serving(self, listener: socket.socket) -> AbstractAsyncContextManager[int]:
        front = self.identity.tls_context()
        front.sni_callback = self._choose_context
        return serve_http(
            self._routes, listener, tls=front, shutdown_timeout=5, auto_decompress=False
        )

    def _choose_context(self, tls: ssl.SSLObject | ssl.SSLSocket, *_: object) -> None:
        tls.context = self._context
