"""Stands in for an init process when the operator is PID 1 of a container."""

import os
import signal
import sys
from contextlib import suppress


def reap_as_init() -> None:
    """As PID 1, returns in a child, while the parent reaps orphans and passes signals on.

    The operator cannot reap them itself: waiting for any child would take the exit statuses that
    asyncio is waiting for.
    """
    if os.getpid() != 1:
        return
    child = os.fork()
    if child == 0:
        return

    def pass_on(number: int, _: object) -> None:
        with suppress(ProcessLookupError):
            os.kill(child, number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, pass_on)
    while (ended := os.wait())[0] != child:
        pass
    status = os.waitstatus_to_exitcode(ended[1])
    sys.exit(status if status >= 0 else 128 - status)
