"""An operator that dies, and takes its webhook with it."""

import pytest

from statebook.errors import StatebookError
from statebook.testing import state
from tests.scaler.project import ACTIVE, distinct


def test_every_stage_resumes_after_a_kill_and_guards_hold_meanwhile(
    project, start_operator, scaler, cluster, namespace
):
    operator = start_operator(project.watches_file, "--max-concurrent-reconciles", "8")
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
