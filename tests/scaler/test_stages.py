"""The stages' decisions at moments that a running operator passes too quickly to be caught in."""

import pytest

from statebook.lifecycle.facts import read_facts
from tests.harness.ports import reserved_port
from tests.sync.plugins import plugin

stages = plugin("module_utils.scaler_stages")
access = plugin("module_utils.cluster_access")


class Runs:
    """Takes steps on a real workload, and keeps the status as the operator would."""

    def __init__(self, one, workloads):
        self.one, self.workloads = one, workloads
        self.spec, self.status = one.manifest(1)["spec"], {}

    def step(self, state, reason="Transition", previous=None, error=None):
        scaler = stages.Scaler(self.spec, self.status, state, previous, reason, error)
        step = stages.take_step(scaler, self.workloads)
        saved = read_facts({"statebook_status": step.status}).status
        self.status = {k: v for k, v in (self.status | saved).items() if v is not None}
        return step


@pytest.fixture
def runs(scaler, control_plane, namespace, monkeypatch):
    """Prepared to go from 2 to 1."""
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    runs = Runs(scaler(2), stages.Workloads(access.own_cluster(), namespace))
    runs.step("Idle")
    runs.step("PreScaling")
    return runs


def just_before_the_resize(runs, monkeypatch, act):
    resize, pending = runs.workloads.resize, [act]

    def late(*args):
        while pending:
            pending.pop()()
        resize(*args)

    monkeypatch.setattr(runs.workloads, "resize", late)


def test_a_resize_between_the_read_and_the_write_is_not_overwritten(runs, monkeypatch):
    just_before_the_resize(runs, monkeypatch, lambda: runs.one.resize_workload(5))
    with pytest.raises(stages.Problem, match="something else resized"):
        runs.step("Scaling")
    assert runs.one.size == 5


def test_a_harmless_write_between_the_two_does_not_stop_the_resize(runs, monkeypatch, cluster):
    label = {"metadata": {"labels": {"a": "b"}}}
    just_before_the_resize(runs, monkeypatch, lambda: cluster.patch(runs.one.workload, label))
    runs.step("Scaling")
    assert runs.one.size == 1


def test_pods_that_were_put_back_after_the_resize_are_drained_again(runs):
    runs.step("Scaling")
    runs.one.resize_workload(2)
    assert (runs.step("Scaling", "Poll").next_state, runs.one.size) == ("PreScaling", 2)


def test_a_workload_that_changes_in_every_round_ends_in_a_failure(runs, cluster):
    def a_round(number):
        runs.step("PreScaling")
        cluster.patch(runs.one.workload, {"spec": {"revisionHistoryLimit": number}})
        return runs.step("Scaling").next_state

    assert [a_round(number) for number in range(5)] == ["PreScaling"] * 5
    with pytest.raises(stages.Problem, match="keeps changing"):
        a_round(5)
    assert runs.one.size == 2


def test_a_resumed_stage_that_is_repeated_still_does_not_trust_the_old_drain(runs):
    runs.step("Failed", previous="Scaling", error="refused")
    for state, reason, goal in [
        ("Failed", "Requested", "Scaling"),
        ("Scaling", "Retry", "PreScaling"),
    ]:
        assert [runs.step(state, reason).next_state for _ in range(2)] == [goal, goal]
    assert runs.one.size == 2


def test_a_count_that_changed_before_the_failure_starts_afresh_after_the_hook(runs):
    runs.spec["replicas"] = 3
    step = runs.step("Failed", previous="PreScaling", error="broke")
    assert (step.next_state, step.hook_input["desired_replicas"]) == ("Idle", 1)


def test_a_workload_that_already_has_the_goal_when_resumed_needs_no_hook(runs, cluster):
    runs.step("Failed", previous="PreScaling", error="broke")
    cluster.delete(runs.one.workload)
    cluster.wait_until(lambda: not runs.one.pods)
    runs.one.create_workload(1)
    step = runs.step("PreScaling")
    assert (step.next_state, step.hook_input) == ("Scaling", None)


def test_an_absent_api_server_is_waited_for_and_not_a_failure(runs, namespace):
    with reserved_port() as port:
        absent = access.Cluster(access.Server(f"http://127.0.0.1:{port}", 5), {})
        runs.workloads = stages.Workloads(absent, namespace)
        step = runs.step("Scaling")
    assert (step.next_state, step.status) == ("Scaling", {})
    assert step.message.startswith("Waiting for the API server")
