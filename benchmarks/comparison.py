"""Runs a workload on several sides in turn, and prints how they compare with the first."""

import os
import subprocess
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import sides
from benchmarks.outcome import differences, outcome
from benchmarks.sites import AT_ONCE
from benchmarks.tables import head, row
from benchmarks.trials import Trials
from benchmarks.workload import Workload
from statebook.local.control_plane import ControlPlane
from statebook.testing.cluster import Cluster

# Run in a side's environment. It fails if a package is missing, compiles those that are named,
# and prints the versions.
PREPARE = """
import compileall, importlib.metadata as m, importlib.util, platform, sys
for name in sys.argv[1:]:
    spec = importlib.util.find_spec(name) or sys.exit(f"it lacks the package {name}")
    compileall.compile_dir(spec.submodule_search_locations[0], quiet=2)
versions = (f"{name} {m.version(name)}" for name in ("ansible-core", "kubernetes"))
print("Python " + platform.python_version(), *versions, sep=", ")
"""


@dataclass(frozen=True)
class Entrant:
    name: str
    work: Workload
    start: Callable[[Cluster], AbstractContextManager[sides.Side]]
    versions: str = "as above"


def add_options(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("comparisons (small, realistic, outside)").add_argument
    add("--peer", type=_program, help="an ansible-operator binary to compare with")
    add("--peer-env", type=_venv, help="the virtual environment that it runs Ansible from")
    add("--our-env", type=_venv, default=sys.prefix, help="Statebook's (default: this one)")
    add("--trials", type=_count, default=3, help="for each side (default: 3)")
    add("--seconds", type=float, default=10, help="of a trial (default: 10); 0 skips warm-up")
    add("--objects", type=_count, default=AT_ONCE, help="the fewest in a trial (default: 2)")


def check_options(parser: ArgumentParser, options: Namespace) -> None:
    if bool(options.peer) != bool(options.peer_env):
        parser.error("--peer and --peer-env go together: see docs/performance.md")


def ours(options: Namespace, work: Workload, name: str = "Statebook") -> Entrant:
    start = partial(sides.statebook, work=work, venv=options.our_env)
    return Entrant(name, work, start, _prepare(options.our_env, "statebook"))


def peers(options: Namespace, work: Workload) -> list[Entrant]:
    """The peer, if the options name one."""
    if not options.peer:
        return []
    start = partial(sides.peer, work=work, venv=options.peer_env, binary=options.peer)
    versions = _prepare(options.peer_env, "ansible_runner_http")
    return [Entrant("ansible-operator", work, start, versions)]


def compare(title: str, entrants: Sequence[Entrant], options: Namespace, alone: int = 0) -> None:
    """`alone` is how many objects to time one by one afterwards."""
    with ExitStack() as stack:
        results = []
        for entrant in entrants:
            cluster = Cluster(stack.enter_context(ControlPlane()))
            for manifests in entrant.work.prerequisites:
                cluster.apply(manifests)
            side = stack.enter_context(entrant.start(cluster))
            results.append(Trials(cluster, side, options.seconds, options.objects))
            if options.seconds:
                results[-1].warm_up()
        for _ in range(options.trials):  # in turn, so that a machine's slow spell hits every side
            for trials in results:
                trials.trial()
        for trials in results:
            trials.sample_memory_again()
        _print(title, entrants, results)
        if alone:
            head("one object alone", "create to Ready, s")
            for entrant, trials in zip(entrants, results, strict=True):
                row(entrant.name, _spread([trials.wait_alone(n) for n in range(alone)]))
        print("", *(f"- {entrant.name}: {entrant.versions}" for entrant in entrants), sep="\n")
        _check_same_work(entrants, results)


def _print(title: str, entrants: Sequence[Entrant], results: Sequence[Trials]) -> None:
    speed, cost = ("objects/s", "ratio"), ("CPU per run, s", "ratio", "with the cluster")
    head(title, "objects", *speed, "runs per create", *cost, "tasks", "peak PSS")
    first = results[0].timed
    for entrant, trials in zip(entrants, results, strict=True):
        batches = trials.timed
        pairs = list(zip(batches, first, strict=True))
        row(
            entrant.name,
            ", ".join(str(len(batch.names)) for batch in batches),
            _spread([batch.per_second for batch in batches]),
            _spread([own.per_second / base.per_second for own, base in pairs]),
            f"{sum(b.runs for b in batches) / sum(len(b.names) for b in batches):.2f}",
            _spread([batch.cpu / batch.runs for batch in batches]),
            _spread([(base.cpu / base.runs) / (own.cpu / own.runs) for own, base in pairs]),
            _spread([batch.machine_cpu / batch.runs for batch in batches]),
            _task_counts(entrant, trials),
            f"{trials.peak_pss:.0f} MB" if trials.peak_pss else "",
        )


def _check_same_work(entrants: Sequence[Entrant], results: Sequence[Trials]) -> None:
    """On the timed objects that every side had. Figures for different work would mean nothing."""
    each = [{name for batch in trials.timed for name in batch.names} for trials in results]
    names = sorted(set.intersection(*each))
    (first, expected), *others = [
        (entrant.name, outcome(trials.cluster, entrant.work, names))
        for entrant, trials in zip(entrants, results, strict=True)
        if trials.side.is_operator  # without one, objects get no owner
    ]
    for name, made in others:
        if found := list(differences(expected, made)):
            raise SystemExit("\n  ".join([f"{first} and {name} differ:", *found[:20]]))
        print(f"- {first} and {name} left the same {len(made)} objects for {len(names)} creates")


def _task_counts(entrant: Entrant, trials: Trials) -> str:
    if not trials.side.is_operator:
        return ""
    return entrant.work.task_counts(trials.cluster, trials.timed[0].names[0])


def _spread(values: Sequence[float]) -> str:
    """The median, and the range if there is one."""
    middle, low, high = (f"{figure(values):.3g}" for figure in (median, min, max))
    return middle if low == high else f"{middle} ({low} to {high})"


def _prepare(venv: Path, package: str) -> str:
    command = [str(venv / "bin/python"), "-I", "-c", PREPARE, package, "ansible", "kubernetes"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(f"cannot use the environment {venv}: {done.stderr.strip()}")
    return done.stdout.strip()


def _program(text: str) -> Path:
    if not (Path(text).is_file() and os.access(text, os.X_OK)):
        raise ArgumentTypeError(f"{text} is not a program")
    return Path(text).absolute()


def _venv(text: str) -> Path:
    return _program(f"{text}/bin/python").parent.parent


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a whole number of 1 or more")
    return int(text)
