"""What the scaler's modules return, and what an autoscaler makes of the status that they give."""

import json

import pytest
from ansible.module_utils.testing import patch_module_args

from statebook.testing import condition
from tests.sync.plugins import plugin

HOOKS = {"Scripted": "scripted"}


@pytest.fixture
def call(control_plane, namespace, monkeypatch, capsys):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))

    def call(name, **given):
        module = plugin(f"modules.{name}")
        usual = {"hooks": HOOKS, "namespace": namespace, "status": {}, "reason": "Transition"}
        options = {key: usual[key] for key in usual.keys() & module.OPTIONS.keys()} | given
        with patch_module_args(options), pytest.raises(SystemExit):
            module.main()
        return json.loads(capsys.readouterr().out)

    return call


IDLE = [("scaler_plan", {}), ("scaler_step", {"state": "Idle"})]


@pytest.mark.parametrize(("module", "options"), IDLE)
def test_scale_has_a_selector_only_beside_a_true_count(scaler, cluster, call, module, options):
    def after_idle():
        status = call(module, spec=one.live["spec"], **options)["status"]
        cluster.patch(one.obj, {"status": status}, "status")
        return cluster.request("GET", scale)["status"]

    one = scaler(2).create(3)
    scale = f"{cluster.path(one.obj)}/scale"
    new = cluster.request("GET", scale)
    assert (new["spec"], new["status"]) == ({"replicas": 3}, {"replicas": 0})
    assert after_idle() == {"replicas": 2, "selector": "app=one"}
    one.edit(roleGroup="absent")
    assert after_idle() == {"replicas": 0}


@pytest.mark.long  # the controller manager takes up to 30 seconds to learn of a new kind
def test_an_autoscaler_asks_for_no_metric_before_the_first_run(scaler, cluster, namespace, call):
    def autoscaler_says(reason):
        cluster.wait_for(
            autoscaler,
            lambda live: (condition(live, "ScalingActive") or {}).get("reason") == reason,
        )
        assert one.live["spec"]["replicas"] == 2

    one = scaler(2).create(2)
    target = {"apiVersion": one.obj["apiVersion"], "kind": "StackableScaler", "name": "one"}
    autoscaler = cluster.create(
        {
            "apiVersion": "autoscaling/v2",
            "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "one", "namespace": namespace},
            "spec": {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 5},
        }
    )
    autoscaler_says("InvalidSelector")
    cluster.patch(
        one.obj, {"status": call("scaler_plan", spec=one.live["spec"])["status"]}, "status"
    )
    autoscaler_says("FailedGetResourceMetric")  # it asks, but this cluster serves none
    cluster.delete(autoscaler)


def test_scaler_step_and_the_smaller_modules_continue_each_others_work(scaler, call):
    one = scaler(2)
    spec = one.manifest(1)["spec"]
    status = call("scaler_plan", spec=spec)["status"]
    del status["failure"]  # null removes it

    step = call("scaler_step", spec=spec, status=status, state="PreScaling")
    check = call("scaler_check", status=status)
    assert (step["next_state"], step["hook"]["input"]["removed_ordinals"]) == ("Scaling", [1])
    assert step["hook"] == check["hook"]
    assert step["status"].pop("currentState")["stage"] == "PreScaling"
    assert step["status"] == check["status"] | check["prepared"]

    assert (call("scaler_resize", status=status)["stale"], one.size) == (True, 2)
    assert (call("scaler_resize", status=step["status"])["stale"], one.size) == (False, 1)


@pytest.mark.parametrize(("module", "options"), IDLE)
def test_a_listed_kind_without_a_role_is_never_scaled(scaler, call, module, options):
    answer = call(module, spec=scaler(None).manifest(1)["spec"], hooks={"Other": None}, **options)
    assert answer["failed"]
    assert "scaler_hooks.Other" in answer["msg"]
