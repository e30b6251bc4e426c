"""`statebook check --cluster`"""

import asyncio

import pytest

from statebook.config.files.documents import read_documents
from statebook.config.load import load_project
from statebook.review.cluster import review_cluster
from tests.authoring.files import edit


@pytest.fixture
def project(on_cluster, tmp_path, namespace):
    """Its group is the test's own, as CRDs are not namespaced."""
    assert on_cluster("init", ".", "--group", f"{namespace}.test", "--kind", "Site").status == 0
    return tmp_path


def lacking(project, *namespaces, user=None):
    found = review_cluster(load_project(project / "watches.yaml"), namespaces, user)
    return "\n".join(map(str, asyncio.run(found)))


def test_a_missing_crd_fails_the_check_with_the_command_that_installs_it(project, on_cluster):
    result = on_cluster("check", "--cluster")
    assert result.status == 2
    assert "statebook crds | kubectl apply" in result.err


def test_an_installed_crd_must_keep_our_status_and_the_projects_fields(
    project, on_cluster, cluster
):
    cluster.apply(read_documents(project / "crds/site.yaml"))
    assert "no status subresource" in lacking(project)
    cluster.apply(on_cluster("crds").out)
    assert lacking(project) == ""
    indent = " " * 16
    edit(project / "crds/site.yaml", "message:\n", f"size: {{type: integer}}\n{indent}message:\n")
    assert "warning: the installed CRD" in lacking(project)
    assert "lacks spec.size," in lacking(project)


def test_an_accounts_permissions_are_checked_where_it_watches(
    project, on_cluster, cluster, namespace
):
    flags = ["--name", "site", "--namespace", namespace, "--watch-namespace", namespace]
    (project / "all.yaml").write_text(on_cluster("manifests", *flags).out)
    objects = read_documents(project / "all.yaml")
    cluster.apply([obj for obj in objects if obj["kind"] != "Deployment"])
    account = f"system:serviceaccount:{namespace}:site"
    cluster.wait_until(lambda: lacking(project, namespace, user=account) == "")
    assert "patch sites." in lacking(project, user=account)
    with (project / "watches.yaml").open("a") as watches:
        watches.write("    - {apiGroups: [''], resources: [nodes, pods], verbs: [list]}\n")
    assert lacking(project, namespace, user=account).splitlines()[:2] == [
        "missing permission to list nodes across the cluster",
        f"missing permission to list pods in the namespace {namespace}",
    ]


def test_a_permission_that_only_a_feature_needs_is_a_warning(
    project, on_cluster, cluster, namespace
):
    flags = ["--name", "site", "--namespace", namespace, "--watch-namespace", namespace]
    (project / "all.yaml").write_text(on_cluster("manifests", *flags).out)
    objects = [obj for obj in read_documents(project / "all.yaml") if obj["kind"] != "Deployment"]
    for rule in (rule for obj in objects for rule in obj.get("rules", ())):
        if any(resource.startswith("sites") for resource in rule["resources"]):
            rule["verbs"] = [verb for verb in rule["verbs"] if verb != "delete"]
    cluster.apply(objects)
    with (project / "watches.yaml").open("a") as watches:
        watches.write("  formerly: {playbook: playbooks/apply.yml}\n")
    account = f"system:serviceaccount:{namespace}:site"
    expected = f"warning: missing permission to delete sites.{namespace}.test in the namespace"
    cluster.wait_until(lambda: lacking(project, namespace, user=account).startswith(expected))


def test_the_webhooks_permissions_are_those_that_manifests_grants(
    project, on_cluster, cluster, namespace
):
    flags = ["--name", "site", "--namespace", namespace, "--watch-namespace", namespace]
    account = f"system:serviceaccount:{namespace}:site"

    def deploy():
        (project / "all.yaml").write_text(on_cluster("manifests", *flags).out)
        objects = read_documents(project / "all.yaml")
        cluster.apply([obj for obj in objects if obj["kind"] != "Deployment"])
        cluster.wait_until(lambda: lacking(project, namespace, user=account) == "")

    deploy()
    with (project / "watches.yaml").open("a") as watches:
        watches.write("  guards: [{fields: spec.message, immutable: true}]\n")
    told = lacking(project, namespace, user=account)
    for missing in (
        "get, create, patch, delete validatingwebhookconfigurations.admissionregistration.k8s.io "
        f"named site.{namespace}.statebook.dev across the cluster",
        f"get, update secrets named site-webhook-certificate in the namespace {namespace}",
        f"create secrets in the namespace {namespace}",
    ):
        assert f"warning: missing permission to {missing}" in told
    deploy()
