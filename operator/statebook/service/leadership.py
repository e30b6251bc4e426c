"""Keeps the workers at work for as long as this replica may work, and no longer."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from statebook.control import metrics
from statebook.control.workers import Workers
from statebook.kube.client.lease import Lease

log = logging.getLogger(__name__)


async def serve(workers: Workers, lease: Lease | None, stop: asyncio.Event, grace: float) -> None:
    """Returns after `stop`, with no run left and the Lease released."""
    metrics.SHARDS.set(lease.shards if lease else 1)
    if lease is None:
        return await _work(workers, stop, grace)
    try:
        while not stop.is_set():
            await first_of(lease.acquire(), stop.wait())
            if stop.is_set():
                return None
            log.info("Leading, on the Lease %s", lease.ref)
            await first_of(_work(workers, stop, grace), lease.hold())
            if not stop.is_set():
                log.warning("Lost the Lease %s, and killed the runs in progress", lease.ref)
    finally:
        await lease.release()


async def _work(workers: Workers, stop: asyncio.Event, grace: float) -> None:
    metrics.LEADER.set(1)
    try:
        await first_of(workers.work(), stop.wait())
        log.info("Stopping. Runs in progress have %.0fs to finish.", grace)
        await workers.finish(grace)
    finally:
        await workers.finish(0)
        workers.stand_by()
        metrics.LEADER.set(0)


async def first_of(*work: Coroutine[Any, Any, object]) -> None:
    """Wait for one to end. The others are cancelled, and have cleaned up when this returns."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    for task in done:
        task.result()
