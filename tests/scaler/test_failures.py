"""Failed and the ways out of it, and what others do behind the scaler's back.

The admission webhook is off: safety must not depend on it.
"""

import pytest
from typer.testing import CliRunner

from statebook.cli import app
from statebook.testing import ApiError
from tests.harness.objects import message
from tests.harness.ports import reserved_port
from tests.harness.project import QUICK_RETRIES


@pytest.fixture(scope="module", autouse=True)
def operator(project, start_operator):
    flags = ("--max-concurrent-reconciles", "8", "--disable-admission-webhook")
    return start_operator(project.watches_file, QUICK_RETRIES, *flags)


def test_a_count_that_changes_mid_flight_gets_a_scaling_of_its_own(scaler, operator):
    assert "guards are off" in operator.output
    one = scaler(3).hold_in("PreScaling").create(2)
    one.held_in("PreScaling")
    one.edit(replicas=1)
    one.hold_in("PostScaling").release("PreScaling")
    one.held_in("PostScaling")
    assert one.pods == [0, 1]
    one.release("PostScaling")
    one.ready()
    # The first move to Scaling is discarded, so its hook runs twice.
    assert one.trail[1:] == ["pre_scale 3>2", "post_scale 3>2", "pre_scale 2>1", "post_scale 2>1"]
    assert one.pods == [0]


def test_a_failed_hook_halts_the_scaler_and_a_request_resumes_at_its_stage(scaler):
    one = scaler(2).script(pre_scale="fail", post_scale="fail").create(1)
    halted = one.failed()
    failure = halted["status"]["failure"]
    assert (failure["stage"], halted["status"]["currentState"]["stage"]) == ("PreScaling", "Failed")
    assert "pre_scale broke on {{ 6*7 }}" in failure["cause"]
    assert f"PreScaling failed: {failure['cause']}" in message(halted, "Stalled")
    told = one.calls[-1]
    assert (told["failed_stage"], told["cause"]) == ("PreScaling", failure["cause"])
    assert (told["removed_ordinals"], one.size) == ([1], 2)

    one.script(pre_scale="done").resume()
    one.saying("Stalled", "PostScaling failed")
    one.script(post_scale="done").resume()
    assert "failure" not in one.ready()["status"]
    hooks = ["pre_scale", "on_failure", "pre_scale", "post_scale", "on_failure", "post_scale"]
    assert one.trail == [f"{hook} 2>1" for hook in hooks]
    assert one.states[-4:] == ["PostScaling", "Failed", "PostScaling", "Idle"]


def test_a_failure_hook_is_retried_with_the_first_cause_until_it_is_done(scaler):
    one = scaler(2).script(pre_scale="fail", on_failure="fail").create(1)
    one.saying("Ready", "on_failure broke")
    one.script(on_failure="wait")
    one.saying("Ready", "on_failure is in progress: moving data")
    one.script(on_failure="done")
    halted = one.failed()
    assert "pre_scale broke" in message(halted, "Stalled")
    assert halted["status"]["failure"]["handled"]
    assert len({call["cause"] for call in one.calls[1:]}) == 1


def test_a_failure_hook_that_never_succeeds_does_not_block_a_new_count(scaler):
    one = scaler(2).script(pre_scale="fail", on_failure="fail").create(1)
    one.saying("Ready", "on_failure broke")
    one.edit(replicas=2)
    assert "failure" not in one.ready()["status"]
    assert (one.size, one.states) == (2, ["Idle", "PreScaling", "Failed", "Idle"])


def test_a_workload_that_grew_during_the_drain_loses_only_drained_pods(scaler):
    one = scaler(2).hold_in("PreScaling").create(1)
    one.held_in("PreScaling")
    one.resize_workload(4)
    one.release("PreScaling")
    failure = one.failed()["status"]["failure"]
    assert "something else resized the StatefulSet one-node-default to 4" in failure["cause"]
    assert (failure["stage"], one.size) == ("Scaling", 4)
    one.resume()
    one.ready()
    assert one.trail == ["pre_scale 2>1", "on_failure 2>1", "pre_scale 4>1", "post_scale 4>1"]


def test_pods_that_came_back_during_the_drain_are_drained_again(scaler):
    one = scaler(2).hold_in("PreScaling").create(1)
    one.held_in("PreScaling")
    one.resize_workload(0)
    one.resize_workload(2)
    one.release("PreScaling")
    one.ready()
    assert one.trail == ["pre_scale 2>1", "pre_scale 2>1", "post_scale 2>1"]


def test_a_replaced_or_renumbered_workload_is_not_resized(scaler, cluster):
    replaced, renumbered = (scaler(2, name).hold_in("PreScaling").create(1) for name in "ab")
    for one in (replaced, renumbered):
        one.held_in("PreScaling")
    cluster.delete(replaced.workload)
    cluster.wait_until(lambda: not replaced.pods)
    replaced.create_workload(2)
    cluster.patch(renumbered.workload, {"spec": {"ordinals": {"start": 1}}})
    for one, cause in ((replaced, "was replaced"), (renumbered, "numbers its pods from 1")):
        one.release("PreScaling")
        assert cause in one.failed()["status"]["failure"]["cause"]
        assert one.size == 2


def test_a_drain_that_the_failure_hook_may_have_undone_is_repeated(scaler, cluster, namespace):
    one = scaler(2).hold_in("PreScaling").create(1)
    policy = forbid_scaling(cluster, one)
    one.release("PreScaling")
    failure = one.failed()["status"]["failure"]
    assert (failure["stage"], "frozen for the night" in failure["cause"]) == ("Scaling", True)
    for part in policy:
        cluster.delete(part)
    cluster.wait_until(lambda: may_scale(cluster, one))
    one.resume()
    one.ready()
    assert one.trail == ["pre_scale 2>1", "on_failure 2>1", "pre_scale 2>1", "post_scale 2>1"]


def test_the_example_lists_its_pods_again_if_the_resize_is_refused(scaler, cluster, namespace):
    one = scaler(2)
    forbid_scaling(cluster, one)
    assert one.create(1, hooks="DemoCluster").failed()["status"]["failure"]["stage"] == "Scaling"
    listed = cluster.get("ConfigMap", "one-node-default-members", namespace)
    assert listed["data"]["members"] == "one-node-default-0 one-node-default-1"


def forbid_scaling(cluster, one):
    """A refusal that leaves the workload's generation as it is."""
    named = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": one.namespace}}
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    here = {"matchLabels": {"kubernetes.io/metadata.name": one.namespace}}
    rules = [rule | {"resources": ["statefulsets/scale"]}]
    policy = {
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": here},
        "validations": [{"expression": "false", "message": "frozen for the night"}],
    }
    binding = {"policyName": one.namespace, "validationActions": ["Deny"]}
    made = cluster.create(
        [
            named | {"kind": "ValidatingAdmissionPolicy", "spec": policy},
            named | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding},
        ]
    )
    cluster.wait_until(lambda: not may_scale(cluster, one))
    return made


def may_scale(cluster, one):
    path = f"{cluster.path(one.workload)}/scale"
    try:
        return cluster.request("PATCH", path, {"spec": {"replicas": 9}}, params={"dryRun": "All"})
    except ApiError:
        return False


def test_an_api_server_that_cannot_take_the_resize_is_waited_for(scaler, cluster, namespace):
    one = scaler(2)
    rule = {"apiGroups": ["apps"], "apiVersions": ["v1"], "operations": ["UPDATE"]}
    with reserved_port() as port:
        absent = {
            "name": "absent.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"url": f"https://127.0.0.1:{port}"},
            "rules": [rule | {"resources": ["statefulsets/scale"]}],
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        }
        webhook = cluster.create(
            {
                "apiVersion": "admissionregistration.k8s.io/v1",
                "kind": "ValidatingWebhookConfiguration",
                "metadata": {"name": namespace},
                "webhooks": [absent],
            }
        )
        cluster.wait_until(lambda: not may_scale(cluster, one))
        one.create(1).saying("State", "Waiting for the API server")
        cluster.delete(webhook)
    one.ready()
    assert (one.size, one.trail) == (1, ["pre_scale 2>1", "post_scale 2>1"])


def test_a_failure_while_waiting_for_pods_resumes_with_the_wait(scaler):
    one = scaler(1).hold_in("Scaling").create(2)
    one.held_in("Scaling")
    one.resize_workload(3)
    one.failed()
    one.resize_workload(2)
    one.release("Scaling")
    one.resume()
    one.ready()
    assert one.trail == ["pre_scale 1>2", "on_failure 1>2", "post_scale 1>2"]
    assert one.states[-4:] == ["Failed", "Scaling", "PostScaling", "Idle"]


def test_a_workload_that_vanishes_fails_the_stage(scaler, cluster):
    one = scaler(1).script(post_scale="wait").create(2)
    one.called("post_scale")
    cluster.delete(one.workload)
    failure = one.failed()["status"]["failure"]
    assert (failure["stage"], "does not exist" in failure["cause"]) == ("PostScaling", True)


def test_a_deadline_fails_the_stage_and_a_new_count_starts_from_the_real_size(scaler, cluster):
    one = scaler(1).hold_in("Scaling").create(3)
    transitions = one.held_in("Scaling")["status"]["statebook"]["transitions"]
    transitions[-1]["at"] = "2020-01-01T00:00:00Z"  # instead of waiting for half an hour
    cluster.patch(one.obj, {"status": {"statebook": {"transitions": transitions}}}, "status")
    assert "Scaling failed: Scaling passed its deadline of 30m" in message(one.failed(), "Stalled")
    one.release("Scaling")
    one.edit(replicas=2)
    one.ready()
    assert one.trail == ["pre_scale 1>3", "on_failure 1>3", "pre_scale 3>2", "post_scale 3>2"]


def test_a_write_that_races_the_move_out_of_idle_is_not_lost(scaler, cluster):
    one = scaler(3, "lingering").script(idle="block").create(2)
    one.called("idle")
    assert one.live["status"]["desiredReplicas"] == 2
    cluster.patch(one.obj, {"spec": {"replicas": 1}}, "scale")
    one.script(idle="done")
    one.ready()
    assert one.trail == ["pre_scale 3>1", "post_scale 3>1"]
    assert (one.calls[-1]["removed_ordinals"], one.pods) == ([1, 2], [0])

    # A write that takes the wish back leaves nothing of the plan that was already saved.
    one.script(idle="block").edit(replicas=0)
    one.called("idle", 3)
    one.edit(replicas=1)
    one.script(idle="done")
    status = one.ready()["status"]
    assert (status["currentState"]["stage"], status["desiredReplicas"]) == ("Idle", 1)
    assert (len(one.trail), one.pods) == (2, [0])


def test_cancelling_a_scale_up_that_never_gets_ready_frees_the_count(scaler, cluster, project):
    one = scaler(2).hold_in("Scaling").create(3)
    one.held_in("Scaling")
    target = f"{one.obj['kind']}.{project.group}/{one.name}"
    flags = ["-n", one.namespace, "--kubeconfig", str(cluster.control_plane.kubeconfig)]
    said = CliRunner().invoke(app, ["cancel", target, *flags], catch_exceptions=False)
    assert "It has moved to Failed" in said.output
    failure = one.failed()["status"]["failure"]
    assert (failure["stage"], "cancelled" in failure["cause"]) == ("Scaling", True)
    one.edit(replicas=2)
    one.release("Scaling")
    one.ready()
    assert (one.size, one.trail[:2]) == (2, ["pre_scale 2>3", "on_failure 2>3"])
