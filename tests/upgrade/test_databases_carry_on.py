"""Only the image is replaced: the present Database playbooks get the release's CRD and roles."""

import secrets
from types import SimpleNamespace

import pytest
import yaml

from statebook.testing import state
from tests.database.test_connection_secret import WRITE, who_can_log_in
from tests.harness.objects import core, says
from tests.harness.project import Project, Subject, bundled_watch
from tests.production.installing import manifests, token, write_kubeconfig
from tests.production.replicas import metric

pytestmark = pytest.mark.long


def test_it_stays_as_it_is_and_gets_a_connection_secret_once_it_may(
    release, start_release, start_operator, cluster, namespace, postgres, tmp_path
):
    old, new = tmp_path / "old", Project(tmp_path / "new")
    release.statebook("init", "old", "--from", "database", cwd=tmp_path)
    new.copy_bundled("playbooks/database")
    new.write({"watches.yaml": yaml.safe_dump([bundled_watch("Database")])})
    new.copy_bundled("crds")
    where = ("--name", new.name, "--watch-namespace", namespace)
    printed = release.statebook("manifests", "--image", "example.com/op:1", *where, cwd=old)
    installed = [obj for obj in yaml.safe_load_all(printed) if obj["kind"] != "Deployment"]
    cluster.apply(installed)
    owner = core("Secret", "owner", stringData={"password": "first-secret"})
    cluster.apply([postgres.secret(), owner], namespace)

    name, flags = f"db-{secrets.token_hex(4)}", ("--namespace", namespace)
    project = SimpleNamespace(cluster=cluster, group="db.statebook.dev", notes=tmp_path)
    one, other = (Subject(project, "Database", namespace, name + x, "v1alpha1") for x in "ab")
    spec = {"serverSecretRef": {"name": "postgres"}, "passwordSecretRef": {"name": "owner"}}

    def upstream(subject):
        query = """SELECT d.oid, datconnlimit, rolpassword FROM pg_database d
            JOIN pg_authid r ON r.oid = datdba WHERE datname = %s"""
        return postgres.query(query, subject.name)

    running = start_release(old / "watches.yaml", *flags)
    for each in (one, other):
        each.create(spec)
    before, _ = one.ready(), other.ready()
    assert running.stop() == 0
    made = upstream(one)

    kubeconfig = write_kubeconfig(cluster, tmp_path / "kubeconfig", token(cluster, installed))
    operator = start_operator(new.watches_file, *flags, kubeconfig=kubeconfig)
    # The playbooks are new, so each object goes through Updating once.
    for each in (one, other):
        each.until(lambda obj: state(obj) == "Updated")
    assert says(one.looked_at(), "Ready") == says(before, "Ready")
    assert metric(operator, "statebook_runs_total") == 4
    assert upstream(one) == made
    assert "missing permission to create, patch, delete secrets" in operator.output
    other.edit(connectionLimit=7)
    other.ready()
    assert upstream(other)[0][1] == 7
    other.delete()
    other.gone()
    assert upstream(other) == []

    present = [obj for obj in manifests(new.watches_file, *where) if obj["kind"] != "Deployment"]
    cluster.apply([obj for obj in present if obj["kind"] == "CustomResourceDefinition"])
    cluster.wait_until(lambda: WRITE.keys() <= one.edit(**WRITE)["spec"].keys())
    one.saying("Ready", "cannot write the connection Secret")
    cluster.apply(present)
    assert who_can_log_in(cluster.connection(one.ready())) == (one.name, one.name)
    assert upstream(one) == made
    one.delete()
    one.gone()
