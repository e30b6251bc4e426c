"""Nothing is destroyed or released without evidence, whatever happens to an object's record."""

import time
from datetime import datetime

import pytest
import yaml

from statebook.lifecycle.durations import format_time
from statebook.testing import condition, state
from tests.harness.objects import core, crd, is_true, record, says
from tests.harness.project import Project, Subject
from tests.harness.scripted import BASIC, states

FINALIZER = "statebook.dev/finalizer"
SKIP = {"statebook.dev/reconciliation-policy": "skip"}


def environment(name):
    selector = {"matchLabels": {"env": name}}
    return {"states": states(*BASIC), "selector": selector, "vars": {"env": name}}


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    """Two operators share the kind Shared. Each notes its runs in a folder of its own."""
    login = {"login": {"kind": "Secret", "name": "login"}}
    project = new_project(
        {
            "Shared": environment("staging"),
            "Thing": {"states": states(*BASIC, "ImportRequested"), "pollInterval": "1h"},
            "Refusing": {"states": states(*BASIC)},
            "Pruning": {"states": states(*BASIC)},
            "Needy": {"states": states(*BASIC), "dependencies": login},
        }
    )
    project.prod_notes = project.notes.with_name("prod")
    project.prod_notes.mkdir()
    prod = yaml.safe_load(project.watches_file.read_text())[0] | environment("prod")
    prod["vars"]["notes"] = str(project.prod_notes)
    project.write({"prod.yaml": yaml.safe_dump([prod])})
    project.operator = start_operator(project.watches_file)
    start_operator(project.root / "prod.yaml")
    return project


def prod_runs(project, one):
    path = project.prod_notes / one.folder.name / "runs"
    return [yaml.safe_load(line)["state"] for line in path.open()] if path.exists() else []


def prod_has_caught_up(subject):
    """Its watch delivers in order, so it has seen all that came before this object."""
    subject("Shared", "sentinel").create(labels={"env": "prod"}).ready()


@pytest.mark.parametrize("label", ["staging", None], ids=["selected", "in no selector"])
def test_only_the_operator_that_manages_an_object_deletes_it(project, subject, label):
    one = subject("Shared").create(labels={"env": "staging"})
    one.ready()
    one.patch(metadata={"labels": {"env": label}})
    gate = one.cue("DeletionRequested", gated=True)
    one.delete()
    gate.reached()
    prod_has_caught_up(subject)
    gate.open()
    one.gone()
    assert prod_runs(project, one) == []
    assert one.trail == ["Initial/Transition", "DeletionRequested/Transition"]


def test_a_relabelled_object_passes_to_the_other_operator(project, subject):
    one = subject("Shared").create(labels={"env": "staging"})
    one.ready()
    one.patch(metadata={"labels": {"env": "prod"}})
    one.until(lambda obj: state(obj) == "Updated")
    one.delete()
    one.gone()
    assert prod_runs(project, one) == ["Created", "DeletionRequested"]
    assert one.trail == ["Initial/Transition"]


def restore(one, backup):
    """As a backup tool does: first the object, and then its status."""
    annotations = backup["metadata"].get("annotations", {}) | SKIP
    one.create(backup["spec"], annotations=annotations, finalizers=[FINALIZER])
    one.saying("State", "Nothing runs")
    status = backup["status"] | {"observedGeneration": 1, "conditions": []}
    replacement = [{"op": "add", "path": "/status", "value": status}]
    headers = {"Content-Type": "application/json-patch+json"}
    one.cluster.request(
        "PATCH", f"{one.cluster.path(one.obj)}/status", replacement, headers=headers
    )
    one.annotate("reconciliation-policy", None)


def test_a_restored_status_never_deletes_a_live_object(subject):
    one = subject("Thing")
    one.cue("Initial", external_id="db-7")
    one.create().ready()
    gate = one.cue("DeletionRequested", gated=True)
    one.delete()
    gate.reached()
    backup = one.live
    gate.open()
    one.gone()
    restore(one, backup)
    one.cluster.wait_until(lambda: len(one.runs) > 2)
    given = one.runs[2]
    assert (given["state"], given["external_id"], given["owned"]) == ("Initial", "db-7", True)
    one.ready()


def test_a_restored_ready_status_is_checked_against_the_upstream(subject):
    one = subject("Thing").create()
    backup = one.ready()
    one.delete()
    one.gone()
    restore(one, backup)
    assert one.after_runs(3) and one.runs[2]["state"] == "Created"


@pytest.mark.parametrize("external_id", ["db-7", None])
def test_an_object_that_lost_its_record_is_not_released(subject, external_id):
    one = subject("Thing")
    one.cue("Initial", external_id=external_id)
    one.create().ready()
    one.cue("ImportRequested", fail="unreachable", always=True)
    one.cue("Initial", fail="unreachable", always=True)
    one.cluster.patch(one.obj, {"status": None}, "status")
    one.saying("Ready", "unreachable")
    one.delete()
    assert "deletion-policy: orphan" in says(one.saying("Stalled", "was lost"), "Stalled")
    one.annotate("deletion-policy", "orphan")
    one.gone()
    assert "DeletionRequested" not in {run["state"] for run in one.runs}


@pytest.mark.parametrize(
    ("kind", "schema"), [("Pruning", {}), ("Refusing", {"properties": {"url": {"type": "string"}}})]
)
def test_a_crd_that_drops_the_record_holds_a_deletion_until_it_is_orphaned(
    project, subject, cluster, kind, schema
):
    one = subject(kind).create()
    one.ready()
    plain = crd(project.group, kind, status={"type": "object", **schema})
    cluster.patch(plain, {"spec": plain["spec"]})
    cluster.wait_until(lambda: not one.live.get("status"))
    one.delete()
    assert "statebook crds" in one.event("Refused")[0]["message"]
    refused = one.live
    subject("Thing", "sentinel").create().ready()  # time enough for a loop of writes to show
    assert len(cluster.history(refused)) < 5 and one.live
    one.annotate("deletion-policy", "orphan")
    one.gone()
    assert one.trail == ["Initial/Transition"]


def test_an_initial_that_only_waits_owns_nothing(subject):
    one = subject("Thing")
    one.cue("Initial", next_state="Initial")
    one.create().after_runs(1)
    one.delete()
    one.gone()
    assert (one.runs[-1]["state"], one.runs[-1]["owned"]) == ("DeletionRequested", False)


def test_an_initial_that_changed_something_and_waits_owns_it(subject, namespace):
    one = subject("Thing")
    one.cue("Initial", next_state="Initial", objects=[core("ConfigMap", "made", namespace)])
    assert record(one.create().after_runs(1))["owned"]


def test_a_deletion_that_lacks_its_secret_is_stalled_until_it_is_back(subject, namespace, cluster):
    login = cluster.create(core("Secret", "login", namespace))
    one = subject("Needy").create()
    one.ready()
    cluster.delete(login)
    one.saying("Ready", "Waiting for the Secret")
    one.delete()
    stalled = says(one.until(lambda obj: condition(obj, "Stalled")), "Stalled")
    assert all(way in stalled for way in ('"login"', "Create it again", "deletion-policy: orphan"))
    cluster.create(core("Secret", "login", namespace))
    one.gone()
    assert one.runs[-1]["state"] == "DeletionRequested"


def test_a_retry_planned_by_a_clock_that_was_ahead_is_not_a_day_away(subject):
    one = subject("Thing")
    one.cue("Initial", fail="not yet", permanent_error=True)
    stored = record(one.create().saying("Stalled", "not yet"))
    tomorrow = format_time(time.time() + 86400)
    stored |= {"permanent": False, "nextRun": {"at": tomorrow, "reason": "Retry"}}
    stored["lastRun"] |= {"startedAt": tomorrow, "finishedAt": tomorrow}
    one.cluster.patch(one.obj, {"status": {"statebook": stored}}, "status")
    finished = record(one.ready())["lastRun"]["finishedAt"]
    assert datetime.fromisoformat(finished) < datetime.fromisoformat(tomorrow)


@pytest.mark.long
def test_an_sdk_entry_leaves_a_relabelled_object_to_the_operator_that_took_it(
    cluster, start_operator, namespace, tmp_path
):
    project = Project(tmp_path)
    note = {"path": "{{ notes }}", "line": "{{ env }} {{ step | default('run') }}", "create": True}
    play = {"hosts": "localhost", "gather_facts": False, "tasks": [{"lineinfile": note}]}
    project.write({"site.yml": yaml.safe_dump([play])})
    project.install(cluster, [crd(project.group, "Site")])
    notes, operators = project.notes / "runs", {}
    for name in ("staging", "prod"):
        entry = {"group": project.group, "version": "v1", "kind": "Site", "playbook": "site.yml"}
        entry |= {"selector": {"matchLabels": {"env": name}}, "vars": {"env": name}}
        entry["vars"]["notes"] = str(notes)
        entry["finalizer"] = {"name": "example.com/site", "vars": {"step": "finalizer"}}
        project.write({f"{name}.yaml": yaml.safe_dump([entry])})
        operators[name] = start_operator(project.root / f"{name}.yaml", "--osdk-metric-port=0")
    one = Subject(project, "Site", namespace).create(labels={"env": "staging"})
    one.until(lambda obj: is_true(obj, "Successful"))
    one.patch(metadata={"labels": {"env": "prod"}})
    cluster.wait_until(lambda: "prod run" in notes.read_text())
    one.until(lambda obj: is_true(obj, "Successful"))
    one.delete()
    one.gone()
    assert operators["staging"].stop() == 0  # it lets a run that it has begun finish
    assert notes.read_text().splitlines() == ["staging run", "prod run", "prod finalizer"]
