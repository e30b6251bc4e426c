"""An operator recovers, or says that it has not. It is never silently idle."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.faults.traps import BEFORE, Point, Trap
from tests.harness.scripted import BASIC, states
from tests.production.replicas import fetch, metric, samples

ALERTS = Path(__file__).parents[2] / "deploy/alerts.yaml"
# The real times add up to minutes. The long fault suite hangs a watch at those.
HASTE = "--timing=retry=250ms,watch=2s,stuck=0"


@pytest.fixture(scope="module")
def project(new_project):
    brief = {"states": states("Initial"), "timeout": "3s"}
    return new_project({"App": {"states": states(*BASIC)}, "Brief": brief})


@pytest.fixture(scope="module")
def started(project, start_replica):
    return start_replica(project.watches_file, "--log-format", "json", HASTE)


@pytest.fixture
def operator(started, cluster):
    yield started
    started.relay.refuse = lambda *_: None
    started.relay.hangs_watches = started.relay.silent = False
    cluster.wait_until(lambda: not complaint(started))


def complaint(operator):
    status, text = fetch(operator.health_port, "/healthz")
    return text if status != 200 else None


def refuse_watches(operator, status):
    before = operator.relay.injected[status]
    operator.relay.refuse = lambda _, path: status if path.endswith("/apps") else None
    operator.relay.end_watches("cut")
    return lambda: operator.relay.injected[status] > before + 1


@pytest.mark.parametrize("status", [401, 403, 410, 429])
def test_a_refused_watch_comes_back(operator, subject, cluster, status):
    cluster.wait_until(refuse_watches(operator, status))
    one = subject("App").create()
    operator.relay.refuse = lambda *_: None
    one.ready()
    assert len(one.runs) == 1


@pytest.mark.long
def test_a_watch_that_stays_refused_fails_liveness(operator, cluster, project):
    refuse_watches(operator, 403)
    assert f"{project.group}/v1/apps is down" in cluster.wait_until(lambda: complaint(operator))


@pytest.mark.long
def test_watches_that_keep_hanging_fail_liveness_but_an_outage_does_not(operator, subject, cluster):
    operator.relay.hangs_watches = True
    operator.relay.end_watches("hang")
    cluster.wait_until(lambda: operator.relay.injected["hang"] >= 2)
    subject("App").create().ready()  # meanwhile it lists
    assert "is down" in cluster.wait_until(lambda: complaint(operator))
    operator.relay.silent = True
    assert complaint(operator) is None


def test_a_step_that_never_ends_fails_liveness(operator, subject, cluster):
    trap = operator.relay.traps["stuck"] = Trap(Point(BEFORE, 2))
    one = subject("Brief", "stuck").create()
    cluster.wait_until(lambda: "long past its run's timeout" in (complaint(operator) or ""))
    trap.release()
    one.delete()


def test_a_failure_shows_in_logs_and_metrics(operator, subject, cluster, namespace):
    one = subject("App", "unlucky")
    one.cue("Initial", fail="the quota is used up")
    one.create().ready()
    entries = [json.loads(line) for line in operator.output.splitlines()]
    about = [entry for entry in entries if entry.get("object") == f"{namespace}/unlucky"]
    assert all(entry["kind"] == "App" and entry["state"] and entry["run"] for entry in about)
    assert len({entry["run"] for entry in about}) == 2
    [warning] = (entry["message"] for entry in about if entry["level"] == "warning")
    assert re.search(r'"Break" \(cue.yml:\d+\) failed: the quota is used up', warning)

    runs = {"kind": "App", "state": "Initial"}
    assert metric(operator, "statebook_runs_total", **runs, reason="Transition", result="failure")
    cluster.wait_until(
        lambda: metric(operator, "statebook_runs_total", **runs, reason="Retry", result="success")
    )
    assert metric(operator, "statebook_run_duration_seconds_count", **runs) >= 2
    assert metric(operator, "statebook_queue_wait_seconds_count", priority="urgent")
    settled = {"kind": "App", "state": "Created", "health": "Settled"}
    apps = len(cluster.list(f"App.{one.obj['apiVersion'].partition('/')[0]}"))
    cluster.wait_until(lambda: metric(operator, "statebook_objects", **settled) == apps)
    one.delete()
    cluster.wait_until(lambda: metric(operator, "statebook_objects", kind="App") == apps - 1)
    assert not any("unlucky" in value for s in samples(operator) for value in s.labels.values())


def test_every_metric_that_an_alert_or_the_manual_names_is_served(operator):
    served = re.findall(
        r"^# TYPE (statebook_\w+)", fetch(operator.metrics_port, "/metrics")[1], re.M
    )
    served = {name for name in served if not name.endswith("_created")}
    rules = [
        rule for group in yaml.safe_load(ALERTS.read_text())["groups"] for rule in group["rules"]
    ]
    manual = (ALERTS.parents[1] / "docs/operating.md").read_text()
    for rule in rules:
        named = {
            re.sub("_(bucket|count)$", "", n) for n in re.findall(r"statebook_\w+", rule["expr"])
        }
        assert named and named <= served, rule["alert"]
        assert rule["alert"] in manual
    assert set(re.findall(r"^\| `(statebook_\w+)`", manual, re.M)) == served
