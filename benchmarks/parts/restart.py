"""Starting beside many settled objects."""

from argparse import ArgumentParser, Namespace

from benchmarks import scale
from benchmarks.sites import fresh_cluster
from benchmarks.tables import head, row


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--settled", type=int, nargs="+", default=[1000, 10_000])


def run(options: Namespace) -> None:
    head("settled", "ready after", "new object", "all checked", "old runs", "idle CPU", "PSS")
    with fresh_cluster() as cluster:
        for got in scale.restarts(cluster, sorted(options.settled)):
            row(
                f"{got.objects:,}",
                f"{got.start_seconds:.1f} s",
                f"{got.new_object_seconds:.2f} s",
                f"{got.check_seconds:.1f} s",
                str(got.old_objects_run),
                f"{got.idle_cpu_percent:.2f}%",
                f"{got.pss:.0f} MB",
            )
