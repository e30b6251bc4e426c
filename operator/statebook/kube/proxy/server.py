"""The loopback proxy through which playbooks reach the cluster.

Each run gets a token of its own and never the operator's credentials. When the run ends its
streams are cut, its writes under way are waited for, and its token is refused from then on.
"""

import asyncio
import base64
import secrets
from collections.abc import AsyncIterator, Collection, Coroutine
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, TypeVar

from aiohttp import web

from statebook.http_server import serve_http
from statebook.kube.children import ChildSet
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.ownership import Owner
from statebook.kube.proxy.calls import Answer, Call
from statebook.kube.proxy.dry_runs import DryRuns
from statebook.kube.proxy.impersonation import require_allowed
from statebook.kube.proxy.listed_reads import read_by_name, send_or_list
from statebook.kube.proxy.owner_injection import CREATING, OwnerInjection, Send
from statebook.kube.proxy.relay import LONGEST_LINE, MOST_HEADERS, Relay, passed_on
from statebook.kube.proxy.restrictions import Restrictions
from statebook.kube.proxy.sightings import OnSecrets, Sightings, in_json, shows_secrets
from statebook.kube.resources import Object

T = TypeVar("T")

_LARGEST_BODY = 64 * 1024 * 1024
_LIMITS: dict[str, Any] = {
    "max_line_size": LONGEST_LINE,
    "max_field_size": LONGEST_LINE,
    "max_headers": MOST_HEADERS,
}
_REASONS = {400: "BadRequest", 401: "Unauthorized", 403: "Forbidden", 413: "RequestEntityTooLarge"}
_WRITES_PATIENCE = 3.0


@dataclass(frozen=True)
class Access:
    token: str
    kubeconfig: Object


@dataclass
class _Admitted:
    injection: OwnerInjection
    restrictions: Restrictions
    reads_by_list: bool
    sightings: Sightings
    writes: set[asyncio.Task[Any]] = field(default_factory=set)
    streams: set[asyncio.Task[Any]] = field(default_factory=set)


async def _unheard(entries: object) -> None:
    return None


class Proxy:
    def __init__(self, api: Api) -> None:
        self._api, self._relay = api, Relay(api)
        self._runs: dict[str, _Admitted] = {}
        self.port = 0

    @asynccontextmanager
    async def admit(
        self,
        owner: Owner,
        children: ChildSet,
        inject_on: Collection[str] = CREATING,
        *,
        user: str | None = None,
        dry_run: bool = False,
        planned_namespaces: set[str] | None = None,
        reads_by_list: bool = False,
        on_secrets: OnSecrets = _unheard,
    ) -> AsyncIterator[Access]:
        """Lets one run in. What it creates with a method in `inject_on` gets `owner`.

        With `user`, every request for the run impersonates that user. With `dry_run`, every write
        is a server-side dry run and `children` stays as it is; see `DryRuns` for
        `planned_namespaces`. With `reads_by_list`, the right to list is enough to read an object by
        name. `on_secrets` gets the data of each Secret on its way in or out, before that goes on.
        """
        token = secrets.token_hex(20)
        children = ChildSet() if dry_run else children  # even a read can find a child
        send: Send = self._send_or_list if reads_by_list else self._relay.send
        if dry_run:
            send = DryRuns(send, set() if planned_namespaces is None else planned_namespaces).send
        sightings = Sightings(on_secrets, send)
        injection = OwnerInjection(self._api, sightings.send, owner, children, inject_on)
        run = _Admitted(injection, Restrictions(user, dry_run), reads_by_list, sightings)
        self._runs[token] = run
        try:
            yield Access(token, self._kubeconfig(token, owner))
        finally:
            del self._runs[token]
            try:
                if run.writes:
                    await asyncio.wait(run.writes, timeout=_WRITES_PATIENCE)
            finally:
                for task in run.writes | run.streams:
                    task.cancel()

    def _kubeconfig(self, token: str, owner: Owner) -> Object:
        # kubectl and helm send no token over plain HTTP, but they do send a URL's password.
        cluster = {"server": f"http://run:{token}@127.0.0.1:{self.port}"}
        context = {"cluster": "run", "user": "run", "namespace": owner.ref.namespace or "default"}
        return {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "run",
            "clusters": [{"name": "run", "cluster": cluster}],
            "users": [{"name": "run", "user": {"token": token}}],
            "contexts": [{"name": "run", "context": context}],
        }

    async def handle(self, request: web.Request) -> web.StreamResponse:
        token = _token(request.headers.get("Authorization", ""))
        try:
            body = await request.read() if token in self._runs else b""
        except web.HTTPRequestEntityTooLarge:
            return _refusal(413, f"the proxy takes no body of over {_LARGEST_BODY >> 20} MiB")
        run = self._runs.get(token)  # it may have ended while the body came in
        if run is None:
            return _refusal(401, "this is not the token of a run in progress")
        url = request.rel_url
        headers, upgrade = passed_on(request.headers), request.headers.get("Upgrade", "").lower()
        call = Call(request.method, url.raw_path, url.query, headers, body, upgrade)
        try:
            call = run.restrictions.imposed_on(call)
            await require_allowed(self._api, call.impersonation)
            if token not in self._runs:
                raise ApiError(401, "the run has ended")
            target = call.target
            if not (target and run.injection.concerns(call, target)):
                return await _start(run.streams, self._pass(run, call, request))
            # Shielded: what a killed run has just created must still be recorded.
            answer = await asyncio.shield(_start(run.writes, run.injection.handle(call, target)))
        except ApiError as error:
            return _refusal(error.status or 502, str(error))
        return _response(answer)

    async def _pass(self, run: _Admitted, call: Call, request: web.Request) -> web.StreamResponse:
        if run.reads_by_list and read_by_name(call):
            return _response(await run.sightings.send(call))
        if target := call.target:
            await run.injection.before_passing(call, target)
        if not shows_secrets(call):
            return await self._relay.stream(call, request)
        if call.is_stream:
            return await self._relay.stream(in_json(call), request, run.sightings.note)
        return _response(await run.sightings.send(call))

    async def _send_or_list(self, call: Call) -> Answer:
        return await send_or_list(self._api, self._relay.send, call)


def _response(answer: Answer) -> web.Response:
    return web.Response(status=answer.status, headers=answer.headers, body=answer.body)


def _start(tasks: set[asyncio.Task[Any]], work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
    task = asyncio.create_task(work)
    tasks.add(task)
    task.add_done_callback(tasks.discard)
    return task


def _token(authorization: str) -> str:
    scheme, _, value = authorization.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            return base64.b64decode(value).decode().partition(":")[2]
    return value


def _refusal(code: int, message: str) -> web.Response:
    reason = _REASONS.get(code, "")
    status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code}
    return web.json_response({**status, "reason": reason, "message": message}, status=code)


@asynccontextmanager
async def serve_proxy(api: Api) -> AsyncIterator[Proxy]:
    proxy = Proxy(api)
    routes = [web.route("*", "/{path:.*}", proxy.handle)]
    async with serve_http(
        routes, ("127.0.0.1", 0), largest_body=_LARGEST_BODY, handler_cancellation=True, **_LIMITS
    ) as proxy.port:
        yield proxy
