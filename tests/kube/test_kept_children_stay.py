"""`orphan` and `retain` hold under the generated roles, also where the record falls short.

The control plane has OpenShift's rule that only who may delete an object may change its owners.
"""

import pytest

from statebook.kube.children import MOST_CHILDREN
from tests.harness.objects import annotate, core, crd, record
from tests.harness.scripted import BASIC, states
from tests.kube.installed import may_write, owner_uids, start_with_roles


def make_project(new_project):
    rights = [may_write("", "configmaps"), may_write("*", "parts")]
    return new_project({"Whole": {"states": states(*BASIC), "permissions": rights}})


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    project = make_project(new_project)
    project.operator = start_with_roles(project, start_operator)
    return project


def with_children(one, *objects):
    one.cue("Initial", objects=objects)
    one.create().ready()
    return one


def orphan(one):
    one.annotate("deletion-policy", "orphan")
    one.delete()


def test_retain_and_orphan_take_the_reference_off(subject, cluster, namespace):
    kept, charted, other = (core("ConfigMap", name, namespace) for name in ("a", "b", "c"))
    one = with_children(subject("Whole"), kept, charted, other)
    annotate(cluster, kept, "retain", "true")
    annotate(cluster, charted, "helm.sh/resource-policy", "keep")
    cluster.wait_until(lambda: not owner_uids(cluster, kept) + owner_uids(cluster, charted))
    orphan(one)
    one.gone()
    assert owner_uids(cluster, other) == []


@pytest.mark.parametrize("record_is", ["lost", "too short"])
def test_orphan_spares_children_that_are_not_recorded(subject, cluster, namespace, record_is):
    """An object has more children than its record holds in just the same way."""
    child = core("ConfigMap", "child", namespace)
    one = with_children(subject("Whole"), child)
    one.annotate("reconciliation-policy", "skip")
    reset = None if record_is == "lost" else {"children": None}
    cluster.patch(one.obj, {"status": {"statebook": reset}}, "status")
    orphan(one)
    one.gone()
    assert owner_uids(cluster, child) == []


def test_a_child_is_found_when_its_recorded_version_is_no_longer_served(
    project, subject, cluster, namespace
):
    definition = crd(f"{namespace}.example.com", "Part")
    [new] = definition["spec"]["versions"]
    old = new | {"name": "v1beta1", "storage": False}
    definition["spec"]["versions"] = [old, new]
    cluster.apply([definition])
    part = core("Part", "part", namespace) | {"apiVersion": f"{namespace}.example.com/v1"}
    as_written = part | {"apiVersion": f"{namespace}.example.com/v1beta1"}
    one = with_children(subject("Whole"), as_written)
    project.operator.stop()
    cluster.patch(definition, {"spec": {"versions": [old | {"served": False}, new]}})
    cluster.wait_until(lambda: cluster.get(as_written) is None)
    project.operator.start()
    assert [child["name"] for child in record(one.looked_at())["children"]] == ["part"]
    annotate(cluster, part, "retain", "true")
    one.delete()
    one.gone()
    assert owner_uids(cluster, part) == []
    assert one.trail == ["Initial/Transition", "DeletionRequested/Transition"]


@pytest.mark.long
def test_roles_without_delete_still_work_and_hold_what_they_cannot_keep(
    new_project, start_operator, cluster, namespace
):
    """Such are the roles of an earlier release."""
    project = make_project(new_project)
    start_with_roles(project, start_operator, without="delete")
    plain, owning, full = (project.subject("Whole", namespace, name) for name in ("a", "b", "c"))
    far = core("ConfigMap", namespace, "default")
    orphan(with_children(plain, far))
    plain.gone()
    assert "annotations" not in cluster.get(far)["metadata"]

    child = core("ConfigMap", "child", namespace)
    with_children(owning, child)
    annotate(cluster, child, "retain", "true")
    assert "delete" in owning.event("NotRetained")[0]["message"]
    owning.delete()
    owning.saying("Ready", "Cannot keep a child")

    with_children(full).annotate("reconciliation-policy", "skip")
    entry = {"apiVersion": "v1", "kind": "ConfigMap", "resource": "configmaps", "digest": "d"}
    children = [entry | {"name": f"c{n}", "namespace": namespace} for n in range(MOST_CHILDREN)]
    cluster.patch(full.obj, {"status": {"statebook": {"children": children}}}, "status")
    orphan(full)
    full.saying("Ready", 'cannot delete resource "wholes"')
