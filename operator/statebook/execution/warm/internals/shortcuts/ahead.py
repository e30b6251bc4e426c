"""Does work for the launcher in a fork that is then thrown away, and keeps only the outcome.

The work may import a role's plugins, fill Ansible's caches, warn, crash or never end. None of that
reaches the launcher, whose memory every run inherits.
"""

import os
import pickle
import signal
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TypeVar

from statebook.execution import processes
from statebook.execution.warm.internals.speedups import skipped

MAX_CPU_SECONDS = 15
MAX_SECONDS = 120
MAX_BYTES = 16 * 1024 * 1024

_T = TypeVar("_T")


def in_a_fork(speedup: str, work: Callable[[], Iterable[_T]]) -> list[_T]:
    """Returns what `work` yields, as far as it gets within the limits."""
    ours, theirs = os.pipe()

    def child() -> int:
        os.close(ours)
        for timer in (signal.SIGALRM, signal.SIGPROF):
            signal.signal(timer, signal.SIG_DFL)
        signal.alarm(MAX_SECONDS)
        signal.setitimer(signal.ITIMER_PROF, MAX_CPU_SECONDS)
        sent = 0
        with os.fdopen(theirs, "wb") as pipe:
            for item in work():
                sent += pipe.write(pickle.dumps(item))
                pipe.flush()
                if sent > MAX_BYTES:
                    return 1
        return 0

    items = []
    with os.fdopen(ours, "rb") as pipe:
        try:
            pid = processes.fork(child)
        finally:
            os.close(theirs)
        with suppress(EOFError, pickle.UnpicklingError):
            while True:
                items.append(pickle.load(pipe))
    if os.waitpid(pid, 0)[1]:
        skipped(speedup, "start-up did not get to a file: the work failed, or reached its limits")
    return items
