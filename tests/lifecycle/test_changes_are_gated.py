"""The gate of change control, where it meets the rest of the lifecycle."""

from dataclasses import replace

import pytest

from statebook.lifecycle.changes.previews import after_preview
from statebook.lifecycle.changes.values import ApprovalRules, Change, Findings
from statebook.lifecycle.decide import hold_after_run
from statebook.lifecycle.decisions import Hold, Preview, Start
from statebook.lifecycle.hosts.plan import targets_of
from statebook.lifecycle.machine import Machine, State
from statebook.lifecycle.observation import Drift
from statebook.lifecycle.record import Child
from statebook.lifecycle.related import Related, Use
from statebook.lifecycle.rules import Rules
from tests.harness.objects import message, says
from tests.lifecycle.test_hosts import fleet, run
from tests.lifecycle.world import World

CHILD = Child("v1", "ConfigMap", "configmaps", "one", "as made", status="as left")
A_CHANGE, NOTHING = Findings("a", changed=1), Findings("b")
STAGED = Rules(
    frozenset({"Draining", "Idle"}),
    Machine.of(
        "Idle",
        State("Idle", next=("Draining",), settled=True),
        State("Draining", next=("Idle",), deadline=60, on_error="Failed"),
        State("Failed", next=("Draining",), halted=True),
    ),
)


def gated(world, *changes):
    world.rules = replace(world.rules, approval=ApprovalRules(frozenset(map(Change, changes))))
    return world


def reporting(world):
    world.rules = replace(world.rules, report_drift=True)
    return world


def settled():
    world = World(Rules(frozenset({"Initial", "Created", "Updated", "DeletionRequested"})))
    world.run(children=(CHILD,))
    return world


def preview(world, findings=A_CHANGE):
    """The next step must be one."""
    world.now += 1
    before, decision = world.seen, world.step()
    assert isinstance(decision, Preview), decision
    after = replace(world.seen, context=replace(world.context, drifts=()))
    record = after_preview(world.rules, before, decision, after, findings, world.now)
    world.write(hold_after_run(world.rules, after, record, world.now))
    return decision.start


def approve(world):
    world.annotate("approve", world.record.changes.plan.id)
    preview(world)


def held(world):
    decision = world.step()
    assert type(decision) is Hold, decision
    return decision


def plan_for(world):
    preview(world)
    held(world)
    return list(world.record.changes.plan.changes)


def draining():
    world = World(STAGED)
    world.run(next_state="Draining")
    world.run(next_state="Draining")
    return world


def halted():
    world = draining()
    world.now += 60
    world.step()
    assert world.step().stalled
    return world


# Approval.


def test_a_deadline_is_kept_while_an_edit_waits():
    world = gated(draining(), "Update")
    deadline = world.record.transitions[-1].at + 60
    world.edit(size=2)
    preview(world)
    assert held(world).until == pytest.approx(deadline)


def test_an_edit_that_waits_does_not_resume_a_halted_object():
    world = gated(halted(), "Update")
    world.edit(size=2)
    assert preview(world).record.state == "Draining"
    world.now += 3600
    assert (held(world).until, world.record.state) == (None, "Failed")
    approve(world)
    assert world.step().time_left == 60
    assert world.record.state == "Draining"


def test_a_backup_from_during_a_deletion_is_created_only_with_approval():
    world = gated(settled(), "Create")
    world.delete()
    world.start()
    world.recreate()
    assert "Create" in plan_for(world)


def test_a_lost_record_needs_only_one_preview_for_its_plan():
    world = gated(settled(), "Update")
    del world.obj["status"]
    assert plan_for(world) == ["Create", "Update", "Revision"]


def test_another_api_version_is_no_edit():
    world = gated(settled(), "Update")
    world.obj["apiVersion"] = "example.com/v1beta1"
    held(world)
    world.obj["apiVersion"] = "example.com/v1"
    world.surround(drifts=(Drift(CHILD, None),))
    assert isinstance(world.step(), Start)


def test_approval_that_is_added_during_a_creation_covers_the_rest_of_it():
    world = World()
    world.run(failure="not yet")
    held(gated(world, "Create"))
    world.edit(size=2)
    assert plan_for(world) == ["Create", "Update"]


def test_approval_that_is_added_during_a_deletion_notices_an_edit():
    world = settled()
    world.delete()
    world.run(failure="not yet")
    world.edit(size=2)
    assert plan_for(gated(world, "Update")) == ["Update", "Delete"]


def test_a_failure_that_the_playbook_passes_over_needs_approval():
    world = gated(settled(), "Update")
    world.edit(size=2)
    preview(world, Findings("c", failed=1))
    held(world)
    assert "found no change and 1 task that failed." in message(world.obj, "Approved")


# Previews on request.


def test_a_preview_of_a_halted_object_shows_what_resuming_would_do():
    world = halted()
    world.annotate("preview-at", "1")
    assert preview(world).record.state == "Draining"
    assert (bool(held(world).stalled), world.record.state) == (True, "Failed")


def test_a_preview_of_a_paused_object_waits_for_its_dependency_to_be_protected():
    world = World(annotations={"statebook.dev/reconciliation-policy": "skip"})
    secret = Related("the Secret", "its uid", use=Use("v1", "secrets", "key", "namespace"))
    world.surround(related=(secret,))
    world.annotate("preview-at", "1")
    assert held(world).until == world.now
    world.surround(related=(replace(secret, protected=True),))
    assert preview(world).record.state == "Initial"


# Reported drift.


@pytest.mark.parametrize("edited", [False, True])
def test_drift_between_retries_is_previewed_once(edited):
    world = reporting(settled())
    world.edit(size=2) if edited else world.annotate("reconcile-at", "1")
    for _ in range(5):
        world.run(failure="it broke", children=(CHILD,))
    world.surround(drifts=(Drift(CHILD, None),))
    preview(world)
    assert held(world).until == world.record.runs.next_run.at


def test_the_run_after_a_clean_up_that_may_have_undone_its_work_is_real():
    world = reporting(fleet([{"name": "web", "address": "a"}]))
    run(world)
    world.edit(hosts=[{"name": "web", "address": "b"}])
    assert [run(world)[0] for _ in range(2)] == ["SpecChanged", "HostsRemoved"]
    assert isinstance(world.step(), Start)
    assert list(targets_of(world.record)) == ["web"]


def test_a_clean_up_of_other_hosts_repairs_no_drift():
    world = reporting(fleet(["a", "b"]))
    run(world)
    world.edit(hosts=["a"])
    run(world)
    for _ in range(3):
        run(world, down="b")
    world.annotate("preview-at", "1")
    preview(world)
    assert run(world) == ("HostsRemoved", "b=b")
    assert says(world.obj, "Drifted").startswith("True")


@pytest.mark.parametrize(
    ("findings", "drifted", "runs"),
    [
        (A_CHANGE, "True/Differs", False),
        (NOTHING, "False/NoneFound", True),
        (Findings(unchecked=1), "Unknown/Incomplete", False),
        (Findings(incomplete="it broke"), "Unknown/Incomplete", False),
    ],
)
def test_a_childs_status_starts_a_run_unless_that_could_repair_drift(findings, drifted, runs):
    world = reporting(settled())
    world.surround(drifts=(Drift(CHILD, "by hand", CHILD.status),))
    preview(world, findings)
    held(world)
    assert says(world.obj, "Drifted").startswith(drifted)
    world.surround(drifts=(Drift(CHILD, "by hand", "another"),))
    assert isinstance(world.step(), Start) is runs


def test_drift_that_has_been_reported_is_not_called_throttled():
    world = reporting(settled())
    world.annotate("reapply-period", "1h")
    for edit in "abcde":
        world.surround(drifts=(Drift(CHILD, edit),))
        preview(world)
    assert held(world).note is None
    world.surround(drifts=(Drift(CHILD, "f"),))
    assert held(world).note.startswith("Throttled")
