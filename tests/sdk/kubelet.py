"""A loopback stand-in for a kubelet's exec endpoint, behind the real API server.

The API server turns a client's websocket into SPDY. The "container" is a local process.
"""

import contextlib
import itertools
import os
import socket
import socketserver
import struct
import subprocess
import threading
import time
import zlib
from urllib.parse import parse_qs, urlsplit

from statebook.webhooks.certificates import Identity
from statebook.webhooks.keyring import Pair

SYN_STREAM, SYN_REPLY, FIN = 1, 2, 1
UPGRADE = (
    b"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: SPDY/3.1\r\n"
    b"X-Stream-Protocol-Version: v4.channel.k8s.io\r\n\r\n"
)


class _Exec(socketserver.StreamRequestHandler):
    def handle(self):
        query = parse_qs(urlsplit(self.rfile.readline().split()[1].decode()).query)
        while self.rfile.readline().strip():
            pass
        self.wfile.write(UPGRADE)
        # The client opens its streams in this order, so their headers need not be read.
        names = ["status", *(name for name in ("input", "output", "error") if name in query)]
        streams, headers = {}, zlib.compressobj()
        for name in names:
            streams[name] = next(data[:4] for kind, _, data in self.frames() if kind == SYN_STREAM)
            none = headers.compress(bytes(4)) + headers.flush(zlib.Z_SYNC_FLUSH)
            self.send(struct.pack(">HH", 0x8003, SYN_REPLY), streams[name] + none)
        pipes = dict.fromkeys(("stdin", "stdout"), subprocess.PIPE)
        with subprocess.Popen(query["command"], bufsize=0, **pipes) as process:
            threading.Thread(target=self.feed, args=[process.stdin], daemon=True).start()
            while chunk := os.read(process.stdout.fileno(), 65536):
                self.send(streams["output"], chunk)
        causes = f'{{"causes":[{{"reason":"ExitCode","message":"{process.returncode}"}}]}}'
        failure = f'{{"status":"Failure","reason":"NonZeroExitCode","details":{causes}}}'
        status = failure if process.returncode else '{"status":"Success"}'
        self.send(streams["status"], status.encode())
        for stream in streams.values():
            self.send(stream, b"", FIN)
        self.request.shutdown(socket.SHUT_RDWR)

    def feed(self, stdin):
        with contextlib.suppress(OSError, ValueError), stdin:
            data = (frame for frame in self.frames() if frame[0] is None)
            for _, _, chunk in itertools.takewhile(lambda frame: not frame[1] & FIN, data):
                stdin.write(chunk)

    def frames(self):
        """The type of a control frame or else None, its flags, and its data."""
        while len(head := self.rfile.read(8)) == 8:
            kind = head[3] if head[0] & 0x80 else None
            yield kind, head[4], self.rfile.read(int.from_bytes(head[5:]))

    def send(self, head, data, flags=0):
        with contextlib.suppress(OSError):
            self.wfile.write(head + bytes([flags]) + len(data).to_bytes(3) + data)


@contextlib.contextmanager
def exec_endpoint():
    """Yields its port."""
    tls = Identity(Pair.issue({"127.0.0.1"}, time.time(), 3600), b"").tls_context()
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Exec) as server:
        server.daemon_threads = True
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server.server_address[1]
        finally:
            server.shutdown()
