"""Runs the webhooks for as long as the operator does, on every replica, leader or not."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace

from aiohttp import web

from statebook.config.watch import Project
from statebook.errors import ConfigError, StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import discover
from statebook.kube.resources import CRDS, Ref
from statebook.webhooks import admission, conversion
from statebook.webhooks.certificates import Certificates, MountedCertificates, SharedCertificates
from statebook.webhooks.kinds import Kind, kinds_of
from statebook.webhooks.options import WebhookOptions
from statebook.webhooks.registration import Registration, withdraw_guards
from statebook.webhooks.server import Server, listen

log = logging.getLogger(__name__)


@contextlib.asynccontextmanager
async def serve_webhooks(
    api: Api, project: Project, options: WebhookOptions
) -> AsyncIterator[None]:
    """On entry the server answers and is registered, so that objects can be listed."""
    if not options.admission and any(watch.rules.guards for watch in project.watches):
        log.warning("guards are off: the admission webhook is disabled")
        await withdraw_guards(api, options)
    if not options.served(project):
        yield
        return
    async with contextlib.AsyncExitStack() as stack:
        with _explaining_refusals():
            kinds = await _installed_kinds(api, project, options)
            listener = stack.enter_context(listen(*options.bind_address))
            options = await _addressed(api, options, port := listener.getsockname()[1])
            certificates = _certificates(api, options)
            server = Server(_routes(api, kinds, options), await certificates.current())
            await stack.enter_async_context(server.serving(listener))
            registration = Registration(api, project, kinds, options) if options.host else None
            if registration:
                await registration.write(server.identity.trusted)
        how = f"registered as {options.url or options.host}" if registration else "not registered"
        log.info("serving webhooks on port %d, %s", port, how)
        upkeep = asyncio.create_task(_keep(server, certificates, registration, options))
        stack.push_async_callback(asyncio.wait, [upkeep])
        stack.callback(upkeep.cancel)
        yield


async def _keep(
    server: Server,
    certificates: Certificates,
    registration: Registration | None,
    options: WebhookOptions,
) -> None:
    """Follows the certificate and repairs the registration. Trust always comes before use."""
    while True:
        await asyncio.sleep(options.check_interval)
        try:
            identity = await certificates.current()
            if registration and not await registration.is_intact(identity.trusted):
                former = server.identity.trusted if options.cert_dir and identity.trusted else b""
                await registration.write(identity.trusted, former)
            if identity != server.identity:
                server.present(identity)
        except (StatebookError, OSError) as error:
            log.warning("the webhooks keep their present certificate and registration: %s", error)


async def _installed_kinds(api: Api, project: Project, options: WebhookOptions) -> list[Kind]:
    crds = []
    for watch in (watches := options.served(project)):
        served = await discover(api, watch.api_version, watch.kind)
        crds.append(await api.request("GET", Ref(CRDS, None, str(served.resource)).path))
    return kinds_of(watches, crds)


async def _addressed(api: Api, options: WebhookOptions, port: int) -> WebhookOptions:
    """An API server that advertises loopback runs on this machine, so it needs no address."""
    if options.host or options.cert_dir:
        return options
    advertised = (await api.request("GET", "/api")).get("serverAddressByClientCIDRs") or [{}]
    local = advertised[0].get("serverAddress", "").startswith("127.0.0.1:")
    if local and options.bind_address[0] in ("127.0.0.1", "localhost", "0.0.0.0", ""):
        return replace(options, url=f"https://127.0.0.1:{port}")
    raise ConfigError(
        "guards and conversions need an address at which the API server reaches this operator; "
        "pass --webhook-url https://HOST:PORT, or do without guards: --disable-admission-webhook"
    )


def _certificates(api: Api, options: WebhookOptions) -> Certificates:
    if options.cert_dir:
        return MountedCertificates(options.cert_dir)
    return SharedCertificates(api, options, options.host or "")


def _routes(api: Api, kinds: list[Kind], options: WebhookOptions) -> list[web.RouteDef]:
    converting = conversion.Conversion(kind for kind in kinds if kind.watch.converts)
    routes = [web.post(conversion.PATH, converting.handle)]
    if options.admission:
        routes.append(web.post(admission.PATH, admission.Admission(api, kinds).handle))
    return routes


@contextlib.contextmanager
def _explaining_refusals() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        fix = "; grant that, as `statebook manifests` does" if error.status == 403 else ""
        raise StatebookError(f"cannot set up the webhooks: {error}{fix}") from None
