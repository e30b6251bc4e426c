"""Dependencies under the generated roles and under poorer ones, and with the operator away."""

import pytest
from typer.testing import CliRunner

from statebook.cli import app
from statebook.lifecycle.related import user_groups
from tests.harness.objects import core, is_true, record, says
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states
from tests.production.installing import manifests, of_kind, token, write_kubeconfig
from tests.production.replicas import metric

pytestmark = pytest.mark.long

KEY = {"kind": "Secret", "nameFrom": "spec.key", "optional": True}
OPTIONAL = {"optional": True, "protect": "always"}


def declare(project, **dependencies):
    tenant = {"states": states(*BASIC), "dependencies": dependencies}
    project.declare({"Tenant": tenant, "Landlord": {"states": states(*BASIC)}})


@pytest.fixture
def project(new_project):
    return new_project({kind: {"states": states(*BASIC)} for kind in ("Tenant", "Landlord")})


@pytest.fixture
def landlord(project):
    kind = {"apiVersion": f"{project.group}/v1", "kind": "Landlord", "nameFrom": "spec.landlord"}
    return kind | OPTIONAL | {"waitFor": "Ready"}


@pytest.fixture
def grant(project, cluster, namespace, tmp_path):
    """Installs the roles of watches.yaml as it is now. Returns the operator's kubeconfig."""
    home = cluster.create(core("Namespace", f"{namespace}-op"))["metadata"]["name"]

    def grant():
        objects = manifests(
            project.watches_file, "--namespace", home, "--watch-namespace", namespace
        )
        cluster.apply([obj for obj in objects if obj not in of_kind(objects, "Deployment")])
        return write_kubeconfig(cluster, tmp_path / "config", token(cluster, objects), home)

    return grant


@pytest.fixture
def command(project, control_plane, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    monkeypatch.chdir(project.root)
    return lambda *words: CliRunner().invoke(app, words, catch_exceptions=True).output


def test_two_shards_with_the_generated_roles_clean_up_in_order(
    project, landlord, grant, subject, cluster, namespace, start_operator, command
):
    admin = {"kind": "ConfigMap", "name": "admin", "operatorNamespace": True, "protect": "always"}
    declare(project, landlord=landlord, key=KEY | {"protect": "namespace"}, admin=admin)
    config, flags = grant(), (QUICK_RETRIES, f"--namespace={namespace}")
    shards = [
        start_operator(project.watches_file, *flags, f"--shard={n}/2", kubeconfig=config)
        for n in range(2)
    ]
    shared = cluster.create(core("ConfigMap", "admin", f"{namespace}-op"))
    key, parent = cluster.create(core("Secret", "key", namespace)), subject("Landlord").create()
    tenants = [
        subject("Tenant", f"t{n}").create({"landlord": "one", "key": "key"}) for n in range(4)
    ]
    gate = tenants[0].cue("DeletionRequested", gated=True)
    for tenant in tenants:
        tenant.ready()
    told = command("explain", "tenant/t0", "-n", namespace)
    assert "landlord: Landlord one, found, Ready, protected" in told
    assert "admin: ConfigMap admin, not checked" in told and "held back" not in told

    # The Roles would go with the namespace, so its content is deleted instead.
    for obj in (parent.obj, *(each.obj for each in tenants), key):
        cluster.delete(obj)
    parent.saying("Ready", f"users to be deleted: Tenant {namespace}/t0.")
    assert len(parent.runs) == 1 and cluster.get(key)
    cluster.wait_until(lambda: metric(shards[0], "statebook_held_dependencies", kind="Tenant") == 2)
    gate.open()
    parent.gone()
    cluster.wait_gone(key)
    cluster.wait_for(shared, lambda obj: not user_groups(obj))
    assert all(each.trail[1:] == ["DeletionRequested/Transition"] for each in (*tenants, parent))
    assert not [
        line for shard in shards for line in shard.output.splitlines() if "forbidden" in line
    ]
    assert "missing permission" not in shards[0].output


def test_roles_from_before_run_no_settled_object_and_stall_only_those_that_need_more(
    project, grant, subject, cluster, namespace, start_operator
):
    declare(project, key=KEY)
    config, flags = grant(), (QUICK_RETRIES, f"--namespace={namespace}")
    operator = start_operator(project.watches_file, *flags, kubeconfig=config)
    key = cluster.create(core("Secret", "key", namespace))
    settled = subject("Tenant", "settled").create({"key": "key"})
    before = settled.ready()
    operator.stop()

    front = {"apiVersion": "v1", "kind": "Service", "nameFrom": "spec.front", "optional": True}
    kept = KEY | OPTIONAL | {"nameFrom": "spec.kept"}
    declare(project, key=KEY | {"protect": "namespace"}, front=front, kept=kept)
    operator.start()
    assert "missing permission to patch secrets" in operator.output
    cluster.create(core("Service", "front", namespace, spec={"ports": [{"port": 80}]}))
    blind = subject("Tenant", "blind").create({"front": "front"})
    strict = subject("Tenant", "strict").create({"kept": "key"})
    assert "cannot get resource" in says(
        blind.saying("Stalled", "Cannot read the Service"), "Ready"
    )
    strict.saying("Stalled", 'cannot patch resource "secrets"')
    subject("Tenant", "new").create({"key": "key"}).ready()
    settled.event("NotProtected")
    assert record(settled.looked_at())["tracker"] == record(before)["tracker"]

    grant()
    for each in (blind, strict):
        each.until(lambda obj: is_true(obj, "Ready"))
    assert user_groups(cluster.get(key)) and len(settled.runs) == 1


def test_what_an_absent_operator_left_is_freed_by_its_return_or_by_release(
    project, landlord, subject, cluster, namespace, start_operator, command
):
    declare(project, key=KEY | OPTIONAL, landlord=landlord)
    operator = start_operator(project.watches_file, QUICK_RETRIES)
    keys = {name: cluster.create(core("Secret", name, namespace)) for name in "abc"}
    named = {"forced": "a", "first": "b", "second": "b", "stays": "c"}
    tenants = {name: subject("Tenant", name).create({"key": key}) for name, key in named.items()}
    for tenant in tenants.values():
        tenant.ready()
    operator.kill()
    for name in ("forced", "first", "second"):
        tenants[name].delete()
    tenants["forced"].patch(metadata={"finalizers": None})

    def release(*target):
        return command("release", *target, "-n", namespace, "--yes")

    assert "Freed" not in release("tenant/first")
    assert f"Freed secrets {namespace}/b." in release("tenant", "--all")
    assert [bool(user_groups(cluster.get(key))) for key in keys.values()] == [True, False, True]
    operator.start()
    cluster.wait_for(keys["a"], lambda obj: not user_groups(obj))
    operator.stop()
    assert "no longer kept for: tenants." in release("secret", "--all")
    assert not cluster.get(keys["c"])["metadata"].keys() & {"finalizers", "annotations"}


def test_the_cluster_shows_the_mistakes_about_kinds_of_other_projects(
    project, new_project, command
):
    theirs = new_project({"Issuer": {"states": states("Initial")}})
    issuer = {"apiVersion": f"{theirs.group}/v1", "kind": "Issuer", "name": "a"}
    declare(project, a=issuer | {"fields": ["data.a"]}, b=issuer | {"kind": "Isuer"})
    told = command("check", "--cluster")
    assert "the dependency b of Tenant is a Isuer" in told
    assert "the dependency a of Tenant: the CRD of Issuer has no field data.a" in told
