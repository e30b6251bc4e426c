"""Runs a poll's downloads so that one that hangs holds up no other.

They go one after another, but the next starts anyway once the last has had a head start. Nothing is
delivered until the poll returns, so if some have succeeded, the stragglers get only a grace period.
The next poll has nothing else to download, and gives them their whole timeout.
"""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from typing import TypeVar

from .sync_failure import Failure

T = TypeVar("T")

HEAD_START = 0.25
GRACE = 5


def download_all(
    downloads: Mapping[str, Callable[[], T]], stop_on: type[Failure]
) -> dict[str, T | Failure]:
    """Each one's result or failure. None is started after one has raised `stop_on`."""
    started: dict[str, Future[T]] = {}
    stop = threading.Event()

    def run(download: Callable[[], T], future: "Future[T]") -> None:
        try:
            future.set_result(download())
        except Exception as error:
            if isinstance(error, stop_on):
                stop.set()
            future.set_exception(error)

    for key, download in downloads.items():
        if stop.is_set():
            break
        future = started[key] = Future()
        # Not a ThreadPoolExecutor, whose threads the process would wait for on exit.
        threading.Thread(target=run, args=(download, future), daemon=True).start()
        wait([future], HEAD_START)
    pending, succeeded = set(started.values()), False
    while pending and not succeeded:
        done, pending = wait(pending, return_when=FIRST_COMPLETED)
        succeeded = any(not future.exception() for future in done)
    wait(pending, GRACE)
    return {key: _outcome(future) for key, future in started.items()}


def _outcome(future: "Future[T]") -> T | Failure:
    if not future.done():
        return Failure("its download is slow, and is left to the next poll")
    try:
        return future.result()
    except Failure as error:
        return error
