"""The cost of polling and applying."""

from argparse import Namespace

from benchmarks.sites import fresh_cluster
from benchmarks.tables import head, row


def run(options: Namespace) -> None:
    from benchmarks import sync

    head("sync", "seconds")
    with fresh_cluster() as cluster:
        for name, seconds in sync.measure(cluster.control_plane).items():
            row(name, f"{seconds:.2f}")
