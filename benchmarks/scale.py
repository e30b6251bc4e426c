"""What settled objects and unrelated Secrets cost an operator that has nothing to do."""

import base64
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

from benchmarks.meters import cpu_seconds, metric, pss_megabytes, sampling_pss
from benchmarks.sides import new_operator
from benchmarks.sites import CORE, NAMESPACE, PATIENCE, SITES, make_ready, site
from statebook.kube.children import content_digest
from statebook.local.api import Object
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster
from statebook.timing import Timing


@dataclass(frozen=True)
class Restart:
    objects: int
    start_seconds: float
    new_object_seconds: float
    check_seconds: float
    old_objects_run: int
    idle_cpu_percent: float
    pss: float


def restarts(cluster: Cluster, counts: Sequence[int]) -> Iterator[Restart]:
    with new_operator(cluster) as operator:
        operator.start()
        make_ready(cluster, ["model"])
    status, have = cluster.request("GET", f"{SITES}/model")["status"], 1
    for count in counts:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(partial(_add_settled, cluster, status), range(have, count)))
        yield _restart(cluster, count)
        have = count + 1


def _add_settled(cluster: Cluster, status: Object, number: int) -> None:
    """With one child, and the status that a real run left on the model."""
    name = f"old-{number}"
    child = cluster.request("POST", f"{CORE}/configmaps", {"metadata": {"name": name}})
    noted = next(c for c in status["statebook"]["children"] if c["kind"] == "ConfigMap")
    children = [{**noted, "name": name, "digest": content_digest(child)}]
    obj = cluster.request("POST", SITES, site(name))
    record = {**status["statebook"], "children": children, "subject": f"{NAMESPACE}/{name}"}
    record["uid"] = obj["metadata"]["uid"]  # or it would count as restored from a backup, and run
    obj["status"] = {**status, "statebook": record}
    cluster.request("PUT", f"{SITES}/{name}/status", obj)


def _restart(cluster: Cluster, count: int) -> Restart:
    with new_operator(cluster) as operator:
        began = time.monotonic()
        operator.start()
        ready = time.monotonic()
        make_ready(cluster, [f"new-{count}"])
        served = time.monotonic()
        _wait_idle(cluster, operator, count + 1)
        checked, cpu = time.monotonic(), cpu_seconds(operator.pid)
        time.sleep(Timing.watch + 5)  # long enough for every watch to be renewed
        idle = (cpu_seconds(operator.pid) - cpu) / (time.monotonic() - checked)
        return Restart(
            objects=count,
            start_seconds=ready - began,
            new_object_seconds=served - ready,
            check_seconds=checked - ready,
            old_objects_run=round(metric(operator, "statebook_runs_total")) - 1,
            idle_cpu_percent=100 * idle,
            pss=pss_megabytes([operator.pid]),
        )


def cost_of_secrets(cluster: Cluster, count: int, size: int = 20_000) -> tuple[float, float]:
    """More peak PSS from Secrets that arrive while it runs, and from those there when it starts."""

    def add(number: int) -> None:
        data = {"blob": base64.b64encode(os.urandom(size)).decode()}
        secret = {"metadata": {"name": f"unrelated-{number}"}, "data": data}
        cluster.request("POST", f"{CORE}/secrets", secret)

    def peak_of_a_start(operator: Operator) -> float:
        operator.stop()
        operator.start(wait=False)
        with sampling_pss([operator.pid]) as samples:
            cluster.wait_until(operator.is_ready)
            _wait_idle(cluster, operator, 1)
        return max(samples)

    cluster.request("POST", f"{CORE}/secrets", {"metadata": {"name": "login"}})
    with new_operator(cluster) as operator:
        operator.start()
        make_ready(cluster, ["user"], login="login")
        start_without, idle_without = peak_of_a_start(operator), pss_megabytes([operator.pid])
        with sampling_pss([operator.pid]) as arriving, ThreadPoolExecutor(4) as pool:
            list(pool.map(add, range(count)))
        return max(arriving) - idle_without, peak_of_a_start(operator) - start_without


def _wait_idle(cluster: Cluster, operator: Operator, objects: int) -> None:
    def idle() -> bool:
        time.sleep(0.4)
        seen = metric(operator, "statebook_objects") >= objects
        return seen and not metric(operator, "statebook_queue_depth")

    cluster.wait_until(idle, PATIENCE)
