"""Stands between one operator and the real API server, on loopback, and misbehaves when told to."""

import asyncio
import base64
import json
import random
import re
import ssl
import threading
from collections import Counter, defaultdict
from contextlib import suppress

import aiohttp
import yaml
from aiohttp import web
from yarl import URL

from tests.faults.traps import AFTER, BEFORE, TASK

_OBJECT = re.compile(r"/apis/[^/]+\.example\.com/[^/]+/namespaces/[^/]+/[^/]+/([^/]+)(/status)?")
_PASSED_ON = ("Authorization", "Accept", "Content-Type")


def _status(code):
    return {"kind": "Status", "apiVersion": "v1", "code": code, "message": f"injected {code}"}


def _refusal(code):
    wait = {"Retry-After": "1"} if code == 429 else {}
    return web.json_response(_status(code), status=code, headers=wait)


def _is_on_a_timer(body, last_seen):
    """A run that lasts notes its task and its children now and then, and a quick one never."""
    records = [_record(each) for each in (body, last_seen)]
    if records[0] == records[1] or not all("running" in each for each in records):
        return False
    for record in records:
        record.pop("children", None)
        record["running"].pop("task", None)
    return records[0] == records[1]


def _record(text):
    written = json.loads(text or "{}")
    if isinstance(written, list):  # a JSON patch
        written = {step["path"].lstrip("/"): step.get("value") for step in written}
    return (written.get("status") or {}).get("statebook") or {}


class Relay:
    """Tests set its attributes from their own thread."""

    def __init__(self, control_plane, kubeconfig, seed=0):
        self.kubeconfig, self._upstream = kubeconfig, control_plane.url
        self._config = yaml.safe_load(control_plane.kubeconfig.read_text())
        self._random = random.Random(seed)
        self.traps = {}
        """By the object's name."""
        self.stale_reads = Counter()
        """By name, how many more reads get an older version."""
        self.refuse = lambda method, path: None
        """Gives the status that a request gets in place of being passed on."""
        self.silent = False
        """Nothing passes either way, as in a network partition."""
        self.drops_events = False
        self.hangs_watches = False
        """A watch that opens gets its headers and nothing more."""
        self.injected = Counter()
        self.acted_on = set()
        """The names of the objects for which its operator wrote or ran something."""
        self._versions, self._watches = defaultdict(list), set()

    def __enter__(self):
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._open(), self._loop).result()
        self._config["clusters"][0]["cluster"] = {"server": f"http://127.0.0.1:{self.port}"}
        self.kubeconfig.write_text(json.dumps(self._config))
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def end_watches(self, how):
        """Those that are open are "cut", "expire" with a 410, or "hang" for good."""
        self._loop.call_soon_threadsafe(lambda: [each.put_nowait(how) for each in self._watches])

    async def _open(self):
        authority = self._config["clusters"][0]["cluster"]["certificate-authority-data"]
        tls = ssl.create_default_context(cadata=base64.b64decode(authority).decode())
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=tls), timeout=aiohttp.ClientTimeout()
        )
        # A held request whose sender has died is never passed on.
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self.port = self._runner.addresses[0][1]

    async def _close(self):
        await self._runner.cleanup()
        await self._session.close()

    async def _handle(self, request):
        if request.path == "/task":
            return await self._task(**request.query)
        body = await request.read()
        await self._while_silent()
        if code := self.refuse(request.method, request.path):
            self.injected[code] += 1
            return _refusal(code)
        try:
            if request.query.get("watch"):
                return await self._watch(request)
            return await self._exchange(request, body)
        except aiohttp.ClientError:
            return self._cut(request)

    async def _task(self, name, state, before):
        self.acted_on.add(name)
        trap = self.traps.get(name)
        fault = trap and await trap.reach(TASK, state, ends_run=before == "end")
        return web.Response(text=str(fault or ""))

    async def _exchange(self, request, body):
        name = (found := _OBJECT.fullmatch(request.path)) and found[1]
        if name and request.method != "GET":
            self.acted_on.add(name)
        trap = request.method != "GET" and self.traps.get(name)
        if request.method == "GET" and self.stale_reads[name] and self._versions[name][:-1]:
            self.stale_reads[name] -= 1
            self.injected["stale"] += 1
            return web.json_response(body=self._random.choice(self._versions[name][-6:-1]))
        counts = trap and not _is_on_a_timer(body, next(reversed(self._versions[name]), None))
        if trap and (code := await (trap.reach(BEFORE) if counts else trap.verdict())):
            return _refusal(code)
        async with self._send(request, body) as upstream:
            answer = await upstream.read()
        if name and upstream.status == 200 and answer not in self._versions[name]:
            self._versions[name].append(answer)
        if trap and (code := await (trap.reach(AFTER) if counts else trap.verdict())):
            return _refusal(code)
        if counts and upstream.status == 409:
            trap.forget_write()
        await self._while_silent()
        return web.Response(body=answer, status=upstream.status, content_type=upstream.content_type)

    async def _watch(self, request):
        async with self._send(request, None) as upstream:
            response = web.StreamResponse(status=upstream.status)
            response.content_type = upstream.content_type
            await response.prepare(request)
            inbox = asyncio.Queue()
            if self.hangs_watches:
                inbox.put_nowait("hang")
            self._watches.add(inbox)
            reader = asyncio.create_task(_read_lines(upstream, inbox))
            try:
                while isinstance(item := await inbox.get(), bytes):
                    await self._while_silent()
                    if self.drops_events:
                        self.injected["dropped"] += 1
                    else:
                        await response.write(item)
            finally:
                self._watches.discard(inbox)
                reader.cancel()
        self.injected[item] += 1
        if item == "hang":
            await asyncio.Future()
        if item == "expire":
            event = {"type": "ERROR", "object": _status(410)}
            await response.write(json.dumps(event).encode() + b"\n")
        if item == "cut":
            self._cut(request)
        return response

    def _send(self, request, body):
        headers = {key: request.headers[key] for key in _PASSED_ON if key in request.headers}
        url = URL(self._upstream + request.raw_path, encoded=True)
        return self._session.request(request.method, url, data=body or None, headers=headers)

    def _cut(self, request):
        if request.transport:
            request.transport.abort()
        return web.Response()

    async def _while_silent(self):
        while self.silent:
            await asyncio.sleep(0.1)


async def _read_lines(upstream, inbox):
    with suppress(aiohttp.ClientError):
        async for line in upstream.content:
            inbox.put_nowait(line)
        return inbox.put_nowait("end")
    return inbox.put_nowait("cut")
