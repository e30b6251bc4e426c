"""The shipped Grafana dashboard, whose queries are put to a real Prometheus."""

import json
import re
from urllib.parse import urlencode

import pytest

from statebook.history.installation import playbook_run_crd
from tests.harness.objects import core
from tests.harness.project import REPOSITORY
from tests.harness.scripted import states
from tests.production.prometheus import scraping
from tests.production.replicas import fetch

DASHBOARD = json.loads((REPOSITORY / "deploy/dashboard.json").read_text())
PING = "- {hosts: all, gather_facts: false, tasks: [{ansible.builtin.ping: {}}]}"
WATCHES = {
    "App": {"states": states("Initial"), "history": {}},
    "Gated": {"states": states("Initial"), "approval": {"for": "Create"}, "rollout": {}},
    "Site": {
        "states": {"Initial": "ping.yml"},
        "dependencies": {"ssh": {"kind": "Secret", "name": "ssh"}},
        "hosts": {"from": "spec.hosts", "credentials": "ssh", "user": "deploy"},
    },
}


def refuse(cluster, namespace, resource):
    """A full quota, without waiting for the controller that would fill it in."""
    hard = {f"count/{resource}": "0"}
    quota = cluster.create(core("ResourceQuota", "full", namespace, spec={"hard": hard}))
    cluster.patch(quota, {"status": {"hard": hard, "used": hard}}, "status")


@pytest.mark.long
def test_every_query_finds_what_an_operator_has_done(
    new_project, start_operator, start_sshd, cluster, namespace
):
    cluster.apply([playbook_run_crd()])
    refuse(cluster, namespace, "playbookruns.statebook.dev")
    project, machines = new_project(WATCHES, files={"ping.yml": PING}), start_sshd()
    operator = start_operator(project.watches_file)
    with scraping(operator) as port:

        def ask(query):
            # Grafana would fill these in. Without its fallback, a wrong query finds nothing.
            query = query.replace("$job", "(apps)").replace("$__rate_interval", "5m")
            status, body = fetch(port, f"/api/v1/query?{urlencode({'query': query})}")
            assert status == 200, f"{query}: {body}"
            return json.loads(body)["data"]["result"]

        def values(title):
            [panel] = [each for each in DASHBOARD["panels"] if each["title"] == title]
            return [float(each["value"][1]) for each in ask(panel["targets"][0]["expr"])]

        host = f"{machines[0].address}:{machines[0].port}"
        site = project.subject("Site", namespace, "site").create({"hosts": [host]})
        cluster.wait_until(lambda: sum(values("Waiting objects")) == 1)
        cluster.create(machines.secret(), namespace)
        site.ready()
        one = project.subject("App", namespace)
        one.cue("Initial", objects=[core("ConfigMap", "a", namespace)], fail="no room", always=True)
        one.create()
        project.subject("Gated", namespace, "gated").create()
        stalled = {"statebook.dev/reconciliation-policy": "misspelt"}
        project.subject("App", namespace, "stalled").create(annotations=stalled)

        def without_data():
            return [
                target["expr"]
                for panel in DASHBOARD["panels"]
                for target in panel.get("targets", ())
                if not shows(target, ask(target["expr"].removesuffix(" or vector(0)")))
            ]

        try:
            cluster.wait_until(lambda: not without_data())
        except AssertionError as error:
            error.add_note(f"Without data: {without_data()}")
            raise
        expected = {"Settled": [1], "Failing": [1], "Stalled": [1], "Shards without a leader": [0]}
        cluster.wait_until(lambda: {title: values(title) for title in expected} == expected)
        operators = DASHBOARD["templating"]["list"][1]["query"]
        metric, label = re.fullmatch(r"label_values\((\w+), (\w+)\)", operators).groups()
        assert [each["metric"][label] for each in ask(metric)] == ["apps"]


def shows(target, series):
    """Whether there is a number, with each label that the legend names."""
    named = set(re.findall(r"{{(\w+)}}", target.get("legendFormat", "")))
    return any(each["value"][1] != "NaN" and named <= each["metric"].keys() for each in series)
