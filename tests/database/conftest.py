import secrets

import pytest

from tests.database.objects import Object


@pytest.fixture
def new(postgres):
    def make(**fields):
        name = f"db_{secrets.token_hex(4)}"
        given = {"server": postgres.secret()["stringData"], "name": name, "holder": f"ns/{name}"}
        return Object(**{**given, **fields})

    return make


@pytest.fixture
def added(postgres):
    """The databases and roles that have appeared since the test began."""

    def everything():
        return postgres.query(
            "SELECT 'database', datname FROM pg_database UNION SELECT 'role', rolname FROM pg_roles"
        )

    before = set(everything())
    return lambda: sorted(set(everything()) - before)
