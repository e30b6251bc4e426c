"""What many users of one parent cost while they wait, while it runs, and when it changes."""

import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.request import urlopen

import psutil
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.meters import metric, pss_megabytes, sampling_pss
from benchmarks.sites import NAMESPACE, PATIENCE, fresh_cluster, wait_ready
from benchmarks.tables import head, row
from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.local.api import Object
from statebook.local.operator import Operator
from statebook.testing.cluster import Cluster

WATCHES = Path(__file__).parents[1] / "related/watches.yaml"
ROOT = f"/apis/bench.statebook.dev/v1/namespaces/{NAMESPACE}"


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--users", type=int, default=1000, help="that wait for a parent")
    parser.add_argument("--settled-users", type=int, default=200, help="each of which runs twice")
    parser.add_argument("--unrelated", type=int, default=5000)
    parser.add_argument("--idle-seconds", type=int, default=15)


def run(options: Namespace) -> None:
    with fresh_cluster() as cluster:
        cluster.apply(completed_crds(load_project(WATCHES)))
        with Operator(WATCHES, cluster.control_plane.kubeconfig) as operator:
            operator.start()
            family = _Family(cluster, operator, options.idle_seconds)
            head("a parent's users", "their runs", "measured")
            family.wait(options.users)
            family.change(options.settled_users)
            family.use_a_plan()
            family.crowd("Plan", options.unrelated, "a kind that is only a dependency")
            family.crowd("Hub", options.unrelated, "the parent's kind, outside its selector")


class _Family:
    def __init__(self, cluster: Cluster, operator: Operator, idle_seconds: int) -> None:
        self._cluster, self._operator, self._idle_seconds = cluster, operator, idle_seconds

    def wait(self, users: int) -> None:
        self._create("Hub", "late", pause="5s")
        self._settle(lambda: self._runs("Hub") > 0)
        self._idle("for comparison: none yet, while it polls every 5 s")
        self._edit("late", pause="1h")
        self._add_users("late", users)
        self._settle(lambda: metric(self._operator, "statebook_objects_waiting") == users)
        self._idle(f"{users:,} wait for it")
        self._edit("late", pause="5s")
        self._idle(f"{users:,} wait, while it polls every 5 s")
        self._edit("late", pause="1h")

    def change(self, users: int) -> None:
        """Another parent, so that fewer users can go through their runs than have waited."""
        self._create("Hub", "main", endpoint="first", pause="5s")
        self._add_users("main", users)
        self._settle(lambda: self._runs("Spoke") >= users)
        self._idle(f"{users:,} are settled, while it runs every 5 s")
        before = self._runs("Spoke")
        self._edit("main", endpoint="second", pause="1h")
        self._cluster.wait_until(lambda: self._runs("Spoke") > before, PATIENCE)
        began, ahead = time.monotonic(), self._runs("Spoke")
        wait_ready(self._cluster, f"{ROOT}/spokes", [self._create("Spoke", "new")])
        waited, ahead = time.monotonic() - began, self._runs("Spoke") - ahead - 1
        self._settle(lambda: self._runs("Spoke") > before + users)
        new = f"a new object was Ready in {waited:.1f} s, after {ahead} of them"
        row(f"it changes under those {users:,}", str(self._runs("Spoke") - before - 1), new)

    def use_a_plan(self) -> None:
        """A dependency's kind is watched only while it has a user."""
        self._create("Plan", "main")
        user = self._create("Spoke", "planned", plan="main")
        wait_ready(self._cluster, f"{ROOT}/spokes", [user])
        self._settle(lambda: True)

    def crowd(self, kind: str, count: int, described: str) -> None:
        def add(number: int) -> None:
            self._create(kind, f"other-{number}", {"unrelated": "yes"}, filling="x" * 5000)

        before, runs = pss_megabytes([self._operator.pid]), self._runs("Spoke")
        with sampling_pss([self._operator.pid]) as samples, ThreadPoolExecutor(4) as pool:
            list(pool.map(add, range(count)))
            self._settle(lambda: True)
        more = f"{max(samples) - before:.1f} MB more peak PSS, on {before:.0f} MB"
        row(f"{count:,} arrive of {described}", str(self._runs("Spoke") - runs), more)

    def _idle(self, name: str) -> None:
        """The operator's own process, so without the parent's playbook."""
        process, runs, parents = (
            psutil.Process(self._operator.pid),
            *map(self._runs, ("Spoke", "Hub")),
        )
        process.cpu_percent()
        time.sleep(self._idle_seconds)
        cpu = f"{process.cpu_percent():.2f}% of a core; it ran {self._runs('Hub') - parents} times"
        row(name, str(self._runs("Spoke") - runs), cpu)

    def _settle(self, done: Callable[[], bool]) -> None:
        def quiet() -> bool:
            time.sleep(1)
            busy = ("statebook_queue_depth", "statebook_runs_in_progress")
            return done() and not any(metric(self._operator, name) for name in busy)

        self._cluster.wait_until(lambda: quiet() and quiet(), PATIENCE)

    def _runs(self, kind: str) -> int:
        with urlopen(f"http://127.0.0.1:{self._operator.metrics_port}/metrics") as response:
            families = text_string_to_metric_families(response.read().decode())
        runs = (s for each in families for s in each.samples if s.name == "statebook_runs_total")
        return round(sum(sample.value for sample in runs if sample.labels["kind"] == kind))

    def _create(
        self, kind: str, name: str, labels: dict[str, str] | None = None, **spec: str
    ) -> Object:
        obj = {"apiVersion": "bench.statebook.dev/v1", "kind": kind, "spec": spec}
        metadata = {"metadata": {"name": name, "labels": labels}}
        created: Object = self._cluster.request("POST", f"{ROOT}/{kind.lower()}s", obj | metadata)
        return created

    def _add_users(self, hub: str, count: int) -> None:
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda n: self._create("Spoke", f"{hub}-{n}", hub=hub), range(count)))

    def _edit(self, hub: str, **spec: str) -> None:
        self._cluster.request("PATCH", f"{ROOT}/hubs/{hub}", {"spec": spec})
