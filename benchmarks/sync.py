"""What an unchanged poll costs, and what applying 10 and 100 objects costs.

CPU is that of the operator's whole process tree, git included, and not of the API server or the
sources. Each figure is a mean over runs that follow each other, after one that is not counted.
"""

import secrets
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.meters import cpu_seconds
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster
from tests.harness.objects import annotate, core
from tests.sync.git_server import GitServer
from tests.sync.infrahub import Infrahub
from tests.sync.project import abandon, binding, config_map, install, manifest, resource

POLLS = 10
APPLIES = 3
ARTIFACTS = 10


def measure(control_plane: ControlPlane) -> dict[str, float]:
    cluster, namespace = Cluster(control_plane), f"sync-{secrets.token_hex(3)}"
    cluster.create(core("Namespace", namespace))
    cluster.apply(binding(namespace, everywhere=False), namespace)
    with (
        tempfile.TemporaryDirectory() as folder,
        Infrahub() as infrahub,
        GitServer() as git,
        Operator(
            install(cluster, Path(folder)), control_plane.kubeconfig, ["--namespace", namespace]
        ) as operator,
    ):
        operator.start()
        cluster.operators.append(operator)
        for number in range(ARTIFACTS):
            infrahub.publish(str(number), manifest(config_map(f"infrahub-{number}")))
            git.commit({f"{number}.yaml": manifest(config_map(f"git-{number}"))})
        sources = {
            "InfrahubSync": {"infrahubAPIURL": infrahub.url, "artefactName": "web"},
            "GitSync": {"url": git.repository},
        }
        figures: dict[str, float] = {}
        for kind, source in sources.items():
            sync = cluster.apply(resource(kind, "web", source=source, interval="1h"), namespace)
            cluster.wait_ready(sync)
            for child in cluster.list("VidraResource", namespace):
                cluster.wait_ready(child)
            downloads, poll = infrahub.downloads + git.downloads, partial(_poll, cluster, sync)
            figures |= _timed(f"unchanged poll of {kind}", operator, POLLS, poll)
            assert infrahub.downloads + git.downloads == downloads, "a poll downloaded something"
        for count in (10, 100):
            apply = partial(_apply, cluster, namespace, count)
            figures |= _timed(f"applying {count} objects", operator, APPLIES, apply)
        abandon(cluster, namespace)
    return figures


def _timed(name: str, operator: Operator, times: int, step: Callable[[], None]) -> dict[str, float]:
    step()
    cpu, started = cpu_seconds(operator.pid), time.monotonic()
    for _ in range(times):
        step()
    wall, cpu = time.monotonic() - started, cpu_seconds(operator.pid) - cpu
    return {f"{name}, CPU": cpu / times, f"{name}, wall": wall / times}


def _poll(cluster: Cluster, sync: dict[str, Any]) -> None:
    """Asked for, so that no interval is in the wall time. The run is the same."""
    annotate(cluster, sync, "reconcile-at", request := secrets.token_hex(4))
    live = cluster.wait_for(sync, lambda now: now["status"]["statebook"]["request"] == request)
    cluster.wait_ready(live, timeout=0)


def _apply(cluster: Cluster, namespace: str, count: int) -> None:
    """From a new VidraResource to Ready, with every object created."""
    name = f"app-{secrets.token_hex(3)}"
    text = manifest(*(config_map(f"{name}-{number}") for number in range(count)))
    cluster.wait_ready(cluster.apply(resource("VidraResource", name, manifest=text), namespace))


if __name__ == "__main__":
    with ControlPlane() as running:
        for figure, seconds in measure(running).items():
            print(f"{figure:40}{seconds:6.2f} s")
