"""The Database operator, from the API server to PostgreSQL."""

import secrets

import psycopg
import pytest
from psycopg import sql

from demo.tour import Tour
from statebook.errors import StatebookError
from statebook.testing import ApiError, condition, state

pytestmark = pytest.mark.usefixtures("operator")


@pytest.fixture
def name():
    return f"db-{secrets.token_hex(4)}"


@pytest.fixture
def apply(cluster, namespace, postgres, name):
    """Applies a Database whose owner's password is in the Secret `owner`."""
    cluster.apply([postgres.secret(), owner_secret("first-secret")], namespace)

    def apply(annotations=None, object_name=name, **spec):
        references = {
            "serverSecretRef": {"name": "postgres"},
            "passwordSecretRef": {"name": "owner"},
        }
        database = {
            "apiVersion": "db.statebook.dev/v1alpha1",
            "kind": "Database",
            "metadata": {"name": object_name, "annotations": annotations or {}},
            "spec": references | spec,
        }
        return cluster.apply(database, namespace)

    return apply


def owner_secret(password):
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "owner"},
        "stringData": {"password": password},
    }


def annotate(cluster, obj, key, value):
    return cluster.patch(obj, {"metadata": {"annotations": {f"statebook.dev/{key}": value}}})


def run_sql(postgres, template, name):
    postgres.query(sql.SQL(template).format(sql.Identifier(name)))


def oid_of(postgres, name):
    rows = postgres.query("SELECT oid FROM pg_database WHERE datname = %s", name)
    return rows[0][0] if rows else None


def log_in(postgres, name, password="first-secret"):
    return postgres.connect(dbname=name, user=name, password=password)


def has_failed(obj):
    return (condition(obj, "Ready") or {}).get("reason") == "Error"


def wait_stalled(cluster, obj):
    stalled = cluster.wait_for(obj, lambda live: condition(live, "Stalled"))
    return condition(stalled, "Stalled")["message"]


def wait_ready_after(cluster, obj, name):
    cluster.wait_until(lambda: name in map(state, cluster.history(obj)))
    return cluster.wait_ready(obj)


def test_the_demo_shows_every_working_state(cluster, postgres, namespace, capsys):
    Tour(cluster, postgres, namespace).run()
    shown = capsys.readouterr().out
    assert "shop: Initial -> Creating -> Created\n" in shown
    assert "shop: Created -> Updating -> Updated\n" in shown
    assert "ImportRequested -> Imported\n" in shown
    assert "shop: Updated -> DeletionRequested -> Deleting" in shown
    lines = [line.split() for line in shown.splitlines()]
    assert ["NAME", "STATE", "READY", "DATABASE", "OWNER", "AGE"] in lines
    assert ["shop", "Updated", "True", "shop", "shop"] in [line[:5] for line in lines]


def test_kubectl_wait_straight_after_an_edit_waits_for_that_edit(cluster, postgres, apply, name):
    database = cluster.wait_ready(apply())
    target = (f"database/{name}", "--namespace", database["metadata"]["namespace"])
    # While this lock is held the edit cannot be applied, however quick the operator is.
    with postgres.connect() as blocker, blocker.transaction():
        blocker.execute(
            sql.SQL("ALTER DATABASE {} CONNECTION LIMIT -1").format(sql.Identifier(name))
        )
        cluster.patch(database, {"spec": {"connectionLimit": 7}})
        with pytest.raises(StatebookError, match="timed out waiting"):
            cluster.kubectl("wait", "--for=condition=Ready", "--timeout=1s", *target)
    cluster.kubectl("wait", "--for=condition=Ready", "--timeout=60s", *target)
    assert postgres.query("SELECT datconnlimit FROM pg_database WHERE datname = %s", name) == [(7,)]


def test_drift_is_repaired_on_reapply_and_a_vanished_database_returns(
    cluster, postgres, apply, name
):
    database = cluster.wait_ready(apply())
    run_sql(postgres, "ALTER ROLE {} PASSWORD 'changed-by-hand'", name)
    wait_ready_after(cluster, annotate(cluster, database, "reapply-period", "1s"), "Updating")
    database = annotate(cluster, database, "reapply-period", None)
    log_in(postgres, name).close()

    run_sql(postgres, "DROP DATABASE {} WITH (FORCE)", name)
    annotate(cluster, database, "reconcile-at", "now")
    wait_ready_after(cluster, database, "Initial")
    log_in(postgres, name).close()


def test_an_existing_database_is_stalled_until_it_is_imported(cluster, postgres, apply, name):
    run_sql(postgres, "CREATE ROLE {} LOGIN PASSWORD 'theirs'", name)
    run_sql(postgres, "CREATE DATABASE {0} OWNER {0}", name)
    original = oid_of(postgres, name)
    database, rival = apply(), apply(object_name="rival", name=name)
    assert f"statebook.dev/external-id={name}" in wait_stalled(cluster, database)
    wait_stalled(cluster, rival)
    log_in(postgres, name, "theirs").close()

    annotate(cluster, database, "external-id", name)
    cluster.wait_ready(database)
    cluster.delete(rival)
    cluster.wait_gone(rival)
    log_in(postgres, name).close()
    assert oid_of(postgres, name) == original


def test_an_existing_role_can_be_imported_for_a_new_database(cluster, postgres, apply, name):
    run_sql(postgres, "CREATE ROLE {} PASSWORD 'theirs'", name)
    cluster.wait_ready(apply({"statebook.dev/external-role": name}))
    log_in(postgres, name).close()


def test_an_object_restored_from_a_backup_gets_its_database_back(cluster, postgres, apply, name):
    backup = cluster.wait_ready(apply())
    original = oid_of(postgres, name)
    cluster.delete(annotate(cluster, backup, "deletion-policy", "orphan"))
    cluster.wait_gone(backup)

    restored = cluster.wait_ready(apply(backup["metadata"]["annotations"]))
    assert state(restored) == "Imported"
    assert oid_of(postgres, name) == original
    cluster.delete(restored)
    cluster.wait_gone(restored)
    assert oid_of(postgres, name) is None


def test_hostile_text_stays_data_and_deletion_ends_sessions(cluster, postgres, apply, namespace):
    name, password = """{{ 6*7 }} "it's"; DROP ROLE x; --""", "{{ lookup('env', 'HOME') }} '\\"
    secret = cluster.apply(owner_secret(password), namespace)
    database = cluster.wait_ready(apply(name=name))
    assert database["status"]["database"] == name

    with log_in(postgres, name, password) as session:
        cluster.delete(secret)  # deletion does not need the owner's password
        cluster.delete(database)
        cluster.wait_gone(database)
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")
    assert oid_of(postgres, name) is None


def test_a_wrong_login_is_reported_and_does_not_block_deletion(cluster, postgres, apply, namespace):
    wrong = postgres.secret("wrong")
    wrong["stringData"]["password"] = "not-the-password"
    cluster.apply(wrong, namespace)
    database = apply(serverSecretRef={"name": "wrong"})
    failed = cluster.wait_for(database, has_failed)
    assert "password authentication failed" in condition(failed, "Ready")["message"]
    assert condition(failed, "Stalled") is None
    cluster.delete(database)
    cluster.wait_gone(database)


def test_a_missing_password_key_is_stalled_with_its_field(cluster, apply):
    database = apply(passwordSecretRef={"name": "owner", "key": "items"})
    assert "spec.passwordSecretRef" in wait_stalled(cluster, database)


@pytest.mark.parametrize(
    "fields", [{"name": "é" * 32}, {"owner": "x" * 64}, {"object_name": "x" * 64}, {"name": "a\nb"}]
)
def test_a_name_that_postgresql_would_alter_is_refused(apply, fields):
    with pytest.raises(ApiError, match=r"63 bytes|should match") as refusal:
        apply(**fields)
    assert refusal.value.status == 422


@pytest.mark.parametrize(
    "edit",
    [{"name": "other"}, {"name": None}, {"owner": "other"}, {"serverSecretRef": {"name": "other"}}],
)
def test_an_edit_that_would_strand_data_is_refused(cluster, apply, edit):
    database = apply({"statebook.dev/reconciliation-policy": "skip"}, name="fixed")
    with pytest.raises(ApiError, match="is immutable"):
        cluster.patch(database, {"spec": edit})
