"""Posts Events in the background. They are best effort, so no step waits for one."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import EVENTS, Object
from statebook.lifecycle.durations import format_time

log = logging.getLogger(__name__)

_BACKLOG = 1000
_LONGEST_MESSAGE = 1024


class Events:
    def __init__(self, api: Api) -> None:
        self._api = api
        self._pending: asyncio.Queue[tuple[Object, bool]] = asyncio.Queue(_BACKLOG)

    def post(
        self,
        obj: Mapping[str, Any],
        reason: str,
        message: str,
        warning: bool,
        optional: bool = False,
    ) -> None:
        """If an `optional` one is forbidden, the log does not say so."""
        metadata, now = obj["metadata"], format_time(time.time(), "seconds")
        about = {key: metadata[key] for key in ("name", "namespace", "uid") if key in metadata}
        event = {
            "metadata": {
                "name": f"{metadata['name'][:200].rstrip('.-')}.{time.time_ns():x}",
                "namespace": metadata.get("namespace", "default"),
            },
            "involvedObject": {"apiVersion": obj["apiVersion"], "kind": obj["kind"], **about},
            "type": "Warning" if warning else "Normal",
            "reason": reason,
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": "statebook"},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        }
        with suppress(asyncio.QueueFull):
            self._pending.put_nowait((event, optional))

    async def send_forever(self) -> None:
        while True:
            event, optional = await self._pending.get()
            try:
                await self._api.create(EVENTS, event)
            except ApiError as error:
                # A namespace that is being deleted takes no new objects.
                expected = "being terminated" in str(error) or (optional and error.status == 403)
                level = logging.DEBUG if expected else logging.WARNING
                log.log(level, "Cannot post the Event %s: %s", event["reason"], error)
            self._pending.task_done()

    async def flush(self) -> None:
        with suppress(TimeoutError):
            await asyncio.wait_for(self._pending.join(), 1)


@asynccontextmanager
async def posting_events(api: Api) -> AsyncIterator[Events]:
    events = Events(api)
    sender = asyncio.create_task(events.send_forever())
    try:
        yield events
        await events.flush()
    finally:
        sender.cancel()
