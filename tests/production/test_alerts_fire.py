"""The shipped alerts, judged by Prometheus itself."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from statebook.local.binaries import cache_folder
from tests.harness.project import REPOSITORY
from tests.harness.scripted import states
from tests.production.prometheus import scraping
from tests.production.replicas import fetch

ALERTS = REPOSITORY / "deploy/alerts.yaml"
CASES = Path(__file__).with_name("alert_cases.yaml")


def shipped_rules():
    [group] = yaml.safe_load(ALERTS.read_text())["groups"]
    return group["rules"]


@pytest.fixture
def promtool(tmp_path, programs):
    """conda-forge's Prometheus lacks it, so Debian's package is unpacked, which needs no root."""
    kept = cache_folder() / "promtool"
    if found := shutil.which("promtool") or shutil.which(kept):
        return found
    if not shutil.which("apt-get"):
        pytest.skip("promtool is not on the PATH, and there is no apt-get to fetch it")
    (tmp_path / "lists/partial").mkdir(parents=True)
    apt = ("apt-get", f"-oDir::State::Lists={tmp_path}/lists", f"-oDir::Cache={tmp_path}")
    subprocess.run([*apt, "update"], check=True)
    # Newer releases give it a package of its own.
    for package in ("promtool", "prometheus"):
        if subprocess.run([*apt, "download", package], cwd=tmp_path).returncode == 0:
            break
    subprocess.run(["dpkg-deb", "--extract", *tmp_path.glob("*.deb"), tmp_path / "deb"], check=True)
    kept.parent.mkdir(parents=True, exist_ok=True)
    return shutil.move(tmp_path / "deb/usr/bin/promtool", kept)


def test_every_alert_has_a_case_in_which_it_fires():
    tests = yaml.safe_load(CASES.read_text())["tests"]
    cases = [case for test in tests for case in test["alert_rule_test"]]
    firing = {case["alertname"] for case in cases if case.get("exp_alerts")}
    assert firing == {rule["alert"] for rule in shipped_rules()}


@pytest.mark.long
def test_each_alert_fires_for_its_fault_and_not_before(promtool):
    done = subprocess.run([promtool, "test", "rules", CASES], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.long
def test_a_failing_playbook_raises_its_alert_in_prometheus(
    new_project, start_operator, cluster, namespace
):
    project = new_project({"App": {"states": states("Initial")}})
    operator = start_operator(project.watches_file)
    one = project.subject("App", namespace)
    one.cue("Initial", fail="no room", always=True)
    one.create()
    rules = [rule | {"for": "1s"} for rule in shipped_rules()]  # only the wait is shortened
    with scraping(operator, rules) as port:

        def firing():
            alerts = json.loads(fetch(port, "/api/v1/alerts")[1])["data"]["alerts"]
            return {a["annotations"]["summary"] for a in alerts if a["state"] == "firing"}

        cluster.wait_until(lambda: firing() == {"1 App objects keep failing in Initial."})
        one.drop_cues()
        one.edit(size=2)
        one.ready()
        cluster.wait_until(lambda: not firing())
