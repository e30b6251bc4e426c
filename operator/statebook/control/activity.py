"""Tells a run that computes from one that only waits, by looking at its processes."""

import time
from collections import defaultdict
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

BUSY = 0.15
"""The part of one CPU from which a run counts as busy. Ansible's own polling stays below it."""

_WANTS_CPU = (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP)


@dataclass(frozen=True)
class Sample:
    cpu_seconds: float = 0.0
    runnable: bool = True
    at: float = field(default_factory=time.monotonic)

    def busy_since(self, earlier: "Sample") -> bool:
        """A run that is throttled, or on a crowded node, gets little CPU but keeps asking."""
        used = self.cpu_seconds - earlier.cpu_seconds
        return used > BUSY * (self.at - earlier.at) or (self.runnable and earlier.runnable)


def sample(roots: Collection[int]) -> dict[int, Sample]:
    """Of each of these descendants, with all below it. This reads /proc, so call it in a thread."""
    children = defaultdict(list)
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            children[process.ppid()].append(process.pid)
    samples = {}
    for root in roots:
        tree, seconds, runnable = [root], 0.0, False
        for pid in tree:
            tree += children.pop(pid, ())
            with suppress(psutil.Error), (process := psutil.Process(pid)).oneshot():
                seconds += sum(process.cpu_times()[:4])  # its own, and its ended children's
                runnable = runnable or process.status() in _WANTS_CPU
        samples[root] = Sample(seconds, runnable)
    return samples
