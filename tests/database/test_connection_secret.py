"""A Database publishes how to reach it, and makes its owner's password when asked."""

import secrets

import psycopg
import pytest

from statebook.testing import ApiError
from tests.database.objects import run_sql
from tests.harness.objects import core

pytestmark = pytest.mark.usefixtures("operator")

WRITE = {"writeConnectionSecretToRef": {"name": "conn"}}


def database(**spec):
    spec = {"serverSecretRef": {"name": "postgres"}, **spec}
    return core("Database", "one", spec=spec) | {"apiVersion": "db.statebook.dev/v1alpha1"}


def who_can_log_in(connection):
    try:
        with psycopg.connect(connection["uri"]) as session:
            return session.execute("SELECT current_user, current_database()").fetchone()
    except psycopg.OperationalError:
        return None


def test_a_password_is_made_once_and_replaced_when_its_secret_is_deleted(
    cluster, namespace, postgres
):
    # This login cannot read password hashes, so it cannot see that the role's is out of date.
    admin, name = f"admin{secrets.token_hex(4)}", f"a/b @{{{{ {secrets.token_hex(4)} }}}}"
    run_sql(postgres, "CREATE ROLE {} LOGIN CREATEDB CREATEROLE PASSWORD 'admin'", admin)
    server = postgres.secret()
    server["stringData"] |= {"username": admin, "password": "admin"}
    cluster.apply(server, namespace)
    one = cluster.wait_ready(
        cluster.create(database(name=name, generatePassword=True, **WRITE), namespace)
    )
    first = cluster.connection(one)
    assert (who_can_log_in(first), len(first["password"])) == ((name, name), 32)
    assert (first["host"], first["port"]) == (postgres.host, str(postgres.port))
    cluster.wait_ready(cluster.patch(one, {"spec": {"connectionLimit": 5}}))
    assert cluster.connection(one) == first
    cluster.delete(core("Secret", "conn", namespace))
    cluster.wait_until(lambda: who_can_log_in(cluster.connection(one)))
    assert who_can_log_in(first) is None
    cluster.delete(one)
    cluster.wait_gone(one)
    assert cluster.get("Secret", "conn", namespace) is None


@pytest.mark.long
def test_a_given_password_is_published_as_it_is(cluster, namespace, postgres):
    name, password = f"db{secrets.token_hex(4)}", "p@ss/w:rd {{ 1 }} é"
    owner = core("Secret", "owner", stringData={"password": password})
    cluster.apply([postgres.secret(), owner], namespace)
    given = database(name=name, passwordSecretRef={"name": "owner"}, **WRITE)
    found = cluster.connection(cluster.wait_ready(cluster.create(given, namespace)))
    assert (found["password"], who_can_log_in(found)) == (password, (name, name))


def test_a_password_is_made_only_if_it_can_be_kept_and_none_is_given(cluster, namespace):
    with pytest.raises(ApiError, match="needs writeConnectionSecretToRef"):
        cluster.create(database(generatePassword=True), namespace)
    both = database(generatePassword=True, passwordSecretRef={"name": "a"}, **WRITE)
    with pytest.raises(ApiError, match="does not go with passwordSecretRef"):
        cluster.create(both, namespace)
