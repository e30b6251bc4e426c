"""In check mode the steps store nothing, and have the diffs of the real steps that follow."""

import dataclasses
import secrets

import pytest

from tests.database.objects import by_hand, catalog, module, run_sql


@pytest.fixture(params=["superuser", "limited"])
def obj(request, new, postgres):
    obj = new()
    if request.param == "limited":
        admin = f"admin_{secrets.token_hex(4)}"
        run_sql(postgres, "CREATE ROLE {} LOGIN CREATEDB CREATEROLE PASSWORD 'login-4711'", admin)
        obj.server |= {"username": admin, "password": "login-4711"}
    return obj


@pytest.fixture
def foretold(postgres):
    """Previews the states twice, reaches them, and returns the lines that their diffs add."""

    def foretold(obj, *states):
        def play(check_mode):
            options = dataclasses.asdict(obj) | {"preview": True}
            return [
                module.run(options | {"state": state, "pretended": states[:n]}, check_mode, True)
                for n, state in enumerate(states)
            ]

        before = catalog(postgres)
        first, second = play(True), play(True)
        assert catalog(postgres) == before
        assert first == second == play(False)
        assert all(step["changed"] == bool(step["diff"]) for step in first)
        assert not obj.password or obj.password not in str(first)
        return [
            line
            for step in first
            for diff in step["diff"]
            for line in diff["after"].splitlines() or [f"drop {diff['before_header']}"]
            if line not in diff["before"].splitlines()
        ]

    return foretold


def test_creation_update_and_deletion(obj, foretold):
    assert {f"owner: {obj.name}", "it gets a new password"} <= {*foretold(obj, "staged", "present")}
    obj.connection_limit = 7
    assert "connection limit: 7" in foretold(obj, "present")
    dropped = foretold(obj, "closed", "absent")
    assert dropped[-2:] == [f'drop database "{obj.name}"', f'drop role "{obj.name}"']


def test_drift(obj, foretold, postgres):
    obj.create()
    run_sql(postgres, "ALTER ROLE {} NOLOGIN", obj.name)
    run_sql(postgres, "ALTER DATABASE {} ALLOW_CONNECTIONS false", obj.name)
    assert {"can log in: yes", "allows connections: yes"} <= {*foretold(obj, "present")}


def test_a_password_shows_only_when_it_differs(new, foretold):
    obj = new().create()
    assert foretold(obj, "present") == []
    obj.password = "another"
    assert foretold(obj, "present") == ["it gets a new password"]


def test_an_import(new, foretold, postgres):
    obj = new()
    by_hand(postgres, obj.name)
    obj.external_id = obj.name
    marker = f"comment: Managed by Statebook: {obj.holder} (uid {obj.uid})"
    assert foretold(obj, "imported", "present") == [marker, marker, "it gets a new password"]


def test_an_import_of_only_the_role(new, foretold, postgres):
    obj = new()
    run_sql(postgres, "CREATE ROLE {} LOGIN", obj.name)
    obj.external_role = obj.name
    assert f"name: {obj.name}" in foretold(obj, "imported", "staged", "present")


def test_a_restored_object(obj, foretold):
    assert foretold(obj.create().restored(), "imported", "present")


def test_a_role_in_use_is_shown_to_stay(obj, new, foretold):
    obj.create()
    new(server=obj.server, owner=obj.name, password=None).create()
    assert f'drop role "{obj.name}"' not in foretold(obj, "closed", "absent")
