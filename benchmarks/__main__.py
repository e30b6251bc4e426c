"""Runs the benchmark and prints Markdown tables."""

import argparse
import compileall
import os
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from statistics import median

import statebook
from benchmarks import neighbours, scale, sides, throughput
from benchmarks.sites import fresh_cluster
from statebook.testing.cluster import Cluster

PARTS = ("states", "sdk", "baseline", "restart", "secrets", "sync", "neighbours")

Opener = Callable[[Cluster], AbstractContextManager[sides.Side]]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--peer", type=Path, help="an ansible-operator binary, as the baseline")
    parser.add_argument("--objects", type=int, default=100)
    parser.add_argument("--settled", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--secrets", type=int, default=5000)
    parser.add_argument("--hanging", type=int, nargs="+", default=[8, 80])
    parser.add_argument("--woken", type=int, default=400)
    options = parser.parse_args()
    if options.peer and not os.access(options.peer, os.X_OK):
        parser.error(f"--peer {options.peer} is not a program")
    if options.peer and not find_spec("ansible_runner_http"):
        parser.error("the peer hears of its runs through a plugin: pip install ansible-runner-http")

    compileall.compile_dir(Path(statebook.__file__).parent, quiet=1)
    versions = ", ".join(f"{name} {version(name)}" for name in ("ansible-core", "kubernetes"))
    print(f"{os.cpu_count()} cores, Python {platform.python_version()}, {versions}")
    openers: dict[str, Opener] = {
        "baseline": sides.baseline,
        "states": partial(sides.statebook, watches="watches.yaml"),
        "sdk": partial(sides.statebook, watches="watches-sdk.yaml"),
    }
    chosen = {name: opener for name, opener in openers.items() if name in options.only}
    if options.peer:
        chosen.pop("baseline", None)
        chosen = {"peer": partial(sides.peer, binary=options.peer.absolute()), **chosen}
    if chosen:
        compare(chosen, options.objects)
    if "restart" in options.only:
        restart(sorted(options.settled))
    if "secrets" in options.only:
        secrets(options.secrets)
    if "sync" in options.only:
        syncs()
    if "neighbours" in options.only:
        noisy_neighbours(sorted(options.hanging), options.woken)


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


def restart(counts: list[int]) -> None:
    head("settled", "ready after", "new object", "all checked", "old runs", "idle CPU", "PSS")
    with fresh_cluster() as cluster:
        for got in scale.restarts(cluster, counts):
            row(
                f"{got.objects:,}",
                f"{got.start_seconds:.1f} s",
                f"{got.new_object_seconds:.2f} s",
                f"{got.check_seconds:.1f} s",
                str(got.old_objects_run),
                f"{got.idle_cpu_percent:.2f}%",
                f"{got.pss:.0f} MB",
            )


def secrets(count: int) -> None:
    with fresh_cluster() as cluster:
        arriving, at_start = scale.cost_of_secrets(cluster, count)
    head(f"{count:,} unrelated Secrets", "more peak PSS")
    row("arriving while it runs", f"{arriving:.1f} MB")
    row("there when it starts", f"{at_start:.1f} MB")


def syncs() -> None:
    from benchmarks import sync

    head("sync", "seconds")
    with fresh_cluster() as cluster:
        for name, seconds in sync.measure(cluster.control_plane).items():
            row(name, f"{seconds:.2f}")


def noisy_neighbours(hanging: list[int], woken: int) -> None:
    head("a new object", "median wait", "ratio", "longest wait", "ratio", "objects")
    alone = None
    with fresh_cluster() as cluster:
        for name, waits in neighbours.measure(cluster, hanging, woken):
            alone = alone or median(waits)
            figures = ((f"{w:.2f} s", f"{w / alone:.1f}") for w in (median(waits), max(waits)))
            row(name, *chain(*figures), str(len(waits)))


def head(*names: str) -> None:
    print()
    row(*names)
    print("|---" * len(names) + "|")


def row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
