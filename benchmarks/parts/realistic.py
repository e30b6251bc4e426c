"""The role of 150 tasks in benchmarks/realistic."""

from argparse import Namespace
from pathlib import Path

from benchmarks.comparison import compare, ours, peers
from benchmarks.workload import Workload

PROJECT = Path(__file__).parents[1] / "realistic"


def run(options: Namespace) -> None:
    sample = (PROJECT / "forum.yaml").read_text()
    work = Workload(PROJECT / "watches.yaml", sample, [PROJECT / "crds/forum.yaml"])
    compare("a realistic role", [*peers(options, work), ours(options, work)], options)
