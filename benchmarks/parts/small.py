"""Three tasks, beside ansible-operator or a fresh ansible-runner for each object."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path

from benchmarks import sides, throughput
from benchmarks.sites import fresh_cluster
from benchmarks.tables import head, row
from statebook.testing.cluster import Cluster

Opener = Callable[[Cluster], AbstractContextManager[sides.Side]]


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--peer", type=Path, help="an ansible-operator binary, as the baseline")
    parser.add_argument("--objects", type=int, default=100)


def run(options: Namespace) -> None:
    openers: dict[str, Opener] = {"baseline": sides.baseline}
    if options.peer:
        openers = {"peer": partial(sides.peer, binary=options.peer.absolute())}
    openers["states"] = partial(sides.statebook, watches="watches.yaml")
    openers["sdk"] = partial(sides.statebook, watches="watches-sdk.yaml")
    compare(openers, options.objects)


def compare(openers: dict[str, Opener], objects: int) -> None:
    head("side", "objects/s", "ratio", "CPU per run", "with the cluster", "p50", "p99", "peak PSS")
    first = None
    for name, opener in openers.items():
        with fresh_cluster() as cluster, opener(cluster) as side:
            got = throughput.measure(cluster, side, objects)
        first = first or got
        row(
            name,
            f"{got.per_second:.2f}",
            f"{got.per_second / first.per_second:.1f}",
            f"{got.cpu_per_run:.3f} s",
            f"{got.machine_cpu_per_run:.3f} s",
            f"{got.p50:.2f} s",
            f"{got.p99:.2f} s of {got.samples}",
            f"{got.peak_pss:.0f} MB",
        )
