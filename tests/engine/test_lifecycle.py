"""States, failures, import and deletion, on a real API server with real playbooks."""

import psutil
import pytest

from statebook.testing.conditions import condition, is_ready, state
from tests.harness.objects import record, says
from tests.harness.scripted import ALL, BASIC, states

FINALIZER = "statebook.dev/finalizer"
BROKEN = "- hosts: localhost\n  tasks:\n    - nam: [unclosed\n"
RESCUED = """
- hosts: localhost
  gather_facts: false
  tasks:
    - block: [{ansible.builtin.fail: {msg: first try}}]
      rescue: [{ansible.builtin.debug: {msg: second try}}]
"""
SLEEPS = """
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Oversleep
      ansible.builtin.shell: "setsid sleep 600 & echo $! > {{ notes }}/sleeper; wait"
      when: not statebook.interrupted
"""


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    names = {
        "finalizer": "example.com/keep",
        "fieldOwner": "example-operator",
        "externalPrefix": "example.com/ext-",
        "policyAnnotation": "example.com/policy",
        "reapplyAnnotation": "example.com/every",
    }
    project = new_project(
        {
            "Full": {"states": states(*ALL), "pollInterval": "50ms"},
            "Basic": {"states": states(*BASIC)},
            "Once": {"states": states("Initial")},
            "Gold": {"states": states(*BASIC), "selector": {"matchLabels": {"tier": "gold"}}},
            "Global": {"states": states(*BASIC)},
            "Named": {"states": states(*BASIC, "ImportRequested"), "names": names},
            "Broken": {"states": {"Initial": "step.yml", "DeletionRequested": "broken.yml"}},
            "Rescued": {"states": {"Initial": "step.yml", "DeletionRequested": "rescued.yml"}},
            "Slow": {"states": {"Initial": {"playbook": "sleeps.yml", "timeout": "4s"}}},
        },
        crds={"Global": {"scope": "Cluster"}},
        files={"broken.yml": RESCUED, "rescued.yml": RESCUED, "sleeps.yml": SLEEPS},
    )
    start_operator(project.watches_file)
    return project


def test_an_object_goes_through_every_state_in_order(subject):
    one = subject("Full")
    one.cue("Creating", next_state="Creating", message="not yet")
    one.create().ready()
    one.edit(size=2)
    assert state(one.ready()) == "Updated"
    seen = [state(version) for version in one.history()]
    one.delete()
    one.gone()
    assert one.trail == [
        "Initial/Transition",
        "Creating/Transition",
        "Creating/Poll",
        "Created/SpecChanged",
        "Updating/Transition",
        "DeletionRequested/Transition",
        "Deleting/Transition",
    ]
    assert list(dict.fromkeys(seen)) == ["Initial", "Creating", "Created", "Updating", "Updated"]
    assert [run["previous_state"] for run in one.runs[:3]] == [None, "Initial", "Initial"]
    assert len(one.event("Deleted")) == len(one.event("Updating")) == 1


def test_finalizer_and_intent_are_stored_before_the_first_playbook_starts(subject):
    one = subject("Basic")
    gate = one.cue("Initial", gated=True)
    one.create()
    gate.reached()
    assert one.live["metadata"]["finalizers"] == [FINALIZER]
    assert record(one.live)["running"]["state"] == "Initial"
    gate.open()
    one.ready()


def test_edit_during_creating_is_applied_afterwards(subject):
    one = subject("Full")
    gate = one.cue("Initial", gated=True)
    one.create()
    gate.reached()
    one.edit(size=2)
    gate.open()
    one.ready()
    assert [(run["state"], run["spec"]["size"], run["superseded"]) for run in one.runs] == [
        ("Initial", 1, False),
        ("Creating", 2, True),
        ("Created", 2, False),
        ("Updating", 2, False),
    ]
    assert [state(v) for v in one.history() if says(v, "Ready").startswith("True")] == ["Updated"]


def test_a_failure_keeps_the_state_names_the_task_and_is_retried(subject):
    one = subject("Basic")
    one.cue("Initial", fail="connection refused")
    one.cue("Initial", fail="connection refused")
    one.create().ready()
    messages = {says(version, "Ready") for version in one.history()}
    cause = (
        'False/Error: task "Break" (cue.yml:17) failed: connection refused. Attempt 2; next in 2s.'
    )
    assert cause in messages
    assert [(run["attempt"], run["reason"]) for run in one.runs] == [
        (1, "Transition"),
        (2, "Retry"),
        (3, "Retry"),
    ]
    assert "connection refused" in one.runs[1]["error"]
    one.event("Created")
    assert len(one.event("Failed")) == 1


def test_a_permanent_error_is_stalled_until_a_request_or_an_edit(subject):
    one = subject("Basic")
    one.cue("Initial", fail="no such region", permanent_error=True)
    one.cue("Initial", fail="still none", permanent_error=True)
    one.create().saying("Stalled", "no such region")
    assert "nextRun" not in record(one.looked_at())
    one.annotate("reconcile-at", "now")
    one.saying("Stalled", "still none")
    one.edit(size=2)
    assert condition(one.ready(), "Stalled") is None
    assert one.trail[:3] == ["Initial/Transition", "Initial/Requested", "Initial/SpecChanged"]


def test_a_timeout_ends_the_process_tree_and_says_so(project, subject):
    one = subject("Slow").create()
    one.ready()
    failed = next(v for v in one.history() if says(v, "Ready").startswith("False/Error"))
    assert "4s" in says(failed, "Ready")
    assert record(failed)["interrupted"]
    assert "interrupted" not in record(one.live)
    assert not psutil.pid_exists(int((project.notes / "sleeper").read_text()))


def test_reapply_and_requests_do_not_make_ready_flap(subject):
    one = subject("Full").create()
    one.ready()
    one.annotate("reconcile-at", "1")
    one.after_runs(3)
    one.annotate("reapply-period", "1s")
    one.after_runs(4)
    one.annotate("reapply-period", None)
    assert one.trail[2:4] == ["Created/Requested", "Created/Reapply"]
    ready = [is_ready(version) for version in one.history()]
    assert all(ready[ready.index(True) :])


def test_a_bad_reapply_period_is_reported_and_does_not_block_deletion(subject):
    one = subject("Basic").create(annotations={"statebook.dev/reapply-period": "daily"})
    assert "'daily' is not a duration" in says(one.ready(), "State")
    assert len(one.event("BadAnnotation")) == 1
    one.delete()
    one.gone()


def test_a_one_shot_kind_has_no_finalizer_and_stalls_on_an_edit(subject):
    one = subject("Once").create()
    assert "finalizers" not in one.ready()["metadata"]
    one.edit(size=2)
    one.saying("Stalled", "Delete the object and create it again")
    assert one.trail == ["Initial/Transition"]


def test_import_adopts_and_then_the_id_in_status_rules(subject):
    one = subject("Full")
    one.create(
        annotations={"statebook.dev/external-id": "db-7", "statebook.dev/external-zone": "b"}
    )
    assert state(one.ready()) == "Imported"
    assert one.trail == ["ImportRequested/Transition", "Imported/Transition"]
    assert [(run["owned"], run["external_id"]) for run in one.runs] == [
        (False, "db-7"),
        (True, "db-7"),
    ]
    assert one.runs[0]["external"] == {"id": "db-7", "zone": "b"}
    one.annotate("external-id", "db-8")
    one.saying("Stalled", "this object manages 'db-7'")
    one.annotate("external-id", None)
    one.until(lambda obj: obj["metadata"]["annotations"]["statebook.dev/external-id"] == "db-7")
    one.ready()
    assert len(one.runs) == 2


def test_import_without_a_playbook_is_stalled_and_never_a_create(subject):
    one = subject("Basic").create(annotations={"statebook.dev/external-id": "db-7"})
    one.saying("Stalled", "no ImportRequested playbook")
    assert one.runs == []


def test_a_failed_import_is_released_without_the_deletion_playbook(subject):
    one = subject("Full")
    one.cue("ImportRequested", external_id="db-7", fail="not found", permanent_error=True)
    one.create(annotations={"statebook.dev/external-id": "db-7"}).saying("Stalled", "not found")
    one.delete()
    one.gone()
    assert one.trail == ["ImportRequested/Transition"]


def test_a_backup_is_imported_and_a_renamed_copy_is_stalled(subject, cluster):
    one = subject("Full")
    one.cue("Initial", external_id="db-7")
    saved = one.create().ready()["metadata"]
    backup = {"annotations": saved["annotations"], "finalizers": saved["finalizers"]}
    copy = subject("Full", "copy").create(**backup)
    copy.saying("Stalled", f"a copy of {saved['namespace']}/one")
    copy.delete()
    copy.gone()
    assert copy.runs == []

    cluster.patch(one.obj, {"metadata": {"finalizers": None}})
    one.delete()
    one.gone()
    assert state(one.create(**backup).ready()) == "Imported"
    assert one.trail.count("Initial/Transition") == 1
    one.delete()  # the restore, not Statebook, now owns the finalizer's field
    one.gone()


def test_a_vanished_upstream_is_created_again_under_its_new_id(subject):
    one = subject("Full")
    one.cue("Initial", external_id="first", checksums={"a": "1"})
    one.cue("Created", next_state="Initial")
    one.cue("Initial", external_id="second")
    one.create().ready()
    one.annotate("reconcile-at", "1")
    one.after_runs(5)
    assert one.ready()["metadata"]["annotations"]["statebook.dev/external-id"] == "second"
    assert [run["checksums"] for run in one.runs[2:4]] == [{"a": "1"}, {}]
    assert not any(condition(version, "Stalled") for version in one.history())


def test_deleted_while_creating_is_cleaned_up_with_the_id(subject):
    one = subject("Basic")
    gate = one.cue("Initial", external_id="db-7", gated=True, fail="cut off")
    one.create()
    gate.reached()
    one.delete()
    gate.open()
    one.gone()
    assert [(run["state"], run["external_id"], run["owned"]) for run in one.runs] == [
        ("Initial", None, False),
        ("DeletionRequested", "db-7", True),
    ]


def test_an_attempt_is_not_ownership(subject):
    one = subject("Basic")
    one.cue("Initial", fail="it belongs to someone else", permanent_error=True)
    one.create().saying("Stalled", "someone else")
    one.delete()
    one.gone()
    assert (one.runs[-1]["state"], one.runs[-1]["owned"]) == ("DeletionRequested", False)


def test_a_rescued_clean_up_releases_and_a_broken_one_does_not(project, subject):
    rescued, broken = subject("Rescued", "rescued").create(), subject("Broken", "broken").create()
    rescued.ready()
    broken.ready()
    (project.root / "broken.yml").write_text(BROKEN)
    rescued.delete()
    broken.delete()
    rescued.gone()
    kept = broken.saying("Ready", "broken.yml")
    assert (state(kept), kept["metadata"]["finalizers"]) == ("DeletionRequested", [FINALIZER])
    (project.root / "broken.yml").write_text(RESCUED)
    broken.gone()


def test_skip_stops_everything_and_orphan_gets_past_it(subject):
    one = subject("Basic").create()
    one.ready()
    one.annotate("reconciliation-policy", "skip")
    assert not is_ready(one.edit(size=2))
    one.saying("Ready", "False/Pending: Nothing runs")
    one.delete()
    assert one.looked_at()["status"]["observedGeneration"] == 1
    one.annotate("deletion-policy", "orphan")
    one.gone()
    assert one.trail == ["Initial/Transition"]


def test_a_misspelt_deletion_policy_destroys_nothing(subject):
    one = subject("Basic").create(annotations={"statebook.dev/deletion-policy": "orphaned"})
    one.ready()
    one.delete()
    one.saying("Stalled", 'Set it to "orphan" or "delete"')
    assert one.trail == ["Initial/Transition"]


def test_the_selector_picks_objects_and_deletion_gets_past_it(subject, cluster):
    plain = subject("Gold", "plain").create()
    gold = subject("Gold", "gold").create(labels={"tier": "gold"})
    gold.ready()
    cluster.patch(gold.obj, {"metadata": {"labels": None}, "spec": {"size": 2}})
    gold.delete()
    gold.gone()
    assert gold.trail == ["Initial/Transition", "DeletionRequested/Transition"]
    assert plain.live["metadata"]["resourceVersion"] == plain.first["metadata"]["resourceVersion"]


def test_a_cluster_scoped_kind_has_the_same_life(project):
    one = project.subject("Global", None, "one").create()
    one.ready()
    one.event("Created")
    one.delete()
    one.gone()
    assert [run["namespace"] for run in one.runs] == [None, None]


def test_a_watch_can_rename_what_it_puts_on_objects(subject):
    one = subject("Named").create(annotations={"example.com/ext-id": "7"})
    metadata = one.ready()["metadata"]
    assert metadata["finalizers"] == ["example.com/keep"]
    assert "example-operator" in {entry["manager"] for entry in metadata["managedFields"]}
    assert one.runs[0]["external_id"] == "7"
    one.annotate("example.com/every", "1s")
    one.after_runs(3)
    one.annotate("example.com/policy", "skip")
    one.saying("State", "Nothing runs while example.com/policy is skip")


def test_a_record_of_a_newer_format_is_left_whole(subject, cluster):
    one = subject("Basic").create()
    one.ready()
    newer = {**record(one.live), "version": 2, "novelty": "x"}
    cluster.patch(one.obj, {"status": {"statebook": newer}}, "status")
    one.edit(size=2)
    assert record(one.saying("Stalled", "Upgrade the operator")) == newer
    assert len(one.runs) == 1
