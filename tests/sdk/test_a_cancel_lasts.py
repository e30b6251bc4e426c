"""A cancelled object of an Operator SDK entry stays so under the next operator."""

import re

import pytest

from statebook.local.operator import Operator
from statebook.testing import condition
from tests.harness.objects import is_true
from tests.history.records import runs, wait_for_runs
from tests.production.installing import manifests, token, write_kubeconfig
from tests.sdk.sample import CLOSED

pytestmark = pytest.mark.long

PLAYBOOK = """
- hosts: localhost
  gather_facts: false
  vars: {mine: "{{ notes }}/{{ ansible_operator_meta.namespace }}.{{ ansible_operator_meta.name }}"}
  tasks:
    - ansible.builtin.shell: echo 1 >> {{ mine }}/runs
    - gate: {path: "{{ mine }}/gate"}
      when: does == "wait"
    - ansible.builtin.fail: {msg: no room}
      when: does == "fail"
    - set_fact: {statebook_requeue_after: 1h}
      when: does == "poll"
"""
ENTRY = {"playbook": "sdk.yml"}
FINALIZER = {"finalizer": {"name": "example.com/keep", "vars": {"does": "rest"}}}
WATCHES = {
    "Usual": {**ENTRY, "history": {}, "watchAnnotationsChanges": True},
    "Quiet": {**ENTRY, **FINALIZER, "manageStatus": False, "watchAnnotationsChanges": True},
    "Closed": {**ENTRY, **FINALIZER},
    "Mute": {**ENTRY, "manageStatus": False},
}
CANCELLED = "statebook.dev/Cancelled"


@pytest.fixture
def project(new_project):
    return new_project(WATCHES, {"Closed": {"status": CLOSED}}, {"sdk.yml": PLAYBOOK})


@pytest.fixture
def operator(project, cluster, namespace, tmp_path):
    """Under the generated roles, which let it write to a Mute object in no way."""
    objects = manifests(project.watches_file, "--namespace", namespace)
    cluster.apply([obj for obj in objects if obj["kind"] not in ("Deployment", "Namespace")])
    config = write_kubeconfig(cluster, tmp_path / "operator", token(cluster, objects), namespace)
    flags = ["--timing=retry=10m", "--max-concurrent-reconciles=4"]
    with Operator(project.watches_file, config, flags) as operator:
        operator.start()
        yield operator


def test_it_outlasts_a_kill_and_ends_with_an_edit_or_a_request(
    project, operator, cluster, namespace
):
    def cancelled(kind, name, does):
        one = project.subject(kind, namespace, name).create({"does": does})
        cluster.wait_until(lambda: one.runs)
        if does != "wait" and kind == "Usual":
            cluster.wait_until(lambda: runs(cluster, one.first)[0].status.result != "Running")
        one.annotate("cancel", re.search(rf"/{name} (\w{{8}})\]", operator.output)[1])
        one.said = one.event("Cancelled")[0]["message"]
        return one

    lasting = [
        cancelled("Usual", "waits", "wait"),
        cancelled("Usual", "polls", "poll"),
        cancelled("Usual", "fails", "fail"),
        cancelled("Quiet", "quiet", "wait"),
        cancelled("Closed", "closed", "wait"),
    ]
    waits, polls, fails, quiet, closed = lasting
    mute = cancelled("Mute", "mute", "wait")
    assert ["restart" in one.said for one in (*lasting, mute)] == [False] * 5 + [True]
    assert (is_true(polls.live, CANCELLED), is_true(polls.live, "Running")) == (True, False)
    assert "status" not in quiet.live

    lost, edited = (project.subject("Usual", namespace, name) for name in ("lost", "edited"))
    for one in (lost, edited):
        one.create({"does": "wait"})
    going = {one: wait_for_runs(cluster, one.first, "Running")[0] for one in (lost, edited)}

    operator.kill()
    for one, run in going.items():
        one.annotate("cancel", run.spec.id)
    edited.edit(does="rest")
    for one in (*lasting, mute):
        (one.folder / "gate").touch()
    fails.edit(does="rest")
    operator.start()
    fails.until(lambda obj: is_true(obj, "Successful"))
    wait_for_runs(cluster, edited.first, "Interrupted", "Succeeded")
    lost.until(lambda obj: is_true(obj, CANCELLED))
    wait_for_runs(cluster, lost.first, "Interrupted")
    cluster.wait_until(lambda: len(mute.runs) == 2)
    operator.stop()  # which lets any other run end
    assert [len(one.runs) for one in lasting] == [1, 1, 2, 1, 1]

    operator.start()
    waits.annotate("reconcile-at", "now")
    quiet.annotate("reconcile-at", "now")
    closed.delete()
    closed.gone()
    assert not condition(waits.until(lambda obj: is_true(obj, "Successful")), CANCELLED)
    cluster.wait_until(lambda: len(quiet.runs) == 2)
    assert "statebook.dev/cancelled" not in quiet.live["metadata"]["annotations"]
    assert len(polls.runs) == 1
    quiet.patch(metadata={"finalizers": None})
