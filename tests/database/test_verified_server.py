"""`ca.crt` in the server's Secret says whom to trust."""

import os
from pathlib import Path

import psycopg
import pytest

from statebook.local.credentials import Credentials
from tests.database.objects import module


@pytest.fixture(scope="module")
def authority(postgres, tmp_path_factory):
    """The server speaks TLS, with a certificate for 127.0.0.1 that is its own authority."""
    made = Credentials.create(tmp_path_factory.mktemp("tls"))
    data = Path(postgres.query("SHOW data_directory")[0][0])
    for source in (made.certificate, made.key):
        (data / source.name).write_bytes(source.read_bytes())
        (data / source.name).chmod(0o600)
        os.chown(data / source.name, data.stat().st_uid, -1)

    def switch(value):
        postgres.query(f"ALTER SYSTEM SET ssl = {value}")
        postgres.query("SELECT pg_reload_conf()")
        while postgres.query("SHOW ssl") != [(value,)]:
            pass

    switch("on")
    yield made.certificate
    switch("off")


@pytest.mark.parametrize("sslmode", ["verify-full", "verify-ca"])
def test_only_a_server_that_the_authority_signed_is_trusted(new, authority, tmp_path, sslmode):
    obj = new()
    stranger = Credentials.create(tmp_path).certificate.read_text()
    obj.server |= {"sslmode": sslmode, "ca.crt": stranger}
    with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
        obj.to("staged")
    obj.server["ca.crt"] = authority.read_text()
    assert obj.to("staged", "present")["exists"]


@pytest.mark.parametrize("sslmode", ["", "prefer", "require"])
def test_a_secret_that_asks_for_no_check_may_hold_any_authority(new, authority, tmp_path, sslmode):
    """Release 0.1.0 ignored the key, and a Secret that another tool wrote often has one."""
    obj = new()
    obj.server |= {"sslmode": sslmode}
    obj.server["ca.crt"] = Credentials.create(tmp_path).certificate.read_text()
    assert obj.to("staged")["changed"]


def test_without_one_the_systems_authorities_are_trusted(new, authority, monkeypatch):
    obj = new()
    obj.server["sslmode"] = "verify-full"
    monkeypatch.setenv("SSL_CERT_FILE", str(authority))
    assert obj.to("staged")["changed"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"ca.crt": "LS0tLS1CRUdJTg=="}, "ca.crt .* PEM"), ({"sslmode": "verify-ca"}, "no ca.crt")],
)
def test_an_authority_that_is_unreadable_or_missing_is_named(new, keys, cause):
    obj = new()
    obj.server |= {"sslmode": "verify-full"} | keys
    with pytest.raises(module.Refusal, match=cause):
        obj.to("staged")


@pytest.mark.long
def test_the_playbooks_pass_it_on(operator, cluster, postgres, namespace, authority, new):
    secret = postgres.secret()
    secret["stringData"] |= {"sslmode": "verify-full", "ca.crt": authority.read_text()}
    spec = {"serverSecretRef": {"name": "postgres"}, "name": new().name, "owner": "postgres"}
    kind = {"apiVersion": "db.statebook.dev/v1alpha1", "kind": "Database"}
    database = kind | {"metadata": {"name": "verified"}, "spec": spec}
    cluster.wait_ready(cluster.apply([secret, database], namespace)[1])
