"""The things that are compared. Each reconciles copies of a workload's object, two at a time."""

import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.meters import cpu_seconds, sum_of_metrics
from benchmarks.sites import AT_ONCE, PROJECT
from benchmarks.workload import Workload
from statebook.local.operator import Operator
from statebook.local.sandbox import Program, Sandbox
from statebook.testing.cluster import Cluster

LIMIT = ("--max-concurrent-reconciles", str(AT_ONCE))


@dataclass(frozen=True)
class Side:
    make_ready: Callable[[Sequence[str]], None]
    cpu_seconds: Callable[[], float]
    runs: Callable[[], float]
    """How many playbooks have ended so far."""
    backlog: Callable[[], float]
    """How many are running or queued."""
    pids: list[int]
    is_operator: bool = True


def new_operator(cluster: Cluster, watches: str = "watches.yaml") -> Operator:
    flags = (*LIMIT, "--osdk-metric-port", "0")
    return Operator(PROJECT / watches, cluster.control_plane.kubeconfig, flags)


@contextmanager
def statebook(cluster: Cluster, work: Workload, venv: Path) -> Iterator[Side]:
    command = [str(venv / "bin/python"), "-P", "-m", "statebook", "run", "--osdk-metric-port", "0"]
    with _operator("statebook", command, cluster, work, venv, {}) as (program, port):

        def leads() -> bool:
            with suppress(OSError):
                return sum_of_metrics(port, "statebook_leader") > 0
            return False

        program.wait_until(leads)
        yield Side(
            partial(work.make_ready, cluster),
            partial(cpu_seconds, program.process.pid),
            partial(sum_of_metrics, port, "statebook_runs_total"),
            partial(sum_of_metrics, port, "statebook_runs_in_progress", "statebook_queue_depth"),
            [program.process.pid],
        )


@contextmanager
def peer(cluster: Cluster, work: Workload, venv: Path, binary: Path) -> Iterator[Side]:
    """Operator SDK's ansible-operator. It insists on the loopback ports 8888 and 5050."""
    project = work.watches.parent
    as_in_its_image = {
        "ANSIBLE_ROLES_PATH": str(project / "roles"),
        "ANSIBLE_COLLECTIONS_PATH": f"{project / 'collections'}{os.pathsep}{venv / 'collections'}",
    }
    command = [str(binary), "run"]
    with _operator("peer", command, cluster, work, venv, as_in_its_image) as (program, port):
        program.wait_until(lambda: "Starting workers" in program.output)
        yield Side(
            partial(work.make_ready, cluster),
            partial(cpu_seconds, program.process.pid),
            # Its metrics also count the reconciles that run no playbook.
            lambda: program.output.count("Ansible-runner exited successfully"),
            partial(sum_of_metrics, port, "controller_runtime_active_workers", "workqueue_depth"),
            [program.process.pid],
        )


@contextmanager
def baseline(cluster: Cluster) -> Iterator[Side]:
    """A fresh `ansible-runner run` per object. It is spared the watch, proxy and status writes."""
    pids: list[int] = []
    ended: list[str] = []

    def run(folder: Path, name: str) -> None:
        (folder / name / "env").mkdir(parents=True)
        variables = {"site": name, "site_namespace": name}
        (folder / name / "env/extravars").write_text(json.dumps(variables))
        command = ["ansible-runner", "run", str(folder / name), "-p", str(PROJECT / "site.yml")]
        environment = _environment(cluster, Path(sys.prefix), folder)
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
            pids.append(process.pid)
            output = process.communicate()[0]
            pids.remove(process.pid)
        if process.returncode:
            raise RuntimeError(output.decode())
        ended.append(name)

    def ended_children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor(AT_ONCE) as pool:

        def run_all(names: Sequence[str]) -> None:
            list(pool.map(partial(run, Path(name)), names))

        yield Side(run_all, ended_children, ended.__len__, pids.__len__, pids, is_operator=False)


@contextmanager
def _operator(
    name: str, command: list[str], cluster: Cluster, work: Workload, venv: Path, env: dict[str, str]
) -> Iterator[tuple[Program, int]]:
    """Both operators take the same flags. Yields the program and the port of its metrics."""
    with closing(Sandbox(name, signal.SIGTERM)) as sandbox:
        port = sandbox.reserve_port()
        flags = [
            *("--watches-file", str(work.watches), *LIMIT),
            *("--metrics-bind-address", f"127.0.0.1:{port}"),
            *("--health-probe-bind-address", f"127.0.0.1:{sandbox.reserve_port()}"),
        ]
        env = {**_environment(cluster, venv, sandbox.folder), **env, **work.env}
        yield sandbox.start(name, command + flags, cwd=work.watches.parent, env=env), port


def _environment(cluster: Cluster, venv: Path, folder: Path) -> dict[str, str]:
    """Nothing is inherited, so that no setting or collection of the user's slows a side."""
    return {
        "PATH": f"{venv / 'bin'}{os.pathsep}{os.defpath}",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "LANG": "C.UTF-8",
        "KUBECONFIG": str(cluster.control_plane.kubeconfig),
        "ANSIBLE_GATHERING": "explicit",  # as in the Deployment that Operator SDK scaffolds
    }
