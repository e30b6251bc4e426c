"""The things that are compared. Each turns names into three objects apiece, two at a time."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.meters import cpu_seconds
from benchmarks.sites import AT_ONCE, NAMESPACE, PROJECT, make_ready
from statebook.local.operator import Operator
from statebook.local.sandbox import Sandbox
from statebook.testing.cluster import Cluster

LIMIT = ("--max-concurrent-reconciles", str(AT_ONCE))


@dataclass(frozen=True)
class Side:
    make_ready: Callable[[Sequence[str]], None]
    cpu_seconds: Callable[[], float]
    pids: list[int]


def new_operator(cluster: Cluster, watches: str = "watches.yaml") -> Operator:
    flags = (*LIMIT, "--osdk-metric-port", "0")
    return Operator(PROJECT / watches, cluster.control_plane.kubeconfig, flags)


@contextmanager
def statebook(cluster: Cluster, watches: str) -> Iterator[Side]:
    with new_operator(cluster, watches) as operator:
        operator.start()
        yield _operator_side(cluster, operator.pid)


@contextmanager
def peer(cluster: Cluster, binary: Path) -> Iterator[Side]:
    """Operator SDK's ansible-operator. It insists on the loopback ports 8888 and 5050."""
    with closing(Sandbox("peer", signal.SIGTERM)) as sandbox:
        command = [str(binary), "run", "--watches-file", "watches-sdk.yaml", *LIMIT]
        command += ["--metrics-bind-address", f"127.0.0.1:{sandbox.reserve_port()}"]
        command += ["--health-probe-bind-address", f"127.0.0.1:{sandbox.reserve_port()}"]
        environment = _environment(cluster, sandbox.folder)
        program = sandbox.start("peer", command, cwd=PROJECT, env=environment)
        program.wait_until(lambda: "Starting workers" in program.output)
        yield _operator_side(cluster, program.process.pid)


@contextmanager
def baseline(cluster: Cluster) -> Iterator[Side]:
    """A fresh `ansible-runner run` per object. It is spared the watch, proxy and status writes."""
    pids: list[int] = []

    def run(folder: Path, name: str) -> None:
        (folder / name / "env").mkdir(parents=True)
        variables = {"site": name, "site_namespace": NAMESPACE}
        (folder / name / "env/extravars").write_text(json.dumps(variables))
        command = ["ansible-runner", "run", str(folder / name), "-p", str(PROJECT / "site.yml")]
        environment = _environment(cluster, folder)
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            pids.append(process.pid)
            output = process.communicate()[0]
            pids.remove(process.pid)
        if process.returncode:
            raise RuntimeError(output.decode())

    def ended_children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(AT_ONCE) as pool:

        def run_all(names: Sequence[str]) -> None:
            list(pool.map(partial(run, Path(name)), names))

        yield Side(run_all, ended_children, pids)


def _operator_side(cluster: Cluster, pid: int) -> Side:
    return Side(partial(make_ready, cluster), partial(cpu_seconds, pid), [pid])


def _environment(cluster: Cluster, folder: Path) -> dict[str, str]:
    return {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG": str(cluster.control_plane.kubeconfig),
        "TMPDIR": str(folder),
    }
