"""The release leaves objects in every situation, and the present code takes them over.

The CRDs stay as the release completed them, and the project's files are not touched.
"""

import secrets
from types import SimpleNamespace

import pytest

from statebook.testing import condition, state
from tests.harness.objects import core, record, says
from tests.harness.project import Subject
from tests.harness.scripted import ALL, states
from tests.production.replicas import metric

pytestmark = pytest.mark.long

LOGIN = {"login": {"kind": "Secret", "nameFrom": "spec.login"}}
KINDS = {
    "Full": {"states": states(*ALL), "pollInterval": "2s", "dependencies": LOGIN},
    "Once": {"states": states("Initial")},
}
SETTLED = ("created", "updated", "imported", "job", "stalled")
PARENTS = ("created", "drifting", "rotating", "leaving")


def login(one, word="first"):
    return core("Secret", one.name, one.namespace, stringData={"word": word})


def child(one):
    return core("ConfigMap", one.name, one.namespace, data={"a": "1"})


@pytest.fixture(scope="module")
def left(release, start_release, new_project, start_operator, cluster):
    """Each object by name, with what it was like when the release was killed."""
    project = new_project(KINDS, complete=False)
    cluster.apply(release.statebook("crds", cwd=project.root))
    namespace = cluster.create(core("Namespace", project.name))["metadata"]["name"]
    old = start_release(project.watches_file, "--max-concurrent-reconciles", "8")
    left = {"job": project.subject("Once", namespace, "job").create()}

    def create(name, annotations=None, **cues):
        one = left[name] = project.subject("Full", namespace, name)
        if name != "waiting":
            cluster.create(login(one))
        cues = {"Initial": {"external_id": f"id-{name}"}} | cues
        one.gates = [gate for at, cue in cues.items() if (gate := one.cue(at, **cue))]
        return one.create({"size": 1, "login": name}, annotations=annotations or {})

    for name in PARENTS:
        made = {"objects": [child(project.subject("Full", namespace, name))], "always": True}
        create(name, Initial={"external_id": f"id-{name}", **made}, Created=made)
    create("updated")
    create("imported", {"statebook.dev/external-id": "theirs"})
    create("halfway", DeletionRequested={"gated": True})
    create("draining", Deleting={"next_state": "Deleting", "always": True})
    for one in left.values():
        one.ready()
    left["updated"].edit(size=2)
    left["updated"].ready()
    left["halfway"].delete()
    left["draining"].delete()
    create("cut", Initial={"external_id": "half-made", "gated": True})
    create("polling", Creating={"next_state": "Creating", "always": True})
    create("failing", Initial={"fail": "the quota is used up", "always": True})
    create("stalled", Initial={"fail": "no such region", "permanent_error": True})
    create("waiting")

    for name in ("halfway", "cut"):
        left[name].gates[0].reached()
    cluster.wait_until(lambda: "Deleting/Poll" in left["draining"].trail)
    cluster.wait_until(lambda: "Creating/Poll" in left["polling"].trail)
    cluster.wait_until(lambda: "Initial/Retry" in left["failing"].trail)
    left["stalled"].saying("Stalled", "no such region")
    left["waiting"].saying("Ready", "Waiting for the Secret")
    old.kill()

    for one in left.values():
        one.before, one.runs_before = one.live, len(one.runs)
        one.child_before = cluster.get(child(one))
    for name in ("draining", "polling", "failing"):
        left[name].drop_cues()
    start_operator(project.watches_file)
    return left


def since(one):
    return one.trail[one.runs_before :]


@pytest.mark.parametrize("name", SETTLED)
def test_a_settled_object_does_not_run_and_keeps_its_status(left, cluster, name):
    one = left[name]
    now = one.looked_at()
    assert since(one) == []
    assert record(now).items() >= record(one.before).items()
    for each in ("State", "Ready", "Stalled"):
        assert says(now, each) == says(one.before, each)
    assert condition(now, "Ready") == condition(one.before, "Ready")
    assert now["metadata"].get("finalizers") == one.before["metadata"].get("finalizers")
    assert cluster.get(child(one)) == one.child_before


def test_a_create_that_was_cut_short_is_repeated_with_the_id_it_had_saved(left):
    one = left["cut"]
    assert state(one.ready()) == "Created"
    again = one.runs[one.runs_before]
    assert (again["state"], again["interrupted"]) == ("Initial", True)
    assert again["external_id"] == "half-made"


def test_a_create_that_was_being_polled_goes_on_from_there(left):
    one = left["polling"]
    assert state(one.ready()) == "Created"
    assert {run["state"] for run in one.runs[one.runs_before :]} == {"Creating"}
    assert one.runs[-1]["external_id"] == "id-polling"


def test_a_failing_object_is_retried_and_its_attempts_count_on(left):
    one = left["failing"]
    assert "the quota is used up" in says(one.before, "Ready")
    assert state(one.ready()) == "Created"
    again = one.runs[one.runs_before]
    assert (again["state"], again["reason"]) == ("Initial", "Retry")
    assert again["attempt"] > record(one.before)["failures"] >= 1


def test_an_object_that_waited_for_a_dependency_starts_once_it_is_there(left, cluster):
    one = left["waiting"]
    cluster.create(login(one))
    one.ready()
    assert one.runs[0]["dependencies"]["login"] == {"word": "first"}


@pytest.mark.parametrize(
    ("name", "at"), [("halfway", "DeletionRequested"), ("draining", "Deleting")]
)
def test_a_deletion_is_finished(left, name, at):
    one = left[name]
    one.gone()
    again = one.runs[one.runs_before]
    assert (again["state"], again["external_id"], again["owned"]) == (at, f"id-{name}", True)
    assert one.runs[-1]["state"] == "Deleting"


def test_a_child_that_the_release_recorded_is_still_repaired(left, cluster):
    one = left["drifting"]
    one.looked_at()
    cluster.patch(child(one), {"data": {"a": "edited"}})
    cluster.wait_for(child(one), lambda live: live["data"] == {"a": "1"})
    assert since(one)[0] == "Created/Drift"


def test_a_dependency_that_the_release_tracked_is_still_followed(left, cluster):
    one = left["rotating"]
    one.looked_at()
    cluster.apply(login(one, "second"))
    one.after_runs(one.runs_before + 1)
    assert since(one)[0] == "Created/DependencyChanged"
    assert one.runs[one.runs_before]["dependencies"]["login"] == {"word": "second"}


def test_an_object_of_the_release_is_deleted_with_its_children(left, cluster):
    one = left["leaving"]
    assert one.child_before
    one.delete()
    one.gone()
    assert since(one) == ["DeletionRequested/Transition", "Deleting/Transition"]
    assert one.runs[-1]["external_id"] == "id-leaving"
    cluster.wait_gone(one.child_before)


def test_a_database_of_the_release_stays_still_and_is_then_updated_and_dropped(
    release, start_release, start_operator, cluster, namespace, postgres, tmp_path
):
    release.statebook("init", ".", "--from", "database", cwd=tmp_path)
    project = SimpleNamespace(cluster=cluster, group="db.statebook.dev", notes=tmp_path)
    name, flags = f"db-{secrets.token_hex(4)}", ("--namespace", namespace)
    one = Subject(project, "Database", namespace, name, "v1alpha1")
    owner = core("Secret", "owner", stringData={"password": "first-secret"})
    cluster.apply(release.statebook("crds", cwd=tmp_path))
    cluster.apply([postgres.secret(), owner], namespace)

    def upstream():
        return postgres.query("SELECT oid, datconnlimit FROM pg_database WHERE datname = %s", name)

    old = start_release(tmp_path / "watches.yaml", *flags)
    one.create({"serverSecretRef": {"name": "postgres"}, "passwordSecretRef": {"name": "owner"}})
    one.ready()
    assert old.stop() == 0
    [(oid, _)] = upstream()

    new = start_operator(tmp_path / "watches.yaml", *flags)
    one.looked_at()
    assert metric(new, "statebook_runs_total") == 0
    one.edit(connectionLimit=7)
    one.ready()
    assert upstream() == [(oid, 7)]
    assert metric(new, "statebook_runs_total") > 0
    one.delete()
    one.gone()
    assert upstream() == []
