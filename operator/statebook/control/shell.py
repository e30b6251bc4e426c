"""The kopf shell. It watches the kinds and passes on names; it decides and writes nothing.

kopf gets a thread and a loop of its own, because the sure way to end it is to end every task. It
ends on errors that will pass, so it is started again whenever it ends or a watch has been away too
long. `screen.py` keeps from it the errors that would not pass.
"""

import asyncio
import logging
import threading
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import aiohttp
import kopf
from yarl import URL

from statebook.control.reconciler import Reconciler
from statebook.control.screen import Screen, unwrap
from statebook.kube.client.credentials import Credentials
from statebook.kube.resources import Ref, Resource
from statebook.timing import Timing

log = logging.getLogger(__name__)


@dataclass
class _WatchHealth:
    """The signs of life of one collection's watch. Its thread is kopf's."""

    resource: Resource
    watched_at: float = field(default_factory=time.monotonic)
    active_at: float = field(default_factory=time.monotonic)
    """Like `watched_at`, but a listing or a fresh start counts too."""
    open_since: float | None = None
    hangs: int = 0

    def opened(self, longest: float) -> None:
        """An outage can explain one hang. After more, only a watch that ends in time counts."""
        self.hangs += self.open_since is not None and _ago(self.open_since) > longest
        self.open_since = time.monotonic()
        if self.hangs < 2:
            self.watched_at = self.active_at = self.open_since

    def ended(self) -> None:
        self.open_since, self.hangs = None, 0
        self.watched_at = self.active_at = time.monotonic()


class Shell:
    def __init__(
        self,
        credentials: Credentials,
        reconcilers: Mapping[Resource, Reconciler],
        namespaces: Sequence[str],
        on_event: Callable[[Ref, bool], None],
        on_listing: Callable[[Resource], None],
        on_deleted: Callable[[Ref], None],
        timing: Timing = Timing(),
    ) -> None:
        """The callbacks are called on the loop that this is made on."""
        self._credentials, self._reconcilers = credentials, reconcilers
        self._namespaces, self._on_event, self._on_listing = namespaces, on_event, on_listing
        self._on_deleted, self._timing = on_deleted, timing
        self._restart_after = 1.5 * timing.watch_patience
        self._home, self._server = asyncio.get_running_loop(), credentials.server
        self._watches = {
            resource.path(namespace): _WatchHealth(resource)
            for resource, reconciler in reconcilers.items()
            for namespace in (reconciler.served.namespaced and namespaces) or [""]
        }
        self._unlisted = set(self._watches)
        self.listed = asyncio.Event()

    def stuck(self) -> list[str]:
        """The collections whose watch has not been up for minutes."""
        return [
            path
            for path, each in self._watches.items()
            if _ago(each.watched_at) > 3 * self._restart_after
        ]

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        loop = asyncio.new_event_loop()
        # Ending kopf's tasks trips assertions in their callbacks.
        loop.set_exception_handler(lambda _, context: log.debug("kopf: %s", context))
        stop = asyncio.Event()
        thread = threading.Thread(
            target=lambda: loop.run_until_complete(self._keep_running(stop)), daemon=True
        )
        thread.start()
        try:
            yield
        finally:
            loop.call_soon_threadsafe(stop.set)
            await asyncio.to_thread(thread.join, 2)

    async def _keep_running(self, stop: asyncio.Event) -> None:
        while not stop.is_set():
            for watch in self._watches.values():
                watch.active_at = time.monotonic()
            async with AsyncExitStack() as sessions:
                try:
                    tasks = await self._start_kopf(sessions)
                    tasks += map(asyncio.create_task, (stop.wait(), self._watchdog()))
                    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
                    await asyncio.gather(*done)
                except (Exception, asyncio.CancelledError) as error:
                    log.warning("The watches ended, and will start again: %s", error)
                await _end_other_tasks()
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 1)

    async def _watchdog(self) -> None:
        while all(_ago(watch.active_at) < self._restart_after for watch in self._watches.values()):
            await asyncio.sleep(self._restart_after / 12)
        path = min(self._watches, key=lambda path: self._watches[path].active_at)
        raise TimeoutError(f"the one on {path} has been down for {self._restart_after:.0f}s")

    async def _start_kopf(self, sessions: AsyncExitStack) -> list[asyncio.Task[Any]]:
        registry, logins = kopf.OperatorRegistry(), 0

        @kopf.on.login(registry=registry)
        async def login(**_: Any) -> kopf.AiohttpSession:
            nonlocal logins
            # kopf asks again at once after a 401.
            await asyncio.sleep(min(logins, 2) * self._timing.retry)
            logins += 1
            kinds = [reconciler.served for reconciler in self._reconcilers.values()]
            screen = Screen(self._server, kinds, self._watches, self._note_missing)
            session = self._credentials.session(self._note_request, screen)
            sessions.push_async_callback(session.close)
            return kopf.AiohttpSession(server=self._server, aiohttp_session=session)

        for resource in self._reconcilers:
            kopf.on.event(
                resource.group,
                resource.version,
                resource.plural,
                id=str(resource),
                registry=registry,
            )(self._handler(resource))
        tasks = await kopf.spawn_tasks(
            registry=registry,
            settings=_settings(self._timing),
            standalone=True,
            clusterwide=not self._namespaces,
            namespaces=self._namespaces,
        )
        return list(tasks)

    def _handler(self, resource: Resource) -> Callable[..., Any]:
        async def on_event(event: Mapping[str, Any], **_: Any) -> None:
            ref = Ref.of(resource, event["object"])
            try:
                urgent = self._reconcilers[resource].urgency(unwrap(event["object"]))
            except Exception:  # its step meets the same error, and reports it
                urgent = False
            if urgent is not None or event["type"] == "DELETED":
                self._home.call_soon_threadsafe(self._on_event, ref, bool(urgent))
            if event["type"] == "DELETED":
                self._home.call_soon_threadsafe(self._on_deleted, ref)

        return on_event

    def _note_missing(self, path: str) -> None:
        """Starting kopf again would bring no CRD back, and would disturb the other kinds."""
        self._watches[path].active_at = time.monotonic()

    async def _note_request(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """kopf tells nobody when it lists or watches, but its requests show it."""
        response = await send(request)
        # Only paths compare: a request's URL has lost the port 443 and the host's capitals.
        path = request.url.path.removeprefix(URL(self._server).path.rstrip("/"))
        if (watch := self._watches.get(path)) is None or response.status != 200:
            return response
        if "watch" in request.url.query:
            watch.opened(self._timing.watch)
            response.content.on_eof(watch.ended)
            self._unlisted.discard(path)
            if not self._unlisted:
                self._home.call_soon_threadsafe(self.listed.set)
        else:
            watch.active_at = time.monotonic()
            if "continue" not in request.url.query:
                self._home.call_soon_threadsafe(self._on_listing, watch.resource)
        return response


async def _end_other_tasks() -> None:
    """kopf's own exit cancels once, and waits for ever if a watch swallows that."""
    while others := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in others:
            task.cancel()
        await asyncio.wait(others, timeout=0.1)


def _ago(moment: float) -> float:
    return time.monotonic() - moment


def _settings(timing: Timing) -> kopf.OperatorSettings:
    settings = kopf.OperatorSettings()
    settings.scanning.disabled = True
    settings.posting.enabled = False
    settings.process.ultimate_exiting_timeout = None  # it would kill the whole process
    settings.watching.chunk_size = 100
    settings.watching.server_timeout = round(timing.watch)
    settings.watching.client_timeout = timing.watch_patience
    settings.queueing.idle_timeout = 0.05
    settings.queueing.error_delays = (0,)  # without uids, all objects would share one pause
    settings.networking.request_timeout = 30
    settings.networking.connect_timeout = 10
    settings.networking.error_backoffs = [n * timing.retry for n in (0.5, 1, 2, 2, 2)]
    return settings
