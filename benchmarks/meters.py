"""CPU and memory of a process and all below it, and what an operator says of itself."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from urllib.request import urlopen

import psutil
from prometheus_client.parser import text_string_to_metric_families

from statebook.local.operator import Operator


def _tree(pid: int) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        root = psutil.Process(pid)
        return [root, *root.children(recursive=True)]
    return []


def cpu_seconds(pid: int) -> float:
    """Includes the processes that have ended and been waited for."""
    total = 0.0
    for process in _tree(pid):
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def machine_cpu_seconds() -> float:
    times = psutil.cpu_times()
    return times.user + times.nice + times.system + times.irq + times.softirq


def pss_megabytes(pids: Iterable[int]) -> float:
    """PSS splits each shared page between its users, so forks are counted fairly."""
    total = 0
    for process in (process for pid in pids for process in _tree(pid)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6


@contextmanager
def sampling_pss(pids: Iterable[int]) -> Iterator[list[float]]:
    """Sampling costs CPU, so nothing is timed meanwhile. `pids` may change as it goes."""
    samples: list[float] = []
    stop = threading.Event()

    def sample() -> None:
        while not stop.wait(0.02):
            samples.append(pss_megabytes(list(pids)))

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        stop.set()
        thread.join()


def metric(operator: Operator, name: str) -> float:
    return sum_of_metrics(operator.metrics_port, name)


def sum_of_metrics(port: int, *names: str) -> float:
    with urlopen(f"http://127.0.0.1:{port}/metrics") as response:
        families = text_string_to_metric_families(response.read().decode())
    return sum(s.value for family in families for s in family.samples if s.name in names)
