"""Whatever an object holds, it is served or refused alone, and can be deleted."""

import subprocess
import sys

import pytest

from statebook.control.object_limits import DEEPEST, LARGEST, STORABLE, size_of
from statebook.kube.client.api import connect
from statebook.kube.client.patcher import Patcher
from statebook.kube.resources import Ref, Resource
from statebook.lifecycle.status import Status
from tests.control.neighbours import FLAGS, neighbours, nested, served
from tests.harness.objects import core, is_true, message, record

ANYTHING = {"status": {"x-kubernetes-preserve-unknown-fields": True}}
REFUSAL = {"App": "Stalled", "Role": "Failure"}

both_styles = pytest.mark.parametrize("kind", REFUSAL)
pytestmark = pytest.mark.usefixtures("operator", "deep_stack")


@pytest.fixture(scope="module")
def project(new_project):
    return neighbours(new_project, crds=dict.fromkeys(REFUSAL, ANYTHING), complete=False)


@pytest.fixture(scope="module")
def operator(project, start_operator):
    started = start_operator(project.watches_file, *FLAGS)
    yield started
    assert "A bug in Statebook" not in started.output
    assert "The watches ended" not in started.output


@pytest.fixture(autouse=True)
def tidy(project, cluster, namespace, deep_stack):
    yield
    for each in project.crds:
        plural = each["spec"]["names"]["plural"]
        cluster.request("DELETE", f"/apis/{project.group}/v1/namespaces/{namespace}/{plural}")


def refused(one, why):
    return one.until(lambda obj: why in message(obj, REFUSAL[one.obj["kind"]]))


def cleaned_up(one):
    one.delete()
    one.gone()
    return [run["state"] for run in one.runs].count("DeletionRequested") == 1


def fill(one):
    """Grows it in one edit, until etcd has too little room left for another condition."""
    one.edit(filler="x" * (STORABLE - size_of(one.live) - 300))


@both_styles
def test_a_deep_object_is_refused_alone_until_it_is_flattened(subject, kind):
    one = subject(kind).create({"tree": nested(1500)})
    refused(one, f".spec is nested more than {DEEPEST} levels deep")
    assert not one.runs
    served(subject(kind, "other").create())
    one.edit(tree=None)
    served(one)


@both_styles
def test_an_object_that_grew_deep_is_cleaned_up(subject, kind):
    served(one := subject(kind).create({"tree": nested(DEEPEST - 2)}))
    one.edit(more=nested(1500))
    refused(one, "nested more than")
    assert cleaned_up(one)


@pytest.mark.long
def test_deep_objects_stop_no_start_and_no_command(subject, operator, project, control_plane):
    served(one := subject("App").create())
    operator.stop()
    one.edit(tree=nested(1500))
    role = subject("Role", "role").create({"tree": nested(1500)})
    operator.start()
    for each in (one, role):
        refused(each, "nested more than")

    def statebook(*words):
        command = [sys.executable, "-m", "statebook", *words, "--namespace", one.namespace]
        env = {"KUBECONFIG": str(control_plane.kubeconfig)}
        return subprocess.check_output(command, cwd=project.root, env=env, text=True)

    assert "none until a person acts" in statebook("explain", "app/one")
    assert "nested more than" in statebook("explain", "role/role")
    assert "Released" in statebook("release", "app/one", "--yes")


@both_styles
def test_a_new_object_without_room_for_our_record_is_refused(subject, kind):
    one = subject(kind).create({"filler": "x" * (STORABLE - 3000)})
    refused(one, f"too large: over {LARGEST:,} bytes, most in .spec")
    one.delete()
    one.gone()
    assert not one.runs


@both_styles
def test_an_object_that_grew_to_the_brim_is_cleaned_up(subject, kind):
    served(one := subject(kind).create())
    fill(one)
    refused(one, "too large")
    assert cleaned_up(one)


async def test_a_status_takes_the_room_of_managed_fields_if_it_must(
    project, namespace, control_plane
):
    one = project.subject("Role", namespace)
    ref = Ref(Resource(one.obj["apiVersion"], "roles"), namespace, one.name)
    one.create({f"key{number}": 1 for number in range(200)} | {"filler": "x" * LARGEST})
    obj = refused(one, "too large")
    note = "x" * (STORABLE - size_of(obj) + 500)
    async with connect(control_plane.kubeconfig) as api:
        written = await Patcher(api, ref, "test").write_status(obj, Status({"note": note}, {}))
    assert written["status"]["note"] == note and "managedFields" not in written["metadata"]


@pytest.mark.long
@both_styles
def test_a_large_object_with_odd_keys_is_served(subject, kind):
    keys = {"a" + "1" * 200_000: 1, "aB" * 100_000: 2, "_" * 200_000: 3}
    served(subject(kind).create(keys | {"filler": "x" * 300_000}))


def test_a_playbooks_status_cannot_take_the_room_of_the_record(subject):
    one = subject("App")
    one.cue("Initial", status={"report": "x" * 20_000}, external_id="made", always=True)
    one.create({"filler": "x" * (LARGEST - 10_000)})
    one.saying("Ready", "its status would make the object too large")
    assert record(one.live)["externalId"] == "made"
    assert cleaned_up(one)


@pytest.mark.long
def test_children_that_do_not_fit_stall_their_owner(subject, namespace):
    one = subject("App")
    names = [f"{'c' * 240}{number}" for number in range(70)]
    items = [core("ConfigMap", name, namespace) for name in names]
    one.cue("Initial", objects=[{"apiVersion": "v1", "kind": "ConfigMapList", "items": items}])
    one.create({"filler": "x" * (LARGEST - 4000)})
    refused(one, "too large")
    assert "room to record only" in one.event("TooManyChildren")[0]["message"]
    assert cleaned_up(one)


@both_styles
def test_odd_types_in_status_and_annotations_are_passed_over(subject, cluster, kind):
    odd = {"conditions": [7, {"type": []}, {"type": "State", "message": 1}], "checksums": "x"}
    kopfs = {"kopf.zalando.org/last-handled-configuration": "{no JSON"}
    objects = []
    for number, status in enumerate(("text", ["a"], odd)):
        one = subject(kind, f"odd{number}")
        gate = one.cue("Initial", gated=True)
        one.create(annotations=kopfs)
        objects.append((one, gate, status))
    for one, gate, status in objects:
        gate.reached()
        cluster.patch(one.obj, {"status": status}, "status")
        one.edit(size=2)
        gate.open()
    name = "Successful" if kind == "Role" else "Ready"
    for one, _, _ in objects:  # the kit's own waits would object to these conditions
        cluster.wait_until(lambda one=one: len(one.runs) > 1 and is_true(one.live, name))


def test_a_child_that_someone_made_deep_is_drift_like_any_other(subject, cluster):
    owner, child = subject("App"), subject("Role", "child")
    owner.cue("Initial", objects=[child.obj | {"spec": {"size": 1}}])
    owner.create().ready()
    served(child)
    before = len(owner.runs)
    child.edit(tree=nested(1500))
    owner.after_runs(before + 1)
    assert owner.trail[-1] == "Created/Drift"
    owner.looked_at()
    assert len(owner.runs) == before + 1
    assert cleaned_up(owner)
