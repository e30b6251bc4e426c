"""Objects come, change, fail and go for thousands of runs. Nothing may grow meanwhile."""

import argparse
import os
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.local.api import Object
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster

WATCHES = Path(__file__).with_name("soak_project") / "watches.yaml"
BATCH = 20
ROWS = 8
PATIENCE = 600
MOST_GROWTH = 1.03
"""Of memory, from the first quarter to the end. The rest may not grow at all."""


class Sample(NamedTuple):
    runs: int
    operator_mb: float
    launcher_mb: float
    descriptors: int
    processes: int
    files: int
    file_bytes: int


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--runs", type=int, default=2000)
    wanted = parser.parse_args().runs
    print("| runs | operator, MB | warm process, MB | descriptors | processes | files | bytes |")
    print("|---|---|---|---|---|---|---|")
    samples: list[Sample] = []
    for sample in soak(wanted):
        if not samples or sample.runs * ROWS // wanted > samples[-1].runs * ROWS // wanted:
            print(f"| {' | '.join(map(str, sample))} |", flush=True)
        samples.append(sample)
    if grown := list(growth(samples)):
        sys.exit(f"These grew: {', '.join(grown)}")
    print("\nNothing grew.")


def growth(samples: list[Sample]) -> Iterator[str]:
    """Compares the second quarter's highest with the last quarter's lowest: a leak raises both."""
    quarter = max(len(samples) // 4, 1)
    early, late = samples[quarter : 2 * quarter] or samples, samples[-quarter:]
    for name in Sample._fields[1:]:
        allowed = max(getattr(each, name) for each in early)
        allowed *= MOST_GROWTH if name.endswith("_mb") else 1
        if min(getattr(each, name) for each in late) > allowed:
            yield name


def soak(runs: int) -> Iterator[Sample]:
    """A sample after each batch, when no object is left."""
    with ControlPlane() as control_plane, tempfile.TemporaryDirectory() as temp:
        cluster = Cluster(control_plane)
        cluster.apply(completed_crds(load_project(WATCHES)))
        flags = ["--leader-elect", "--max-concurrent-reconciles", "2"]
        env = {"TMPDIR": temp, "HOME": temp}
        with Operator(WATCHES, control_plane.kubeconfig, flags, env) as operator:
            operator.start()
            cluster.operators.append(operator)
            made = 0
            while _runs(operator) < runs:
                _one_life(cluster, range(made, made := made + BATCH))
                yield _sample(operator, Path(temp))


def _one_life(cluster: Cluster, numbers: range) -> None:
    """Every name is new, so whatever is kept by name shows."""
    logins = cluster.create([_object("v1", "Secret", n) for n in numbers])
    visits = cluster.create(
        [
            _object("soak.statebook.dev/v1", "Visit", n)
            | {"spec": {"login": f"visit-{n}", "child": n % 10 == 0, "stumble": n % 10 == 1}}
            for n in numbers
        ]
    )
    for visit in visits:
        cluster.wait_ready(visit, PATIENCE)
        cluster.patch(visit, {"spec": {"edited": True}})
    for visit in visits:
        cluster.wait_ready(visit, PATIENCE)
        cluster.delete(visit)
    for visit, login in zip(visits, logins, strict=True):
        cluster.wait_gone(visit, PATIENCE)
        cluster.delete(login)


def _object(api_version: str, kind: str, number: int) -> Object:
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": f"visit-{number}"}}


def _runs(operator: Operator) -> int:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with direct.open(f"http://127.0.0.1:{operator.metrics_port}/metrics") as response:
        lines = response.read().decode().splitlines()
    counts = (line.split()[-1] for line in lines if line.startswith("statebook_runs_total"))
    return int(sum(map(float, counts)))


def _sample(operator: Operator, temp: Path) -> Sample:
    process = psutil.Process(operator.pid)
    psutil.wait_procs(process.children()[0].children(), timeout=2)  # the last run's supervisor
    below = process.children(recursive=True)
    files = [Path(top, name) for top, folders, names in os.walk(temp) for name in folders + names]
    return Sample(
        runs=_runs(operator),
        operator_mb=round(process.memory_info().rss / 1e6, 1),
        launcher_mb=round(process.children()[0].memory_info().rss / 1e6, 1),
        descriptors=sum(each.num_fds() for each in (process, *below)),
        processes=1 + len(below),
        files=len(files),
        file_bytes=sum(file.stat().st_size for file in files if file.is_file()),
    )


if __name__ == "__main__":
    main()
