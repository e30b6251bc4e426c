"""Serves /metrics: if asked to over TLS, or only to callers whom the cluster's RBAC allows."""

import ssl
import time
from contextlib import AbstractAsyncContextManager

import prometheus_client
from aiohttp import web

from statebook.http_server import Address, serve_http
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import ACCESS_REVIEWS, TOKEN_REVIEWS
from statebook.webhooks.certificates import Identity
from statebook.webhooks.keyring import Pair

_TEN_YEARS = 10 * 365 * 86400.0


def serve_metrics(
    api: Api, address: Address, tls: bool, rbac: bool
) -> AbstractAsyncContextManager[int]:
    async def metrics(request: web.Request) -> web.Response:
        if rbac:
            await _admit(api, request)
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=prometheus_client.generate_latest(), headers=headers)

    context = _self_signed() if tls else None
    routes = [web.get("/metrics", metrics)]
    return serve_http(routes, address, flag="--metrics-bind-address", tls=context)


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
