"""Ten tasks over SSH, beside ansible-playbook with pipelining and beside Mitogen.

CPU is that of the controlling side alone: with ssh's clients and masters, and without the servers.
The servers share this machine, so seconds on the clock include their work.
"""

import compileall
import importlib.util
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from unittest.mock import patch

from benchmarks.meters import cpu_seconds, pss_megabytes
from benchmarks.tables import head, row
from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.local.binaries import OPENSSH, installed
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.local.sshd import SshServers
from statebook.testing import condition
from statebook.testing.cluster import Cluster

PROJECT = Path(__file__).parents[1] / "hosts_project"

Side = Callable[[SshServers, str], float]
"""Deploys a release to the machines, and returns the CPU seconds that it took."""


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--hosts", type=int, default=20)
    parser.add_argument("--host-trials", type=int, default=2)
    parser.add_argument("--host-counts", type=int, nargs="*", default=[20, 60, 200])
    parser.add_argument(
        "--new-ssh", action="store_true", help="give every side the servers' version of ssh"
    )


def run(options: Namespace) -> None:
    with new_ssh() if options.new_ssh else nullcontext():
        print(subprocess.check_output(["ssh", "-V"], stderr=subprocess.STDOUT, text=True))
        if options.host_trials:
            with operating("watches.yaml") as ours:
                compare(peers() | {"Statebook": ours}, options.hosts, options.host_trials)
        if options.host_counts:
            with operating("watches-short.yaml") as ours:
                grow(ours, options.host_counts)


@contextmanager
def new_ssh() -> Iterator[None]:
    """The client's version decides the key exchange, which every side pays once for each host."""
    with tempfile.TemporaryDirectory() as folder:
        for program in ("ssh", "scp", "sftp"):
            Path(folder, program).symlink_to(installed(OPENSSH) / "bin" / program)
        with patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}"):
            yield


def peers() -> dict[str, Side]:
    sides: dict[str, Side] = {"ansible-playbook": partial(ansible_playbook, {})}
    if found := importlib.util.find_spec("ansible_mitogen"):
        folder = Path(str(found.origin)).parent
        for package in (folder, folder.with_name("mitogen")):  # uv leaves them without bytecode
            compileall.compile_dir(package, quiet=2)
        plugins = folder / "plugins/strategy"
        mitogen = {"ANSIBLE_STRATEGY": "mitogen_linear", "ANSIBLE_STRATEGY_PLUGINS": plugins}
        sides[f"Mitogen {version('mitogen')}"] = partial(ansible_playbook, mitogen)
    else:
        print("Mitogen is left out: run `pip install mitogen`.")
    return sides


@contextmanager
def operating(watches_file: str) -> Iterator[Callable[..., float]]:
    watches = PROJECT / watches_file
    with ControlPlane() as plane, Operator(watches, plane.kubeconfig) as operator:
        cluster = Cluster(plane)
        cluster.apply(completed_crds(load_project(watches)))
        operator.start()
        yield partial(statebook, cluster, operator)


def compare(sides: dict[str, Side], hosts: int, trials: int) -> None:
    with SshServers(hosts) as machines:
        rounds = [{n: deploy(side, machines) for n, side in sides.items()} for _ in range(trials)]
    head(f"{hosts} hosts, median of {trials}", "CPU", "times Statebook's", "seconds")
    for name in sides:
        cpu, seconds = map(median, zip(*(each[name] for each in rounds), strict=True))
        ratios = (f"{each[name][0] / each['Statebook'][0]:.2f}" for each in rounds)
        row(name, f"{cpu:.1f} s", ", ".join(ratios), f"{seconds:.0f}")


def grow(ours: Callable[..., float], counts: list[int]) -> None:
    head("hosts, two tasks", "CPU", "per host", "seconds", "per host", "peak PSS")
    for count in counts:
        samples: list[float] = []
        with SshServers(count) as machines:
            cpu, seconds = deploy(partial(ours, memory=samples), machines)
        times = f"{cpu:.1f} s", f"{cpu / count:.2f} s", f"{seconds:.0f}", f"{seconds / count:.2f}"
        row(str(count), *times, f"{max(samples):.0f} MB")


def deploy(side: Side, machines: SshServers) -> tuple[float, float]:
    """Every side finds the same files, and has to leave the same."""
    for machine in machines:
        shutil.rmtree(machine.home / "app", ignore_errors=True)
        (machine.home / "app").mkdir()
        (machine.home / "app/banner").write_text(f"Welcome to {machine.name}\n")
    release, began = f"r{secrets.token_hex(4)}", time.monotonic()
    cpu = side(machines, release)
    seconds = time.monotonic() - began
    if not all((machine.home / "app/current").resolve().name == release for machine in machines):
        raise RuntimeError("a machine did not get the release")
    return cpu, seconds


def statebook(
    cluster: Cluster,
    operator: Operator,
    machines: SshServers,
    release: str,
    memory: list[float] | None = None,
) -> float:
    """From creating an object until it is Ready, with the operator's own process."""
    cluster.apply(machines.secret(release))
    before = cpu_seconds(operator.pid)
    kind = {"apiVersion": "bench.statebook.dev/v1", "kind": "Fleet"}
    spec = {"hosts": machines.entries, "secret": release}
    fleet = cluster.create({**kind, "metadata": {"name": release}, "spec": spec})
    while (ready := condition(cluster.get(fleet) or {}, "Ready") or {}).get("status") != "True":
        if ready.get("reason") == "Error":
            raise RuntimeError(ready["message"])
        if memory is not None:
            memory.append(pss_megabytes([operator.pid]))
        time.sleep(0.5 if memory is None else 1)
    return cpu_seconds(operator.pid) - before


def ansible_playbook(settings: dict[str, object], machines: SshServers, release: str) -> float:
    with tempfile.TemporaryDirectory() as name:
        known_hosts, inventory = Path(name, "known_hosts"), Path(name, "inventory.json")
        known_hosts.write_text(machines.known_hosts)
        hosts = {m.name: {"ansible_host": m.address, "ansible_port": m.port} for m in machines}
        login = {
            "ansible_user": machines.user,
            "ansible_ssh_private_key_file": str(machines.key_file),
            "ansible_ssh_common_args": f"-F /dev/null -o UserKnownHostsFile={known_hosts}",
            "mitogen_ssh_compression": False,  # it would add -C, which no other side has
        }
        inventory.write_text(json.dumps({"targets": {"hosts": hosts, "vars": login}}))
        own = {"ANSIBLE_HOME": name, "ANSIBLE_SSH_CONTROL_PATH_DIR": name, **settings}
        own["ANSIBLE_CONFIG"] = PROJECT / "ansible.cfg"
        command = [str(Path(sys.executable).with_name("ansible-playbook")), "-i", str(inventory)]
        command += ["-e", f"release={release}", str(PROJECT / "site.yml")]
        done = subprocess.run(
            [sys.executable, "-m", "benchmarks.reaper", *command],
            env={**os.environ, **{key: str(value) for key, value in own.items()}},
            capture_output=True,
            text=True,
        )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return float(done.stdout)
