"""Leadership on a Lease.

Guarantees
- A holder gives up two thirds of the duration after it *sent* its last successful renewal. Others
  wait the whole duration from when they *saw* it. The difference is the time to kill its runs.
- Of several replicas with the same id and different numbers of shards, only one number is at work.

Assumptions
- Clocks run at about the same rate. They need not agree: times in a Lease are never compared.

Caveats
- A frozen process cannot give up, so its playbooks run on until it thaws.
"""

import asyncio
import logging
import math
import random
import secrets
import socket
import time
from contextlib import suppress

from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import LEASES, Object, Ref
from statebook.lifecycle.durations import format_time
from statebook.timing import Timing

log = logging.getLogger(__name__)

ELECTION = "statebook.dev/election"
SHARDS = "statebook.dev/shards"


class Lease:
    def __init__(
        self,
        api: Api,
        namespace: str,
        election: str,
        shard: int,
        shards: int,
        duration: float = Timing.lease,
    ) -> None:
        self._duration = math.ceil(duration)
        self._renew_within, self._retry_every = duration * 2 / 3, duration * 2 / 15
        name = election if shards == 1 else f"{election}-{shard}-of-{shards}"
        self.ref, self.shards = Ref(LEASES, namespace, name), shards
        self._api, self._labels = api, {ELECTION: election, SHARDS: str(shards)}
        self._identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._sightings: dict[str, tuple[object, float]] = {}
        self._held: Object | None = None
        self._renewed_at = 0.0

    async def acquire(self) -> None:
        told = None
        while True:
            try:
                async with asyncio.timeout(self._renew_within / 2):
                    obstacle, wait = await self._try_to_acquire()
            except (ApiError, TimeoutError) as error:
                obstacle, wait = _cause(error), self._retry_every
            if obstacle is None:
                return
            if obstacle != told:
                log.info("Standing by: %s", told := obstacle)
            await asyncio.sleep(min(wait, self._retry_every))

    async def hold(self) -> None:
        """Renew until that is no longer possible, then return at once."""
        loop = asyncio.get_running_loop()
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._renewed_at + self._renew_within) as deadline:
                while True:
                    pause = self._renewed_at + self._retry_every - loop.time()
                    await asyncio.sleep(max(pause, self._retry_every / 4))
                    try:
                        async with asyncio.timeout(self._retry_every * 2):
                            if not await self._renew():
                                return
                    except (ApiError, TimeoutError) as error:
                        log.warning("Cannot renew the Lease %s: %s", self.ref, _cause(error))
                    deadline.reschedule(self._renewed_at + self._renew_within)

    async def release(self) -> None:
        """Call only once no run is left. If this fails, the Lease just runs out."""
        with suppress(ApiError, TimeoutError):
            async with asyncio.timeout(self._retry_every):
                lease, self._held = await self._api.get(self.ref), None
                if lease and _holder(lease) == self._identity:
                    lease["spec"]["holderIdentity"] = ""
                    await self._api.replace(self.ref, lease)

    async def _try_to_acquire(self) -> tuple[str | None, float]:
        """What is in the way, and for how long at most."""
        if rival := await self._other_sharding():
            return rival, self._retry_every
        lease = await self._api.get(self.ref)
        if lease and _holder(lease) != self._identity and (left := self._time_left(lease)) > 0:
            return f"{_holder(lease)} holds the Lease {self.ref}", left
        await self._write(lease)
        if rival := await self._other_sharding():  # both looked before either wrote
            await self.release()
            return rival, random.uniform(0, self._retry_every)
        return None, 0

    async def _other_sharding(self) -> str | None:
        selector = f"{ELECTION}={self._labels[ELECTION]},{SHARDS}!={self._labels[SHARDS]}"
        path = LEASES.path(self.ref.namespace)
        try:
            others = await self._api.request("GET", path, params={"labelSelector": selector})
        except ApiError as error:
            if error.status == 403 and self.shards == 1:
                return None  # under these roles, no replica with shards can have started
            raise
        live = [
            lease["metadata"]["name"] for lease in others["items"] if self._time_left(lease) > 0
        ]
        return f"the Lease {live[0]} is live, with another number of shards" if live else None

    def _time_left(self, lease: Object) -> float:
        name, spec, now = lease["metadata"]["name"], lease.get("spec") or {}, time.monotonic()
        if not _holder(lease):
            return 0
        if name not in self._sightings or self._sightings[name][0] != spec:
            self._sightings[name] = (spec, now)
        return (
            self._sightings[name][1] + float(spec.get("leaseDurationSeconds", self._duration)) - now
        )

    async def _renew(self) -> bool:
        lease, self._held = self._held or await self._api.get(self.ref), None
        if lease is None or _holder(lease) != self._identity:
            return False
        await self._write(lease)
        return True

    async def _write(self, lease: Object | None) -> None:
        sent_at, now = asyncio.get_running_loop().time(), format_time(time.time(), "microseconds")
        spec = {
            **(lease or {}).get("spec", {}),
            "leaseDurationSeconds": self._duration,
            "renewTime": now,
        }
        if spec.get("holderIdentity") != self._identity:
            moves = spec.get("leaseTransitions", -1) + 1
            spec |= {
                "holderIdentity": self._identity,
                "acquireTime": now,
                "leaseTransitions": moves,
            }
        if lease is None:
            metadata = {"name": self.ref.name, "namespace": self.ref.namespace}
            body = {"metadata": {**metadata, "labels": self._labels}, "spec": spec}
            self._held = await self._api.create(LEASES, body)
        else:
            labels = {**lease["metadata"].get("labels", {}), **self._labels}
            body = {"metadata": {**lease["metadata"], "labels": labels}, "spec": spec}
            self._held = await self._api.replace(self.ref, body)
        self._renewed_at = sent_at


def _cause(error: Exception) -> str:
    return str(error) or "the API server does not answer"


def _holder(lease: Object) -> str:
    return str((lease.get("spec") or {}).get("holderIdentity") or "")
