"""Service accounts and vault passwords, in an operator that has only the generated roles."""

import pytest
from typer.testing import CliRunner

from statebook.cli import app
from tests.credentials.vaults import PASSWORD, vaulted_files
from tests.harness.objects import core, message
from tests.harness.scripted import BASIC, states
from tests.kube.installed import may_write, start_with_roles

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def project(new_project, start_operator):
    watches = {
        "Tenant": {
            "states": states(*BASIC),
            "serviceAccount": {"nameFrom": "spec.account"},
            "connectionSecret": {"suffix": "-login"},
            "permissions": [may_write("", "configmaps", "secrets")],
        },
        "Vaulted": {
            "states": {"Initial": "vaulted.yml"},
            "dependencies": {"admin": {"kind": "Secret", "name": "admin"}},
            "vaultPassword": {"dependency": "admin", "key": "vault"},
        },
    }
    project = new_project(watches, files=vaulted_files())
    project.operator = start_with_roles(project, start_operator)
    return project


def statebook(project, *args):
    env = {"KUBECONFIG": str(project.cluster.control_plane.kubeconfig)}
    return CliRunner().invoke(app, [*args, "--watches-file", str(project.watches_file)], env=env)


def new_account(cluster, namespace):
    """It may write ConfigMaps, and nothing else."""
    rule = may_write("", "configmaps", verbs=("get", "create", "patch"))
    binding = {
        "roleRef": {"apiGroup": RBAC, "kind": "Role", "name": "maps"},
        "subjects": [{"kind": "ServiceAccount", "name": "tenant", "namespace": namespace}],
    }
    for kind, fields in (("Role", {"rules": [rule]}), ("RoleBinding", binding)):
        cluster.create(core(kind, "maps", namespace, **fields) | {"apiVersion": f"{RBAC}/v1"})
    return cluster.create(core("ServiceAccount", "tenant", namespace))


def test_a_playbook_waits_for_its_account_and_has_only_its_rights(
    subject, project, cluster, namespace
):
    one, child = subject("Tenant"), core("ConfigMap", "child", namespace, data={"a": "1"})
    one.cue("Initial", objects=[child], connection={"password": "s3cret-Value"})
    one.create().saying("Stalled", "spec.account is not set")
    one.edit(account="tenant")
    one.saying("Ready", 'Waiting for the ServiceAccount "tenant"')
    assert one.runs == []
    new_account(cluster, namespace)
    one.ready()
    assert cluster.connection(one.obj) == {"password": "s3cret-Value"}
    shown = statebook(project, "explain", f"tenant.{project.group}/one", "-n", namespace).output
    assert f"runs act as system:serviceaccount:{namespace}:tenant" in shown
    assert "connection Secret one-login, with password" in shown
    assert "s3cret" not in shown

    one.cue("Created", objects=[core("Secret", "more", namespace)], permanent_error=True)
    cluster.patch(child, {"data": {"a": "2"}})
    one.saying("Stalled", f"system:serviceaccount:{namespace}:tenant")
    assert one.trail == ["Initial/Transition", "Created/Drift"]
    assert cluster.get("Secret", "more", namespace) is None


def test_deletion_without_the_account_says_so_or_goes_on_without_the_cluster(
    subject, cluster, namespace
):
    account = new_account(cluster, namespace)
    outside, inside = subject("Tenant", "outside"), subject("Tenant", "inside")
    inside.cue("DeletionRequested", objects=[core("ConfigMap", "late", "default")], always=True)
    for each in (outside, inside):
        each.create({"account": "tenant"}).ready()
    cluster.delete(account)
    outside.delete()
    outside.saying("Stalled", 'ServiceAccount "tenant"')
    assert len(outside.runs) == 1
    cluster.delete(core("Namespace", namespace))
    inside.delete()
    inside.saying("Ready", "Its ServiceAccount went with its namespace")
    outside.gone()
    assert outside.trail[-1] == "DeletionRequested/Transition"
    inside.annotate("deletion-policy", "orphan")
    inside.gone()


def test_vaults_are_opened_and_masked_and_the_password_is_in_no_argument(
    subject, project, cluster, namespace
):
    secret = cluster.create(core("Secret", "admin", namespace, stringData={"other": "x"}))
    one = subject("Vaulted").create()
    one.saying("Ready", 'Waiting for the vault password, "vault" in the dependency admin')
    cluster.patch(secret, {"stringData": {"vault": f"{PASSWORD}\n"}})
    failed = one.saying("Ready", "failed")
    one.delete()
    assert "failed: admin ******** ******** ******** ********. " in message(failed, "Ready")
    *values, around = one.read_notes("seen")[0]
    assert values == ["t0ken-in-a-file", "in1ine-value", "r0le-value"]
    assert "PATH=" in around and "sesame" not in around
    assert not any(value in project.operator.output for value in values)


def test_check_and_the_revision_cope_with_vaults(project):
    result = statebook(project, "check")
    assert result.output == "No mistakes in Tenant, Vaulted.\n"
    for name in ("use.yml", "vars/login.yml", "roles/locked/defaults/main.yml", "files/id"):
        before = project.load().watches[1].revision
        project.write({name: (project.root / name).read_text() + "\n"})
        assert project.load().watches[1].revision != before, name
