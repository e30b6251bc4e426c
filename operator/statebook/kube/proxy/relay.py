"""Carries a playbook's request to the API server and its answer back, unchanged and uncached."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager

import aiohttp
from aiohttp import web
from multidict import CIMultiDict

from statebook.kube.client.api import NETWORK_ERRORS, Api, ApiError
from statebook.kube.proxy.calls import Answer, Call

_NOT_PASSED_ON = frozenset(
    {
        "accept-encoding",
        "authorization",
        "connection",
        "content-encoding",
        "content-length",
        "expect",
        "host",
        "keep-alive",
        "origin",
        "transfer-encoding",
        "upgrade",
    }
)
LONGEST_LINE = 1024 * 1024
"""Of a URL or a header, as in the API server. The command of an exec is in its URL."""
MOST_HEADERS = 4096
"""Each group of an impersonation takes one, and so does each warning in an answer."""
_UNTIL_THE_RUN_ENDS = aiohttp.ClientTimeout(total=None, sock_connect=10)

_Socket = web.WebSocketResponse | aiohttp.ClientWebSocketResponse
Look = Callable[[bytes], Awaitable[None]]
"""Is shown each event of a watch before the run gets it."""


def passed_on(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """All but those that describe one hop. Impersonation headers may repeat, and stay."""
    return CIMultiDict(
        (name, value)
        for name, value in headers.items()
        if name.lower() not in _NOT_PASSED_ON and not name.lower().startswith("sec-websocket-")
    )


class Relay:
    def __init__(self, api: Api) -> None:
        self._api = api

    async def send(self, call: Call) -> Answer:
        async with self._open(call) as response:
            return Answer(response.status, passed_on(response.headers), await response.read())

    async def stream(
        self, call: Call, request: web.Request, look: Look | None = None
    ) -> web.StreamResponse:
        if call.upgrade == "websocket":
            async with self._api.credentials.session(_refuse_redirect) as session:
                return await self._websocket(session, call, request, look)
        if call.upgrade:
            raise ApiError(
                501, f"the proxy cannot pass {call.upgrade}; use a client with websockets"
            )
        async with self._open(call) as response:
            headers = passed_on(response.headers)
            if response.content.is_eof() and not look:
                body = await response.read()
                return web.Response(status=response.status, headers=headers, body=body)
            reply = web.StreamResponse(status=response.status, headers=headers)
            try:
                await reply.prepare(request)
                chunks = response.content.iter_any()
                async for chunk in _shown_by_line(chunks, look) if look else chunks:
                    await reply.write(chunk)
            except NETWORK_ERRORS:
                if request.transport:  # a clean end would pass for the whole answer
                    request.transport.close()
            return reply

    @asynccontextmanager
    async def _open(self, call: Call) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._api.session.request(
                call.method,
                self._api.url(call.path),
                params=call.query,
                headers=call.headers,
                data=call.body or None,
                skip_auto_headers=("Content-Type",),
                allow_redirects=False,
                timeout=_UNTIL_THE_RUN_ENDS,
                max_field_size=LONGEST_LINE,
                max_headers=MOST_HEADERS,
            ) as response:
                yield response
        except NETWORK_ERRORS as error:
            raise self._api.unreachable(error) from error

    async def _websocket(
        self, session: aiohttp.ClientSession, call: Call, request: web.Request, look: Look | None
    ) -> web.StreamResponse:
        offered = ",".join(request.headers.getall("Sec-WebSocket-Protocol", ()))
        try:
            far = await session.ws_connect(
                self._api.url(call.path),
                params=call.query,
                headers=call.headers,
                origin=self._api.credentials.server,
                protocols=[name.strip() for name in offered.split(",") if name.strip()],
                max_msg_size=0,
            )
        except aiohttp.WSServerHandshakeError as error:
            status = error.status if error.status >= 400 else 502
            raise ApiError(status, f"the API server refused the websocket: {status}") from error
        except NETWORK_ERRORS as error:
            raise self._api.unreachable(error) from error
        near = web.WebSocketResponse(
            protocols=[far.protocol] if far.protocol else (), max_msg_size=0, compress=False
        )
        try:
            await near.prepare(request)
            await asyncio.gather(_pump(near, far), _pump(far, near, look), return_exceptions=True)
        finally:
            await far.close()
        return near


async def _refuse_redirect(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """`ws_connect` follows any, and the session would sign that request too. Under a pod's
    /proxy it is the pod that answers, which must not get the operator's token that way."""
    response = await send(request)
    if 300 <= response.status < 400:
        response.close()
        raise ApiError(502, "the websocket was redirected, which the proxy does not follow")
    return response


async def _shown_by_line(chunks: AsyncIterator[bytes], look: Look) -> AsyncIterator[bytes]:
    pending = bytearray()
    async for chunk in chunks:
        pending += chunk
        if b"\n" in chunk:
            *lines, pending = pending.split(b"\n")
            for line in lines:
                await look(bytes(line))
                yield bytes(line + b"\n")
    if pending:
        await look(bytes(pending))
        yield bytes(pending)


async def _pump(source: _Socket, sink: _Socket, look: Look | None = None) -> None:
    try:
        async for message in source:
            if look and isinstance(data := message.data, str | bytes):
                await look(data.encode() if isinstance(data, str) else data)
            if message.type is aiohttp.WSMsgType.BINARY:
                await sink.send_bytes(message.data)
            elif message.type is aiohttp.WSMsgType.TEXT:
                await sink.send_str(message.data)
    finally:
        await sink.close()
