"""How long a new object waits beside others that hang, or that one Secret wakes."""

import time
from collections.abc import Callable, Iterator, Sequence
from uuid import uuid4

from benchmarks.meters import metric
from benchmarks.sites import CORE, NAMESPACE, PATIENCE, PROJECT, make_ready, site, sites_in
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster

SAMPLES = 9
NOISY = "noisy"


def measure(
    cluster: Cluster, hanging: Sequence[int], woken: int
) -> Iterator[tuple[str, list[float]]]:
    """Each setting with its waits, beginning with that of an operator left in peace."""
    watches, kubeconfig = PROJECT / "watches-neighbours.yaml", cluster.control_plane.kubeconfig
    cluster.request("POST", "/api/v1/namespaces", {"metadata": {"name": NOISY}})
    cluster.request("POST", f"{CORE}/secrets", {"metadata": {"name": "shared"}})
    with Operator(watches, kubeconfig, ("--graceful-shutdown-timeout", "0")) as operator:

        def backlog() -> float:
            return metric(operator, "statebook_queue_depth")

        operator.start()
        make_ready(cluster, [f"user-{number}" for number in range(woken)], login="shared")
        cluster.wait_until(lambda: not backlog(), PATIENCE)
        yield "alone", _waits(cluster)

        cluster.request("PATCH", f"{CORE}/secrets/shared", {"stringData": {"key": "rotated"}})
        cluster.wait_until(backlog)
        yield f"beside a rotation that wakes {woken}", _waits(cluster, goes_on=backlog)
        cluster.request("DELETE", sites_in(NAMESPACE))  # the rest of the rotation shows nothing
        cluster.wait_until(lambda: not backlog(), PATIENCE)

        for count in hanging:  # each time from none, so that all of them start at once
            for number in range(count):
                cluster.request("POST", sites_in(NOISY), site(f"hangs-{number}", hang="yes"))
            yield f"beside {count} that hang", _waits(cluster)
            cluster.request("DELETE", sites_in(NOISY))
            operator.restart()
            cluster.wait_until(lambda: not backlog(), PATIENCE)


def _waits(cluster: Cluster, goes_on: Callable[[], object] = lambda: True) -> list[float]:
    waits: list[float] = []
    while len(waits) < SAMPLES and (not waits or goes_on()):
        began = time.monotonic()
        make_ready(cluster, [f"new-{uuid4().hex}"], NAMESPACE)
        waits.append(time.monotonic() - began)
        time.sleep(1)  # so that the samples spread over the disturbance
    return waits
