"""How many runs fit into the container, whatever the size of its node."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

import psutil

from statebook.control.slots import Capacity

MIB = 1024 * 1024
RESIDENT = 256 * MIB
"""The operator and the warm process."""
PER_RUN = 96 * MIB
RUNS_PER_CPU = 2
"""Even a busy run spends much of its time waiting for the API server."""
MOST_RUNS = 128
"""Each takes a few of the 1,024 file descriptors that a process can count on."""


def default_capacity(root: Path = Path("/")) -> Capacity:
    cpus, memory = _resources(root)
    fitting = max(1, (memory - RESIDENT) // PER_RUN)
    busy = max(1, min(math.ceil(cpus * RUNS_PER_CPU), fitting))
    return Capacity(busy, total=min(fitting, max(busy, MOST_RUNS)))


def _resources(root: Path) -> tuple[float, int]:
    """CPUs, and bytes of memory."""
    cpus = float(
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    memory = psutil.virtual_memory().total
    for folder in _cgroups(root):
        quota = _numbers(folder, "cpu.max") or _numbers(
            folder, "cpu.cfs_quota_us", "cpu.cfs_period_us"
        )
        if len(quota) == 2:
            cpus = min(cpus, quota[0] / quota[1])
        limit = _numbers(folder, "memory.max") or _numbers(folder, "memory.limit_in_bytes")
        memory = min([memory, *limit])
    return cpus, memory


def _cgroups(root: Path) -> Iterator[Path]:
    """Ours and those above it, in version 1 or 2. Any of them may hold the tightest limit."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for part in (own, *own.parents):
            yield root / "sys/fs/cgroup" / controllers / part


def _numbers(folder: Path, *names: str) -> list[int]:
    """Leaves out "max" and -1, which mean no limit."""
    words = " ".join(_read(folder / name) for name in names).split()
    return [int(word) for word in words if word.isdecimal()]


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
