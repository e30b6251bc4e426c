"""The scaler with its webhook, on real StatefulSets and under a real autoscaler."""

import json

import pytest

from statebook.errors import StatebookError
from statebook.testing import ApiError, state
from tests.harness.objects import message
from tests.scaler.project import ACTIVE, distinct

CYCLE = ["Idle", *ACTIVE, "Idle"]


@pytest.fixture(scope="module", autouse=True)
def operator(project, start_operator):
    return start_operator(project.watches_file, "--max-concurrent-reconciles", "8")


def test_a_new_scaler_is_seeded_from_its_workload_once_that_exists(scaler, cluster):
    one = scaler(None).create(2)
    one.saying("Ready", "the StatefulSet one-node-default does not exist in the namespace")
    assert one.live["status"]["replicas"] == 0
    one.create_workload(2)
    status = one.ready()["status"]
    assert (status["currentState"]["stage"], status["desiredReplicas"]) == ("Idle", 2)
    scale = cluster.request("GET", f"{cluster.path(one.obj)}/scale")
    assert scale["status"] == {"replicas": 2, "selector": "app=one"}
    assert (one.states, one.trail) == (["Idle"], [])


def test_the_workload_waits_for_the_hook_which_is_told_the_ordinals(scaler, cluster):
    one = scaler(3, ordinals={"start": 5}).script(pre_scale="wait").create(1)
    one.saying("State", "pre_scale is in progress: moving data")
    one.script(pre_scale="quit")  # a hook that ends the play has not said that it is done
    one.called("pre_scale", len(one.calls) + 2)
    assert (one.size, one.pods, state(one.live)) == (3, [5, 6, 7], "PreScaling")

    one.script(pre_scale="done", post_scale="wait")
    one.saying("State", "post_scale is in progress: moving data")
    assert one.pods == [5]
    one.script(post_scale="done")
    status = one.ready()["status"]
    assert [status[key] for key in ("previousReplicas", "desiredReplicas", "replicas")] == [3, 1, 1]
    stages = (v.get("status", {}).get("currentState", {}) for v in cluster.history(one.first))
    assert distinct(each.get("stage") for each in stages) == one.states == CYCLE
    given = {
        "direction": "down",
        "previous_replicas": 3,
        "desired_replicas": 1,
        "kept_ordinals": [5],
        "added_ordinals": [],
        "removed_ordinals": [6, 7],
        "workload": {"kind": "StatefulSet", "name": "one-node-default"},
        "cluster_ref": {"kind": "Scripted", "name": "one"},
        "role": "node",
        "role_group": "default",
    }
    assert one.calls[0] == given | {"name": "pre_scale"}
    assert one.calls[-1] == given | {"name": "post_scale"}
    assert "ownerReferences" not in cluster.get(one.workload)["metadata"]


def test_it_scales_to_zero_and_back(scaler, cluster, namespace):
    one = scaler(2).create(0)
    assert (one.ready()["status"]["replicas"], one.pods) == (0, [])
    cluster.kubectl("scale", "-n", namespace, one.resource, "--replicas=2")
    assert (one.ready()["status"]["replicas"], one.pods) == (2, [0, 1])
    assert one.trail == ["pre_scale 2>0", "post_scale 2>0", "pre_scale 0>2", "post_scale 0>2"]
    assert (one.calls[-1]["direction"], one.calls[-1]["added_ordinals"]) == ("up", [0, 1])


def test_a_kind_without_hooks_scales_the_workload_that_target_ref_names(scaler):
    target = {"kind": "Deployment", "name": "one-node-default"}
    one = scaler(1, kind="Deployment").create(2, hooks="scripted", role="other", targetRef=target)
    one.ready()  # the kind is spelt like the role, which does not choose it
    assert (one.size, one.states, one.calls) == (2, CYCLE, [])


def ways_of_writing(one, cluster):
    """Each asks for a new count in a dry run, and raises if that is refused."""
    path, dry = cluster.path(one.obj), {"dryRun": "All"}

    def kubectl(*args, **options):
        return cluster.kubectl(*args, "-n", one.namespace, "--dry-run=server", **options)

    def put_scale(replicas):
        scale = cluster.request("GET", f"{path}/scale")
        del scale["metadata"]["resourceVersion"]
        cluster.request("PUT", f"{path}/scale", scale | {"spec": replicas}, params=dry)

    return {
        "apply": lambda: kubectl(
            "apply", "--server-side", "--force-conflicts", "-f-", input=json.dumps(one.manifest(9))
        ),
        "patch": lambda: cluster.request("PATCH", path, {"spec": {"replicas": 9}}, params=dry),
        "patch to zero": lambda: cluster.request(
            "PATCH", path, {"spec": {"replicas": 0}}, params=dry
        ),
        "kubectl scale": lambda: kubectl("scale", one.resource, "--replicas=9"),
        "kubectl scale to zero": lambda: kubectl("scale", one.resource, "--replicas=0"),
        "put of an empty scale": lambda: put_scale({}),
    }


def refusals(one, cluster):
    found = {}
    for way, write in ways_of_writing(one, cluster).items():
        try:
            write()
        except StatebookError as error:
            found[way] = str(error)
    return found


def test_the_count_is_locked_in_the_active_stages_and_only_there(scaler, cluster):
    one = scaler(2).hold_in("PreScaling").hold_in("Scaling").hold_in("PostScaling").create(1)
    for stage in ACTIVE:
        assert state(one.held_in(stage)) == stage
        found = refusals(one, cluster)
        assert found.keys() == ways_of_writing(one, cluster).keys()
        locked = f"spec.replicas is locked while the StackableScaler is in state {stage};"
        assert all(locked in refusal for refusal in found.values()), found
        assert one.refusal(roleGroup="other", replicas=1) == ""
        if stage != "PostScaling":
            one.release(stage)
    one.script(post_scale="fail")
    one.failed()
    assert refusals(one, cluster) == {}
    one.script(post_scale="done").resume()
    one.ready()
    assert refusals(one, cluster) == {}


def test_an_autoscaler_is_denied_mid_scale_and_succeeds_afterwards(scaler, cluster, namespace):
    one = scaler(1).hold_in("PreScaling").create(2)
    one.held_in("PreScaling")
    target = {"apiVersion": one.obj["apiVersion"], "kind": "StackableScaler", "name": "one"}
    autoscaler = cluster.create(
        {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "one", "namespace": namespace},
            "spec": {"scaleTargetRef": target, "minReplicas": 4, "maxReplicas": 5},
        }
    )
    cluster.wait_until(
        lambda: any("locked while" in event["message"] for event in cluster.events(autoscaler))
    )
    assert one.live["spec"]["replicas"] == 2
    one.release("PreScaling")
    cluster.wait_for(one.obj, lambda obj: obj["spec"]["replicas"] == 4)
    one.ready()
    cluster.delete(autoscaler)
    assert one.pods == [0, 1, 2, 3]
    assert one.trail == ["pre_scale 1>2", "post_scale 1>2", "pre_scale 2>4", "post_scale 2>4"]


def test_an_edit_of_the_target_waits_until_the_scaling_has_ended(scaler):
    one, other = scaler(2).hold_in("PreScaling").create(1), scaler(1, "other")
    one.held_in("PreScaling")
    one.edit(clusterRef={"kind": "Hookless", "name": "other"})
    one.release("PreScaling")
    status = one.ready()["status"]
    assert (one.size, other.size, one.trail) == (1, 1, ["pre_scale 2>1", "post_scale 2>1"])
    assert (status["target"]["name"], status["selector"]) == ("other-node-default", "app=other")


@pytest.mark.parametrize(
    ("spec", "field"),
    [
        ({"replicas": -1}, "spec.replicas"),
        ({"role": "{{ 6*7 }}"}, "spec.role"),
        ({"hooks": "../roles/scripted"}, "spec.clusterRef.kind"),
        ({"targetRef": {"kind": "DaemonSet", "name": "a"}}, "spec.targetRef.kind"),
    ],
)
def test_a_spec_that_could_not_work_is_refused(scaler, spec, field):
    with pytest.raises(ApiError, match=field):
        scaler(None).create(**{"replicas": 1} | spec)


def test_the_sample_lists_its_members_and_spares_a_busy_pod(project, cluster, namespace):
    def members():
        listed = cluster.get("ConfigMap", "queue-worker-default-members", namespace)
        return [
            name.removeprefix("queue-worker-default-") for name in listed["data"]["members"].split()
        ]

    _, sample = cluster.apply(project.read("samples/stackablescaler.yaml"), namespace)
    cluster.wait_ready(sample)
    assert members() == ["0", "1", "2"]

    pod = cluster.get("Pod", "queue-worker-default-2", namespace)
    cluster.patch(pod, {"metadata": {"labels": {"example.com/busy": "true"}}})
    cluster.patch(sample, {"spec": {"replicas": 1}}, "scale")
    cluster.wait_for(sample, lambda obj: "for queue-worker-default-2" in message(obj, "State"))
    assert (members(), len(cluster.list("Pod", namespace))) == (["0"], 3)

    workload = cluster.get("StatefulSet", "queue-worker-default", namespace)
    cluster.patch(workload, {"spec": {"replicas": 4}})
    cluster.wait_for(sample, lambda obj: message(obj, "Stalled"))
    assert members() == ["0", "1", "2"]

    cluster.patch(pod, {"metadata": {"labels": {"example.com/busy": None}}})
    cluster.patch(sample, {"spec": {"replicas": 2}})
    cluster.wait_ready(sample)
    assert (members(), len(cluster.list("Pod", namespace))) == (["0", "1"], 2)


def test_a_write_that_races_the_move_out_of_idle_is_not_lost(scaler, cluster):
    one = scaler(3, "lingering").script(idle="block").create(2)
    one.called("idle")
    assert one.live["status"]["desiredReplicas"] == 2
    cluster.patch(one.obj, {"spec": {"replicas": 1}}, "scale")
    one.script(idle="done")
    one.ready()
    assert one.trail == ["pre_scale 3>1", "post_scale 3>1"]
    assert (one.calls[-1]["removed_ordinals"], one.pods) == ([1, 2], [0])


@pytest.mark.long
def test_every_stage_resumes_after_a_kill_and_guards_hold_meanwhile(
    operator, scaler, cluster, namespace
):
    """The operator dies, and takes its webhook with it."""
    idle = scaler(2, "lingering").script(idle="block").create(1)
    failing = scaler(2, "failing").script(pre_scale="fail", on_failure="block").create(1)
    doomed = scaler(2, "doomed").hold_in("PreScaling").create(1)
    active = {stage: scaler(2, stage.lower()).hold_in(stage).create(1) for stage in ACTIVE}
    idle.called("idle")
    failing.called("on_failure")
    doomed.held_in("PreScaling")
    for stage, one in active.items():
        assert state(one.held_in(stage)) == stage
    operator.kill()

    for one in (idle, doomed):
        assert "failed calling webhook" in one.refusal(replicas=5)
        with pytest.raises(StatebookError, match="failed calling webhook"):
            cluster.kubectl("scale", "-n", namespace, one.resource, "--replicas=5")
    assert doomed.edit(roleGroup="other")["spec"]["roleGroup"] == "other"
    cluster.delete(doomed.obj)
    assert doomed.live is None

    idle.script(idle="done")
    failing.script(on_failure="done")
    for stage, one in active.items():
        one.release(stage)
    operator.restart()
    for one in (idle, *active.values()):
        # Not its history: that is forgotten when the CRD gets the webhook's new port.
        states = [each["state"] for each in one.ready()["status"]["statebook"]["transitions"]]
        assert (distinct(one.trail), one.pods) == (["pre_scale 2>1", "post_scale 2>1"], [0])
        assert states == ["Idle", *ACTIVE, "Idle"]
    assert [len(one.trail) for one in active.values()] == [3, 2, 3]
    failure = failing.failed()["status"]["failure"]
    assert (failure["stage"], "pre_scale broke" in failure["cause"]) == ("PreScaling", True)
    assert failing.trail == ["pre_scale 2>1", "on_failure 2>1", "on_failure 2>1"]
    assert failing.size == doomed.size == 2
