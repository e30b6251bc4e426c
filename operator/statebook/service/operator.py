"""The operator process, from start-up to shutdown."""

import asyncio
import gc
import logging
import signal
from contextlib import AsyncExitStack
from functools import partial

from statebook.config.watch import Project
from statebook.control import metrics
from statebook.control.oversight import Oversight
from statebook.control.queue import WorkQueue
from statebook.control.reconciler import Scope, Services
from statebook.control.references import References
from statebook.control.runner import Runner
from statebook.control.shell import Shell
from statebook.control.slots import Slots, group_of
from statebook.control.workers import Workers
from statebook.execution.executors import open_executor
from statebook.kube.client.api import Api, ApiError, connect
from statebook.kube.client.events import posting_events
from statebook.kube.client.lease import Lease
from statebook.kube.proxy.server import serve_proxy
from statebook.kube.resources import Ref
from statebook.service.leadership import first_of, serve
from statebook.service.metrics_server import serve_metrics
from statebook.service.options import Options
from statebook.service.probes import Health, serve_probes
from statebook.service.startup import check_cluster
from statebook.service.user import named_user
from statebook.styles.registry import style_of
from statebook.styles.sdk.playbook_metrics import serve_playbook_metrics
from statebook.webhooks.options import Service, WebhookOptions
from statebook.webhooks.serving import serve_webhooks

log = logging.getLogger(__name__)


async def run_operator(project: Project, options: Options) -> None:
    stop = asyncio.Event()
    async with AsyncExitStack() as stack:
        enter, health = stack.enter_async_context, Health()
        stack.enter_context(named_user())
        if options.health_address:
            await enter(serve_probes(health, options.health_address))

        def on_signal() -> None:
            health.unready = "stopping"
            stop.set()

        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, on_signal)
        api = await enter(connect())
        if address := options.metrics_address:
            await enter(serve_metrics(api, address, options.metrics_tls, options.metrics_rbac))
        starting = asyncio.ensure_future(_start(stack, api, project, options, health))
        await first_of(asyncio.wait([starting]), stop.wait())
        if stop.is_set():
            starting.cancel()
            await asyncio.wait([starting])
            return
        await serve(starting.result(), _lease(api, options), stop, options.grace)


async def _start(
    stack: AsyncExitStack, api: Api, project: Project, options: Options, health: Health
) -> Workers:
    enter = stack.enter_async_context
    kinds = await check_cluster(api, project, options)
    await enter(serve_webhooks(api, project, _webhook_options(api, options)))
    if options.webhook_service:
        health.unready = None  # listing may need conversion, which only reaches a ready pod
    queue: WorkQueue[Ref] = WorkQueue(group_of)
    slots = Slots(options.capacity, queue.call, options.timing.patience)

    def depth(urgent: bool) -> int:
        return queue.depth(urgent) + slots.depth(urgent)

    for urgent in (True, False):
        metrics.QUEUE_DEPTH.labels(metrics.priority(urgent)).set_function(partial(depth, urgent))
    references = References(api, queue.add, not options.namespaces, options.timing)
    stack.callback(references.close)
    events = await enter(posting_events(api))
    oversight = Oversight(api, events, options.timing.backoff)
    await enter(oversight.archive.working())
    executor = await enter(open_executor(options.executor, project, options.in_place_tasks))
    runner = Runner(executor, await enter(serve_proxy(api)), events, slots)
    scope = Scope(options.namespaces, options.shard.has, queue.add)
    services = Services(api, events, runner, slots, references, scope, options.timing, oversight)
    if options.osdk_metric_port:
        await enter(serve_playbook_metrics(options.osdk_metric_port))
    reconcilers = {
        served.resource: style_of(entry, options.sdk).reconciler(served, services)
        for entry, served in kinds
    }
    workers = Workers(queue, reconcilers, services)

    def on_event(ref: Ref, urgent: bool) -> None:
        if options.shard.has(ref):
            queue.add(ref, urgent)

    shell = Shell(
        api.credentials,
        reconcilers,
        options.namespaces,
        on_event,
        workers.recheck,
        workers.deleted,
        options.timing,
    )
    health.find_stuck = partial(_find_stuck, api, shell, workers)
    gc.freeze()  # what is loaded by now stays, so no collection need look at it again
    await enter(shell.watching())
    await shell.listed.wait()
    health.unready = None
    log.info(
        "Watching %s in %s, with up to %d runs at once",
        ", ".join(entry.kind for entry in project.entries),
        ", ".join(options.namespaces) or "all namespaces",
        options.capacity.total,
    )
    return workers


async def _find_stuck(api: Api, shell: Shell, workers: Workers) -> str | None:
    problems = [f"the watch on {path} is down" for path in shell.stuck()]
    if workers.stuck():
        problems.append("a reconcile step is long past its run's timeout")
    if not problems:
        return None
    try:
        await asyncio.wait_for(api.request("GET", "/version"), 0.8)
    except TimeoutError:
        return None
    except ApiError as error:
        if error.status == 0 or error.status >= 500:
            return None  # an outage: a restart would only lose the runs' outcomes
    return "; ".join(problems)


def _lease(api: Api, options: Options) -> Lease | None:
    if not options.leader_elect:
        return None
    namespace = options.lease_namespace or api.credentials.namespace
    shard = options.shard
    return Lease(api, namespace, options.name, shard.index, shard.count, options.timing.lease)


def _webhook_options(api: Api, options: Options) -> WebhookOptions:
    home = api.credentials.namespace
    return WebhookOptions(
        name=options.name,
        namespace=home,
        bind_address=options.webhook_address,
        url=options.webhook_url,
        service=Service(options.webhook_service, home) if options.webhook_service else None,
        cert_dir=options.webhook_cert_dir,
        admission=options.admission,
        watched_namespaces=options.namespaces,
    )
