"""An operator at work: what people see of its runs, and what happens when they cancel one."""

import base64
import json

import psutil
import pytest
import yaml

from statebook.lifecycle.counts import Counts
from tests.harness.objects import core, message, record, says
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states
from tests.history.records import runs, stored_runs, wait_for_runs

SECRETS = """
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Keep a Secret
      kubernetes.core.k8s:
        apply: true
        definition:
          apiVersion: v1
          kind: Secret
          metadata: {name: login, namespace: "{{ statebook.namespace }}"}
          data:
            password: "{{ ('hunter-two-%d' % statebook.spec.size) | b64encode }}"
            pin: "{{ ('q%d' % statebook.spec.size) | b64encode }}"
    - name: Write a key
      ansible.builtin.copy:
        dest: "{{ notes }}/{{ statebook.namespace }}.key"
        content: "{{ 'unlogged-%d' % statebook.spec.size }}"
      no_log: true
    - name: Write a greeting
      ansible.builtin.copy:
        dest: "{{ notes }}/{{ statebook.namespace }}.txt"
        content: "hello {{ statebook.spec.size }} \\e[2J\\n"
"""
DAEMON = """
- hosts: localhost
  gather_facts: false
  tasks:
    - ansible.builtin.set_fact: {statebook_external_id: db-1}
    - name: Do harm
      ansible.builtin.shell: |
        trap '' TERM
        setsid sleep 600 &
        echo $$ $! > {{ notes }}/{{ statebook.namespace }}.pids
        wait
      when: not statebook.interrupted
"""
SDK = """
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Keep the size
      kubernetes.core.k8s:
        definition:
          apiVersion: v1
          kind: ConfigMap
          metadata: {name: size, namespace: "{{ ansible_operator_meta.namespace }}"}
          data: {size: "is {{ size }}"}
    - name: Wait
      gate: {path: "{{ notes }}/{{ ansible_operator_meta.namespace }}.gate"}
      when: size == 2
"""
KEPT = {"history": {"keep": 3, "diff": True}}
WATCHES = {
    "Kept": {"states": states(*BASIC), **KEPT},
    "Wide": {"states": {"Initial": "nothing.yml"}, **KEPT},
    "Vault": {"states": dict.fromkeys(BASIC[:2], "secrets.yml"), "maxVerbosity": 3, **KEPT},
    "Harm": {"states": dict.fromkeys(BASIC[:2], "daemon.yml")},
    "Busy": {"states": {"Initial": "busy.yml"}},
    "Sdk": {"playbook": "sdk.yml", "watchAnnotationsChanges": True, **KEPT},
}
FILES = {"secrets.yml": SECRETS, "daemon.yml": DAEMON, "sdk.yml": SDK}
PLAY = {"hosts": "localhost", "gather_facts": False}
FILES["nothing.yml"] = yaml.safe_dump([PLAY])
FILES["busy.yml"] = yaml.safe_dump([PLAY | {"tasks": [{"command": "sleep 1"} for _ in range(8)]}])


@pytest.fixture(scope="module")
def project(new_project, start_operator, history_crd):
    project = new_project(WATCHES, {"Wide": {"scope": "Cluster"}}, FILES)
    project.operator = start_operator(project.watches_file, QUICK_RETRIES)
    return project


def test_a_failure_a_change_and_drift_can_be_read_afterwards(subject, cluster, namespace):
    one, child = subject("Kept"), core("ConfigMap", "settings", namespace, data={"a": "1"})
    one.cue("Initial", fail="connection refused")
    one.cue("Initial", objects=[child])
    one.cue("Created", objects=[child], always=True)
    last = record(one.create().ready())["lastRun"]
    assert (last["counts"]["changed"], last["seconds"] > 0) == (1, True)
    failed, made = wait_for_runs(cluster, one.first, "Failed", "Succeeded")
    assert failed.status.message == 'task "Break" (cue.yml:17) failed: connection refused'
    assert [(task.name, task.status) for task in failed.status.tasks] == [("Break", "failed")]
    assert any("connection refused" in line for line in failed.status.output.since(0))
    assert (made.spec.id, made.status.hosts["localhost"]) == (last["id"], Counts(**last["counts"]))
    assert "Write the objects" in [each.name for each in made.status.timings]

    cluster.patch(child, {"data": {"a": "tampered"}})
    assert f"ConfigMap {namespace}/settings was changed" in one.event("Drift")[0]["message"]
    assert 'made 1 change in task "Write the objects"' in one.event("Changed")[0]["message"]
    *_, repair = wait_for_runs(cluster, one.first, "Failed", "Succeeded", "Succeeded")
    assert '-        "a": "tampered"' in repair.status.tasks[0].diff

    one.annotate("deletion-policy", "orphan")
    one.delete()
    wait_for_runs(cluster, one.first)
    assert cluster.get(child)


def test_a_run_that_sets_a_bad_fact_is_recorded_as_failed(subject, cluster):
    one = subject("Kept")
    one.cue("Initial", next_state="Creatd")
    failed, _ = wait_for_runs(cluster, one.create().first, "Failed", "Succeeded")
    assert 'did you mean "Created"' in failed.status.message


@pytest.mark.long  # the garbage collector finds a new kind only every 30 seconds
def test_a_cluster_scoped_object_has_its_records_in_the_operators_namespace(subject, cluster):
    one = subject("Wide")
    del one.obj["metadata"]["namespace"]
    wait_for_runs(cluster, one.create().first, "Succeeded")
    assert stored_runs(cluster, one.first)[0]["metadata"]["namespace"] == "default"
    cluster.request("DELETE", cluster.path(one.obj), {"propagationPolicy": "Orphan"})
    wait_for_runs(cluster, one.first)


@pytest.mark.parametrize("verbosity", [pytest.param("0", marks=pytest.mark.long), "3"])
def test_no_record_holds_a_secret_what_no_log_hides_or_an_escape_code(
    subject, cluster, project, verbosity
):
    one = subject("Vault").create(annotations={"statebook.dev/verbosity": verbosity})
    one.ready()
    one.edit(size=2)
    made, changed = wait_for_runs(cluster, one.first, "Succeeded", "Succeeded")
    secret, key, greeting = changed.status.tasks
    assert '+        "pin": "******** (new)"' in secret.diff
    assert (key.name, key.diff) == ("Write a key", "")
    assert r"+hello 2 \x1b[2J" in greeting.diff
    assert ("task path: " in repr(made)) == (verbosity == "3")
    shown = repr([made, changed]) + json.dumps(stored_runs(cluster, one.first))
    for size in (1, 2):
        assert f"unlogged-{size}" not in shown
        for value in (f"hunter-two-{size}", f"q{size}"):
            assert base64.b64encode(value.encode()).decode() not in repr([made, changed])
    assert "\\u001b" not in json.dumps(stored_runs(cluster, one.first))


def test_a_long_run_can_be_followed_and_cancelled(subject, cluster):
    one = subject("Kept")
    one.cue("Initial", gated=True)
    one.create()
    running = record(one.saying("State", 'task "Wait at the gate"'))["running"]
    assert message(one.live, "Ready") == f"Run {running['id']} is in {running['task']}."
    cluster.wait_until(lambda: "Wait at the gate" in runs(cluster, one.first)[0].status.task)
    (live,) = wait_for_runs(cluster, one.first, "Running")
    assert "TASK [Wait at the gate]" in "\n".join(live.status.output.since(0))
    one.annotate("cancel", running["id"])
    (ended,) = wait_for_runs(cluster, one.first, "Cancelled")
    assert ended.status.output.head[: live.status.output.length] == live.status.output.head
    assert 'cancelled in task "Wait at the gate"' in says(one.live, "Stalled")
    assert "is in task" not in says(one.live, "State")


@pytest.mark.long
def test_the_present_task_is_written_at_most_once_in_five_seconds(subject):
    shown = set()

    def has_ended(obj):
        shown.add(record(obj).get("running", {}).get("task"))
        return record(obj).get("lastRun")

    last = record(subject("Busy").create().until(has_ended))["lastRun"]
    assert 1 <= len(shown - {None}) <= last["seconds"] / 5 + 1


def test_cancelling_ends_every_process_and_keeps_the_id(subject, cluster, project, namespace):
    one = subject("Harm").create()
    pids = cluster.wait_until(lambda: (project.notes / f"{namespace}.pids").read_text().split())
    processes = [psutil.Process(int(pid)) for pid in pids]
    one.annotate("cancel", record(one.live)["running"]["id"])
    stalled = record(one.saying("Stalled", "cancelled"))
    assert [process.is_running() for process in processes] == [False, False]
    assert (stalled["externalId"], stalled["interrupted"]) == ("db-1", True)
    one.annotate("reconcile-at", "now")
    one.ready()
    assert not stored_runs(cluster, one.first)


def test_an_sdk_entry_has_history_and_takes_both_requests(subject, cluster, project, namespace):
    one = subject("Sdk").create()
    wait_for_runs(cluster, one.first, "Succeeded")
    cluster.patch(core("ConfigMap", "size", namespace), {"data": {"size": "tampered"}})
    assert f"ConfigMap {namespace}/size was changed" in one.event("Drift")[0]["message"]
    wait_for_runs(cluster, one.first, "Succeeded", "Succeeded")
    one.edit(size=2)
    cluster.wait_until((project.notes / f"{namespace}.gate.reached").exists)
    *_, live = wait_for_runs(cluster, one.first, "Succeeded", "Succeeded", "Running")
    one.annotate("cancel", live.spec.id)
    one.saying("Failure", "cancelled")
    one.event("Cancelled")
    (project.notes / f"{namespace}.gate").touch()
    one.annotate("reconcile-at", "now")
    _, _, asked = wait_for_runs(cluster, one.first, "Succeeded", "Cancelled", "Succeeded")
    assert (asked.spec.state, asked.spec.reason, asked.spec.request) == (
        "Reconcile",
        "Requested",
        "now",
    )
