"""Objects per second, CPU per run, latency and peak memory of one side."""

import math
import statistics
import time
from dataclasses import dataclass

from benchmarks.meters import machine_cpu_seconds, sampling_pss
from benchmarks.sides import Side
from benchmarks.sites import CORE
from statebook.testing.cluster import Cluster

MOST_SAMPLES, FEWEST_SAMPLES, SAMPLING_SECONDS = 100, 5, 25


@dataclass(frozen=True)
class Throughput:
    per_second: float
    cpu_per_run: float
    machine_cpu_per_run: float
    p50: float
    p99: float
    samples: int
    peak_pss: float


def measure(cluster: Cluster, side: Side, objects: int) -> Throughput:
    with sampling_pss(side.pids) as memory:  # this is also the warm-up
        side.make_ready([f"first-{number}" for number in range(4)])

    cpu, machine, began = side.cpu_seconds(), machine_cpu_seconds(), time.monotonic()
    side.make_ready([f"site-{number}" for number in range(objects)])
    seconds = time.monotonic() - began
    cpu, machine = side.cpu_seconds() - cpu, machine_cpu_seconds() - machine
    services = cluster.request("GET", f"{CORE}/services")["items"]
    if sum(item["metadata"]["name"].startswith("site-") for item in services) != objects:
        raise RuntimeError("some objects were ready without their children")

    waits: list[float] = []
    while len(waits) < FEWEST_SAMPLES or (
        len(waits) < min(MOST_SAMPLES, objects) and sum(waits) < SAMPLING_SECONDS
    ):
        began = time.monotonic()
        side.make_ready([f"alone-{len(waits)}"])
        waits.append(time.monotonic() - began)

    with sampling_pss(side.pids) as later:
        side.make_ready(
            [f"last-{number}" for number in range(max(4, round(5 * objects / seconds)))]
        )
    return Throughput(
        per_second=objects / seconds,
        cpu_per_run=cpu / objects,
        machine_cpu_per_run=machine / objects,
        p50=statistics.median(waits),
        p99=sorted(waits)[math.ceil(len(waits) * 0.99) - 1],
        samples=len(waits),
        peak_pss=max(memory + later),
    )
