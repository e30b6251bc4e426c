"""The memory that unrelated Secrets cost."""

from argparse import ArgumentParser, Namespace

from benchmarks import scale
from benchmarks.sites import fresh_cluster
from benchmarks.tables import head, row


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--secrets", type=int, default=5000)


def run(options: Namespace) -> None:
    with fresh_cluster() as cluster:
        arriving, at_start = scale.cost_of_secrets(cluster, options.secrets)
    head(f"{options.secrets:,} unrelated Secrets", "more peak PSS")
    row("arriving while it runs", f"{arriving:.1f} MB")
    row("there when it starts", f"{at_start:.1f} MB")
