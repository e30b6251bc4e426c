"""What one operator previewed or was told, the next one knows."""

import pytest

from tests.changes.controlled import FILES, PLAYBOOK, controlled
from tests.harness.objects import record, says
from tests.harness.project import QUICK_RETRIES
from tests.production.replicas import leads, metric

pytestmark = pytest.mark.long


@pytest.fixture
def project(new_project, history_crd):
    return new_project({"Gated": controlled(approval={"for": ["Update", "Revision"]})}, files=FILES)


def test_a_failover_between_approval_and_run_needs_no_second_approval(
    project, subject, start_operator, cluster
):
    flags = project.watches_file, "--leader-elect", "--timing=lease=6s", QUICK_RETRIES
    first = start_operator(*flags)
    cluster.wait_until(lambda: leads(first))
    second = start_operator(*flags)
    one = subject("Gated").create()
    one.applied("1 -")
    one.edit(size=2)
    plan = one.waiting()
    cluster.wait_until(lambda: metric(first, "statebook_objects_awaiting_approval") == 1)
    confirming = one.cue("PreviewCreated", gated=True)
    running = one.cue("Created", gated=True)
    one.approve(plan)
    confirming.reached()
    first.kill()

    running.reached()
    second.kill()
    first.start()
    assert says(one.applied("2 -"), "Approved") == f"True/Approved: Plan {plan['id']} was approved."
    previews = ["PreviewCreated/SpecChanged"] * 3
    assert one.trail[1:] == [*previews, "Created/SpecChanged", "Created/Retry"]
    cluster.wait_until(
        lambda: (
            [(run.spec.preview, run.status.result) for run in cluster.runs(one.live)][-2:]
            == [(False, "Interrupted"), (False, "Succeeded")]
        )
    )
    assert [run.spec.plan for run in cluster.runs(one.live)][-3:] == [plan["id"]] * 3


def test_new_playbooks_wait_on_a_ready_object_and_the_plan_survives_a_restart(
    project, subject, start_operator
):
    operator = start_operator(project.watches_file)
    one = subject("Gated").create()
    settled = one.applied("1 -")
    project.write({"controlled.yml": PLAYBOOK.replace('content: "', 'content: "new ')})
    operator.restart()
    plan = one.waiting()
    assert plan["changes"] == ["Revision"]

    operator.restart()
    one.annotate("reconcile-at", "now")
    assert record(one.looked_at())["plan"] == plan
    assert (len(one.real_runs), one.upstream) == (1, "1 -")
    assert {says(each, "Ready").split("/")[0] for each in one.cluster.history(settled)} == {"True"}
    one.approve(plan)
    one.applied("new 1 -")
