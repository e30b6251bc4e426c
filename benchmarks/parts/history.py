"""What `history` costs on the three-task playbook, where a run is at its cheapest."""

import json
import tempfile
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from shutil import copytree

from benchmarks.comparison import compare, ours
from benchmarks.sides import Side
from benchmarks.sites import PROJECT, site
from benchmarks.workload import Workload
from statebook.config.load import load_project
from statebook.history.installation import crds_to_install
from statebook.history.playbook_run import PLAYBOOK_RUNS
from statebook.testing.cluster import Cluster


def run(options: Namespace) -> None:
    with tempfile.TemporaryDirectory() as folder:
        watches = copytree(PROJECT, Path(folder) / "project") / "watches.yaml"
        watches.write_text(watches.read_text() + "  history: {keep: 10, diff: true}\n")
        work = Workload(watches, json.dumps(site("any")), [crds_to_install(load_project(watches))])
        without = ours(options, replace(work, watches=PROJECT / "watches.yaml"), "no history")
        recorded = ours(options, work, "history, with diffs")

        @contextmanager
        def checked(cluster: Cluster) -> Iterator[Side]:
            """History is best effort, so an operator that recorded nothing would look cheap."""
            with recorded.start(cluster) as side:
                yield side
                records = cluster.request("GET", PLAYBOOK_RUNS.path())["items"]
                if len(records) != side.runs():
                    raise SystemExit(f"{side.runs():.0f} runs left {len(records)} records")

        compare("three tasks", [without, replace(recorded, start=checked)], options)
