"""The wait of a new object beside others that hang or wake."""

from argparse import ArgumentParser, Namespace
from itertools import chain
from statistics import median

from benchmarks import neighbours
from benchmarks.sites import fresh_cluster
from benchmarks.tables import head, row


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--hanging", type=int, nargs="+", default=[8, 80])
    parser.add_argument("--woken", type=int, default=400)


def run(options: Namespace) -> None:
    head("a new object", "median wait", "ratio", "longest wait", "ratio", "objects")
    alone = None
    with fresh_cluster() as cluster:
        for name, waits in neighbours.measure(cluster, sorted(options.hanging), options.woken):
            alone = alone or median(waits)
            figures = ((f"{w:.2f} s", f"{w / alone:.1f}") for w in (median(waits), max(waits)))
            row(name, *chain(*figures), str(len(waits)))
