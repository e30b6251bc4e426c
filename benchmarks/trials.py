"""Batches of new objects on one side: timed, or with its memory sampled."""

import time
from dataclasses import dataclass, field

from benchmarks.meters import machine_cpu_seconds, sampling_pss
from benchmarks.sides import Side
from benchmarks.sites import AT_ONCE, PATIENCE
from statebook.testing.cluster import Cluster

QUIET_SECONDS = 0.3
"""Time for an event that is on its way to start another run."""


@dataclass(frozen=True)
class Batch:
    names: list[str]
    seconds: float
    """Until the last object was Ready. The rest counts until the operator was idle."""
    runs: float
    cpu: float
    machine_cpu: float

    @property
    def per_second(self) -> float:
        return len(self.names) / self.seconds


@dataclass
class Trials:
    """A quick side gets more objects than a slow one, so that each trial lasts about `seconds`."""

    cluster: Cluster
    side: Side
    seconds: float
    fewest: int
    timed: list[Batch] = field(default_factory=list)
    peak_pss: float = 0
    _per_second: float = 0

    def warm_up(self) -> None:
        """Fill the caches, and learn the pace from batches that double."""
        size = min(self.fewest, AT_ONCE)
        while self._sampled(f"warm{size}", size).seconds < self.seconds / 5:
            size *= 2

    def trial(self) -> None:
        rounds = round(self._per_second * self.seconds / AT_ONCE)  # whole, so that no slot idles
        size = max(self.fewest, rounds * AT_ONCE)
        self.timed.append(self._batch(f"trial{len(self.timed)}", size))

    def sample_memory_again(self) -> None:
        """Caches may have grown. A side too slow for two rounds in a trial is spared this."""
        if rounds := int(self._per_second * self.seconds / 2 / AT_ONCE):
            self._sampled("last", rounds * AT_ONCE)

    def wait_alone(self, number: int) -> float:
        return self._batch(f"alone{number}", 1).seconds

    def _sampled(self, prefix: str, size: int) -> Batch:
        with sampling_pss(self.side.pids) as samples:
            batch = self._batch(prefix, size)
        self.peak_pss = max([self.peak_pss, *samples])
        return batch

    def _batch(self, prefix: str, size: int) -> Batch:
        side, names = self.side, [f"{prefix}-{number:04}" for number in range(size)]
        for name in names:
            self.cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}})
        runs, cpu, machine = side.runs(), side.cpu_seconds(), machine_cpu_seconds()
        began = time.monotonic()
        side.make_ready(names)
        seconds = time.monotonic() - began
        self.cluster.wait_until(self._is_idle, PATIENCE)
        cpu, machine = side.cpu_seconds() - cpu, machine_cpu_seconds() - machine
        batch = Batch(names, seconds, side.runs() - runs, cpu, machine)
        if size > 1:
            self._per_second = batch.per_second
        return batch

    def _is_idle(self) -> bool:
        time.sleep(QUIET_SECONDS)
        return not self.side.backlog()
