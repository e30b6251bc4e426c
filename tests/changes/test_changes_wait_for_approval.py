"""Previews, approval and reported drift, on a real API server."""

import base64

import pytest

from tests.changes.controlled import EVERY_CHANGE, FILES, controlled
from tests.harness.objects import message, record, says
from tests.harness.project import QUICK_RETRIES

PROD = {"matchLabels": {"env": "prod"}}
MACHINE = {
    "initial": "Plan",
    "states": {"Plan": {"next": "Build"}, "Build": {"next": "Done"}, "Done": {"settled": True}},
}

CARELESS = """
- hosts: localhost
  gather_facts: false
  tasks:
    - {assert: {that: not ansible_check_mode}, ignore_errors: "{{ ansible_check_mode }}"}
    - block: [{assert: {that: not ansible_check_mode}}]
      rescue: [{debug: {msg: never mind}}]
    - {fail: {msg: so would a real run}, check_mode: false, ignore_errors: true}
"""


@pytest.fixture(scope="module")
def project(new_project, start_operator, history_crd):
    stages = dict.fromkeys(("Plan", "Build"), "controlled.yml")
    project = new_project(
        {
            "Gated": controlled(approval={"for": EVERY_CHANGE}),
            "Edited": controlled("Updating", approval={"for": "Update", "selector": PROD}),
            "Watched": controlled(drift="report"),
            "Free": controlled("Creating", connectionSecret={"suffix": "-login"}),
            "Staged": {"machine": MACHINE, "states": stages, "approval": {"for": "Create"}},
            "Careless": {"states": {"Initial": "careless.yml"}, "approval": {"for": "Create"}},
        },
        files=FILES | {"careless.yml": CARELESS},
    )
    project.operator = start_operator(project.watches_file, QUICK_RETRIES)
    return project


@pytest.fixture
def edited(subject):
    one = subject("Edited").create(labels={"env": "prod"})
    one.applied("1 -")
    return one


def test_an_object_is_created_and_deleted_only_with_approval(subject):
    one = subject("Gated").create()
    plan = one.waiting()
    assert (plan["changes"], plan["findings"]["changed"]) == (["Create"], 2)
    assert says(one.live, "Ready") == f"False/Pending: Waiting for approval of plan {plan['id']}."
    assert (one.upstream, one.child, one.live["metadata"].get("finalizers")) == (None, None, None)

    one.annotate("approve", "0123456789ab")
    one.saying("Approved", "names '0123456789ab', which approves nothing")
    one.approve(plan)
    assert says(one.applied("1 -"), "Approved") == f"True/Approved: Plan {plan['id']} was approved."
    assert one.trail == ["PreviewInitial/Transition"] * 2 + ["Initial/Transition"]

    one.delete()
    deletion = one.waiting(besides=plan)
    assert (deletion["changes"], deletion["children"], one.upstream) == (["Delete"], 1, "1 -")
    one.approve(deletion)
    one.gone()
    assert one.upstream is None


def test_an_edit_during_a_wait_voids_the_plan_and_one_taken_back_needs_none(edited):
    edited.edit(size=2)
    first = edited.waiting()
    assert first["findings"]["states"] == ["Created", "Updating"]
    edited.edit(size=3)
    edited.approve(first)
    second = edited.waiting(besides=first)
    edited.saying("Approved", f"{first['id']}', which approves nothing")
    edited.edit(size=1)
    edited.ready()
    edited.approve(second)
    assert "plan" not in record(edited.looked_at())
    assert (edited.sizes, edited.upstream) == ({1}, "1 -")


def test_an_edit_during_an_approved_change_reaches_no_run_not_even_a_retry(edited):
    edited.cue("Updating", fail="not yet")
    gate = edited.cue("Updating", gated=True, fail="still not")
    edited.edit(size=2)
    plan = edited.approve()
    gate.reached()  # in a retry, for which the one approval holds
    edited.edit(size=3)
    gate.open()
    following = edited.waiting(besides=plan)
    assert edited.sizes == {1, 2}
    edited.approve(following)
    edited.applied("3 -")


def test_a_rotated_secret_waits_and_its_plan_is_never_good_twice(edited):
    edited.set_key("first-w0rd")
    edited.edit(key="key")
    used = edited.approve()
    edited.applied("1 first-w0rd")
    edited.set_key("sec0nd-word")
    back = edited.waiting(besides=used)
    edited.cluster.delete(edited.child)  # whose repair would be given the new input too
    edited.looked_at()
    assert (edited.upstream, edited.child) == ("1 first-w0rd", None)
    shown = str(edited.cluster.runs(edited.live)) + str(edited.live)
    assert "sec0nd-word" not in shown
    assert "first-w0rd" not in shown

    edited.approve(back)  # it did not show the child's repair
    again = edited.waiting(besides=back)
    assert f"Plan {back['id']} was approved, but" in message(edited.live, "Approved")
    edited.approve(again)
    edited.applied("1 sec0nd-word")


def test_drift_against_approved_inputs_is_repaired_at_once(edited):
    edited.cluster.delete(edited.child)
    edited.cluster.wait_until(lambda: edited.child)
    assert edited.trail[-1] == "Created/Drift"


def test_an_edit_that_changes_nothing_needs_no_approval(edited):
    edited.edit(comment="nothing reads this")
    edited.until(lambda obj: record(obj).get("tracker", {}).get("generation") == 2)
    assert says(edited.ready(), "Approved") == "True/NotNeeded: "
    assert sum(run["preview"] for run in edited.runs) == 2  # one preview of two states


def test_a_deletion_is_not_given_an_edit_that_waits(edited):
    edited.edit(size=2)
    edit = edited.waiting()
    edited.delete()
    assert edited.waiting(besides=edit)["changes"] == ["Update", "Delete"]
    edited.edit(size=1)
    edited.gone()
    assert edited.sizes == {1}


def test_an_object_outside_the_selector_never_waits(subject):
    one = subject("Edited").create()
    one.applied("1 -")
    one.edit(size=2)
    one.applied("2 -")
    assert one.runs == one.real_runs


def test_a_preview_that_fails_is_incomplete_and_can_be_approved(subject):
    one = subject("Staged")
    one.cue("PreviewBuild", fail="it needs what Plan makes", always=True)
    plan = one.create().waiting()
    assert plan["findings"]["states"] == ["Plan", "Build"]
    assert "it needs what Plan makes" in plan["findings"]["incomplete"]
    assert says(one.live, "Ready").startswith("False/Pending")
    one.approve(plan)
    one.applied("1 -")


def test_a_failure_that_the_playbook_passes_over_is_not_taken_for_no_change(subject):
    one = subject("Careless").create()
    one.waiting()
    assert message(one.live, "Approved").endswith("found no change and 2 tasks that failed.")


def test_a_cancelled_preview_leaves_an_incomplete_plan_and_a_request_makes_a_whole_one(subject):
    one = subject("Gated")
    gate = one.cue("PreviewInitial", gated=True)
    one.create()
    gate.reached()
    one.annotate("cancel", record(one.live)["preview"]["id"])
    cut_short = one.waiting()
    assert "cancelled" in cut_short["findings"]["incomplete"].lower()
    one.annotate("preview-at", "again")
    assert "incomplete" not in one.waiting(besides=cut_short)["findings"]
    assert one.real_runs == []


def test_a_preview_stores_nothing_and_later_states_get_what_it_would_have(subject, cluster):
    one = subject("Free")
    facts = {"external_id": "id-1", "status": {"made": 1}, "connection": {"password": "n3w-Value"}}
    one.cue("PreviewInitial", checksums={"a": "b"}, **facts)
    one.cue("PreviewCreating", next_state="Creating")
    one.create(annotations={"statebook.dev/reconciliation-policy": "skip"})
    before = one.saying("State", "Nothing runs")
    findings = one.preview()
    assert findings["incomplete"] == "Creating would run again, and what follows is not known"
    later = one.runs[1]
    assert (later["external_id"], later["status"]["made"]) == ("id-1", 1)
    assert (later["connection"], later["checksums"]) == (facts["connection"], {"a": "b"})

    after = one.live
    assert {key: value for key, value in record(after).items() if key != "preview"} == record(
        before
    )
    assert after["status"].keys() == before["status"].keys()
    assert after["metadata"].get("finalizers") is None
    assert "statebook.dev/external-id" not in after["metadata"]["annotations"]
    assert (one.upstream, one.child, cluster.get("Secret", "one-login", one.namespace)) == (
        None,
    ) * 3


def test_a_preview_shows_a_change_to_the_connection_secret_and_makes_none(subject, cluster):
    one = subject("Free")
    one.cue("Initial", connection={"password": "0ld-Value"})
    one.create().applied("1 -")
    assert "changed" not in one.preview("first")
    one.cue("PreviewCreated", connection={"password": "n3w-Value"})
    assert one.preview("second")["changed"] == 1
    stored = cluster.get("Secret", "one-login", one.namespace)["data"]["password"]
    assert base64.b64decode(stored) == b"0ld-Value"


def test_drift_is_reported_once_and_repaired_on_request(subject, cluster):
    one = subject("Watched").create()
    one.applied("1 -")
    cluster.patch(one.child, {"data": {"size": "by hand"}})
    live = one.saying("Drifted", f"True/Differs: ConfigMap {one.namespace}/one was changed.")
    assert says(live, "Ready").startswith("True")
    one.looked_at()
    assert (one.trail[1:], one.child["data"]) == (["PreviewCreated/Drift"], {"size": "by hand"})

    cluster.patch(one.child, {"data": {"size": "1x"}})
    one.saying("Drifted", "False/NoneFound")
    one.leave_note("upstream", "tampered")
    one.annotate("reapply-period", "1s")
    one.saying("Drifted", "found 1 change")
    assert (len(one.real_runs), one.upstream) == (1, "tampered")
    one.annotate("reconcile-at", "now")
    one.applied("1 -")
    one.annotate("reapply-period", None)
    one.saying("Drifted", "False/NoneFound")


def test_a_playbook_cannot_set_a_condition_of_change_control(subject):
    one = subject("Watched")
    one.cue("Initial", conditions=[{"type": "Drifted", "status": "False", "reason": "Mine"}])
    one.create()
    assert "Drifted is written by Statebook itself" in one.event("Failed")[0]["message"]
