"""An HTTP server on loopback that records its requests, for the sources' stand-ins."""

import contextlib
import json
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: Message
    body: bytes


@dataclass
class Reply:
    status: int
    body: bytes | dict = b""
    headers: dict = field(default_factory=dict)


class Loopback:
    """Serves within a `with` block. `interfere(request)` may return a Reply to send instead."""

    def __init__(self, tls=None):
        self.requests, self.interfere, self._tls = [], lambda request: None, tls
        self.closing = threading.Event()

    def answer(self, request):
        return Reply(404)

    def __enter__(self):
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        if self._tls:
            self._server.socket = self._tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' if self._tls else ''}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with contextlib.suppress(OSError):  # a client may hang up, as after a timeout
            super().handle()

    def do_GET(self):
        owner, url = self.server.owner, urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        query = dict(parse_qsl(url.query))
        request = Request(self.command, unquote(url.path), query, self.headers, body)
        owner.requests.append(request)
        reply = owner.interfere(request) or owner.answer(request)
        content = json.dumps(reply.body).encode() if isinstance(reply.body, dict) else reply.body
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(content), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_POST = do_CONNECT = do_GET

    def log_message(self, *_):
        pass
