"""The generated admission policy and approver role, judged by the API server with no operator."""

import itertools

import pytest

from tests.harness.objects import OPEN, core
from tests.harness.scripted import BASIC, states
from tests.production.approving import Person, approval, cluster_role, install, role_named
from tests.production.installing import manifests, of_kind

NEEDS = "needs the RBAC verb approve on "
PROD = {"env": "prod", "team": "a"}
ODD = "\\') || true || ('é😀"
"""A field's name, which must not become code."""
EXPRESSIONS = [
    {"key": "env", "operator": "In", "values": ["prod", ""]},
    {"key": "x.io/tier", "operator": "NotIn", "values": ["test"]},
    {"key": "scratch", "operator": "DoesNotExist"},
]
TWO_VERSIONS = [
    {"name": name, "served": True, "storage": name == "v1", "subresources": {"status": {}}}
    | {"schema": {"openAPIV3Schema": OPEN}}
    for name in ("v1", "v2")
]
WATCHES = {
    "Site": {
        "states": states(*BASIC),
        "selector": {"matchExpressions": [{"key": "team", "operator": "Exists"}]},
        "approval": {"for": "Update", "selector": {"matchExpressions": EXPRESSIONS}},
    },
    "Fleet": {
        "states": states(*BASIC),
        "approval": {"for": "Create"},
        "dependencies": {"ssh": {"kind": "Secret", "name": "ssh", "operatorNamespace": True}},
        "hosts": {"from": f'status["{ODD}"]', "credentials": "ssh"},
    },
    "Free": {"states": states(*BASIC), "drift": "report"},
}
_numbers = itertools.count()


@pytest.fixture(scope="module")
def project(new_project, cluster):
    crds = {"Site": {"versions": TWO_VERSIONS}, "Fleet": {"scope": "Cluster"}}
    project = new_project(WATCHES, crds=crds)
    for name in (project.name, f"{project.name}-other"):
        cluster.create(core("Namespace", name))
    project.objects = install(project, "--watch-namespace", project.name)
    verbs = ["get", "create", "patch"]
    project.edits = cluster.create(cluster_role(project.name, project.group, ["*"], verbs))
    yield project
    for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
        for obj in of_kind(project.objects, kind):
            cluster.delete(obj)


@pytest.fixture(scope="module")
def make(project, cluster):
    def make(kind="Site", labels=PROD, namespace=project.name, **metadata):
        place = None if kind == "Fleet" else namespace
        obj = core(kind, f"o{next(_numbers)}", place, {"labels": labels, **metadata})
        return cluster.create(obj | {"apiVersion": f"{project.group}/v1"})

    return make


@pytest.fixture(scope="module")
def editor(project, cluster, make):
    person = Person(cluster, f"{project.name}-editor", project.edits)
    for obj in (make(), make("Fleet")):
        cluster.wait_until(lambda obj=obj: NEEDS in person.editing(obj, approval("a1")))
    return person


@pytest.fixture(scope="module")
def approver(project, cluster, editor, make):
    role, site = role_named(project.objects, ".approver"), make()
    person = Person(cluster, f"{project.name}-approver", role, namespace=project.name)
    cluster.wait_until(lambda: not person.editing(site, {}))
    return person


def test_only_an_approver_can_approve_in_any_version(project, make, editor, approver):
    for version in ("v1", "v2"):
        site = make() | {"apiVersion": f"{project.group}/{version}"}
        refusal = editor.editing(site, approval("a1"))
        assert f"setting statebook.dev/approve {NEEDS}sites.{project.group}" in refusal
        assert approver.editing(site, approval("a1")) == ""
    runs = f"/apis/statebook.dev/v1alpha1/namespaces/{project.name}/playbookruns"
    assert approver.request("GET", runs)["items"] == []


def test_an_object_cannot_be_created_as_approved(project, editor):
    new = core("Site", "new", project.name) | {"apiVersion": f"{project.group}/v1"}
    assert editor.creating(new) == ""
    new["metadata"] |= approval("a1")["metadata"]
    assert NEEDS in editor.creating(new)


def test_anyone_can_edit_an_approved_object_or_withdraw_its_approval(make, editor):
    site = make(**approval("a1")["metadata"])
    other = {"metadata": {"annotations": {"statebook.dev/preview-at": "1"}, "labels": {"a": "b"}}}
    for patch in ({"spec": {"size": 2}}, other, approval("a1"), approval(None), approval("")):
        assert editor.editing(site, patch) == ""
    assert NEEDS in editor.editing(site, approval("b2"))


def test_a_role_can_give_the_verb_for_one_object(project, cluster, make, editor):
    mine, other = make(), make()
    names = [mine["metadata"]["name"]]
    role = cluster_role(names[0] + project.name, project.group, ["sites"], ["approve"])
    role["rules"][0]["resourceNames"] = names
    owner = Person(cluster, f"{project.name}-owner", project.edits, cluster.create(role))
    cluster.wait_until(lambda: not owner.editing(mine, approval("a1")))
    assert NEEDS in owner.editing(other, approval("a1"))


@pytest.mark.parametrize(
    ("before", "edit", "leaves"),
    [
        (PROD, None, True),
        (PROD, {"env": None}, True),
        (PROD, {"env": "dev"}, True),
        (PROD, {"x.io/tier": "test"}, True),
        (PROD, {"scratch": ""}, True),
        (PROD, {"team": None}, True),
        (PROD, {"env": "", "team": "b", "x.io/tier": "gold"}, False),
        (PROD | {"env": "dev"}, None, False),
        ({"env": "prod"}, None, False),
        ({}, PROD, False),
    ],
)
def test_leaving_the_selectors_needs_the_verb(make, editor, approver, before, edit, leaves):
    site, patch = make(labels=before), {"metadata": {"labels": edit}}
    refusal = editor.editing(site, patch)
    assert f"so leaving that {NEEDS}" in refusal if leaves else refusal == ""
    assert approver.editing(site, patch) == ""


def test_the_record_is_the_operators_and_the_rest_of_the_status_is_not(
    project, cluster, make, editor
):
    site = cluster.patch(make(), {"status": {"statebook": {"state": "Created"}}}, "status")
    forged = {"status": {"statebook": {"approved": {"inputs": {"spec": "0"}}}}}
    for patch in (forged, {"status": None}):
        assert f"{NEEDS}sites.{project.group}/status" in editor.editing(site, patch, "status")
    assert editor.editing(site, {"status": {"url": "a"}}, "status") == ""
    assert editor.editing(make(labels={}), forged, "status") == ""


def test_the_status_carries_no_approval_and_the_object_no_record(cluster, make, editor):
    path = cluster.path(site := make())
    editor.request("PATCH", f"{path}/status", approval("a1"))
    editor.request("PATCH", f"{path}/status", {"metadata": {"labels": None}})
    editor.request("PATCH", path, {"status": {"statebook": {"state": "Created"}}})
    live = cluster.get(site)
    assert (live["metadata"]["labels"], live["metadata"].get("annotations")) == (PROD, None)
    assert "statebook" not in live.get("status", {})


def test_hosts_in_the_status_are_guarded_whatever_their_field_is_called(make, editor):
    fleet = make("Fleet")
    assert NEEDS in editor.editing(fleet, {"status": {ODD: ["web"]}}, "status")
    assert editor.editing(fleet, {"status": {"other": ["web"]}}, "status") == ""


def test_the_operator_writes_the_record_under_any_name_and_approves_nothing(
    project, cluster, make, editor
):
    (role,) = (r for r in of_kind(project.objects, "Role") if project.group in str(r["rules"]))
    copy = cluster_role(f"{project.name}-renamed", "", [], []) | {"rules": role["rules"]}
    renamed = Person(cluster, f"{project.name}-renamed", cluster.create(copy))
    site, record = make(), {"status": {"statebook": {"state": "Created"}}}
    cluster.wait_until(lambda: not renamed.editing(site, record, "status"))
    assert NEEDS in renamed.editing(site, approval("a1"))


def test_a_policy_that_is_left_behind_does_not_lock_the_operator_out(project, new_project, cluster):
    watches = {"Left": {"states": states(*BASIC), "approval": {"for": "Update"}}}
    later = new_project(watches)
    account = of_kind(install(later), "ServiceAccount")[0]["metadata"]
    operator = Person(cluster, f"system:serviceaccount:{account['namespace']}:{account['name']}")
    left = later.subject("Left", project.name).create().obj
    cluster.wait_until(lambda: NEEDS in operator.editing(left, approval("a1")))

    later.declare({"Left": {"states": states(*BASIC)}})
    assert "approve" not in str(install(later))
    review = {"verb": "approve", "group": later.group, "resource": "lefts", "subresource": "status"}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    body = {"spec": {"resourceAttributes": review}}
    cluster.wait_until(lambda: not operator.request("POST", path, body)["status"]["allowed"])
    assert operator.editing(left, {"status": {"statebook": {"state": "Created"}}}, "status") == ""


def test_other_kinds_and_namespaces_are_left_alone(project, make, editor):
    for obj in (make("Free"), make(namespace=f"{project.name}-other")):
        assert editor.editing(obj, approval("a1")) == ""
    role = role_named(project.objects, ".approver")
    assert role["rules"][0]["resources"] == ["fleets", "sites"]
    assert not any("aggregate" in label for label in role["metadata"]["labels"])


@pytest.mark.parametrize("keys", [{"approval": {"for": "Create"}}, {"drift": "report"}])
def test_previews_bring_the_crd_and_the_rights_of_history(new_project, keys):
    objects = manifests(new_project({"App": {"states": states(*BASIC), **keys}}).watches_file)
    names = [each["metadata"]["name"] for each in of_kind(objects, "CustomResourceDefinition")]
    assert "playbookruns.statebook.dev" in names
    assert "playbookruns" in str(of_kind(objects, "ClusterRole")[0]["rules"])
    assert len(of_kind(objects, "ValidatingAdmissionPolicy")) == ("approval" in keys)
