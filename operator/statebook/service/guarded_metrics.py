"""Serves /metrics over TLS, or only to callers whom the cluster's RBAC allows to get that path."""

import ssl
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import prometheus_client
from aiohttp import web

from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Resource
from statebook.service.options import Address
from statebook.webhooks.certificates import Identity
from statebook.webhooks.keyring import Pair

TOKEN_REVIEWS = Resource("authentication.k8s.io/v1", "tokenreviews")
ACCESS_REVIEWS = Resource("authorization.k8s.io/v1", "subjectaccessreviews")

_TEN_YEARS = 10 * 365 * 86400.0


@asynccontextmanager
async def serve_guarded_metrics(
    api: Api, address: Address, tls: bool, rbac: bool
) -> AsyncIterator[None]:
    async def metrics(request: web.Request) -> web.Response:
        if rbac:
            await _admit(api, request)
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    app = web.Application()
    app.router.add_get("/metrics", metrics)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    host, port = address
    try:
        try:
            context = _self_signed() if tls else None
            await web.TCPSite(runner, host or None, port, ssl_context=context).start()
        except OSError as error:
            fix = "choose another with --metrics-bind-address"
            raise StatebookError(
                f"cannot listen on {host}:{port} ({error.strerror}); {fix}"
            ) from None
        yield
    finally:
        await runner.cleanup()


def _self_signed() -> ssl.SSLContext:
    pair = Pair.issue({"localhost", "127.0.0.1"}, time.time(), _TEN_YEARS)
    return Identity(pair, b"").tls_context()


async def _admit(api: Api, request: web.Request) -> None:
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise web.HTTPUnauthorized(text="send a bearer token of the cluster\n")
    try:
        known = (await api.create(TOKEN_REVIEWS, {"metadata": {}, "spec": {"token": token}}))[
            "status"
        ]
        if not known.get("authenticated"):
            raise web.HTTPUnauthorized(text="the cluster does not know this token\n")
        user = known["user"]
        question = {key: user[key] for key in ("uid", "groups", "extra") if key in user} | {
            "user": user["username"],
            "nonResourceAttributes": {"path": "/metrics", "verb": "get"},
        }
        answer = await api.create(ACCESS_REVIEWS, {"metadata": {}, "spec": question})
    except ApiError:
        raise web.HTTPServiceUnavailable(text="the cluster cannot say who this is\n") from None
    if not answer["status"].get("allowed"):
        raise web.HTTPForbidden(text=f"{user['username']} may not get /metrics\n")
