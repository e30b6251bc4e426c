"""A login that is no superuser, as on managed servers: nothing it needs is given away, and a step
either works or says what is missing before it changes anything."""

import secrets

import psycopg
import pytest

from statebook.local.binaries import Bundle
from statebook.local.postgres import Postgres
from tests.database.objects import by_hand, catalog, log_in, module, run_sql

OLDEST = Bundle("PostgreSQL-13", ("postgresql=13",))


@pytest.fixture(scope="module", params=["newest", pytest.param("oldest", marks=pytest.mark.long)])
def postgres(request, postgres):
    if request.param == "newest":
        yield postgres
    else:
        with Postgres(OLDEST) as oldest:
            yield oldest


@pytest.fixture
def admin(postgres):
    name = f'admin "{secrets.token_hex(4)}"'
    run_sql(postgres, "CREATE ROLE {} LOGIN CREATEDB CREATEROLE PASSWORD 'admin'", name)
    return name


@pytest.fixture
def obj(new, admin):
    obj = new()
    obj.server |= {"username": admin, "password": "admin"}
    return obj


def refusal(postgres, obj, state, error=module.NotYet):
    """The message of a step that fails, and leaves the server as it was."""
    before = catalog(postgres)
    with pytest.raises(error) as raised:
        obj.to(state)
    assert catalog(postgres) == before
    return str(raised.value)


def follow(postgres, advice):
    postgres.query(advice.split("`")[1])


@pytest.mark.parametrize(
    ("setup", "cause"),
    [
        ("ALTER ROLE {0} CREATEROLE; GRANT {0} TO {1} WITH ADMIN OPTION", "CREATEROLE"),
        ("ALTER ROLE {0} LOGIN CREATEDB", "CREATEDB"),
        ("ALTER ROLE {0} LOGIN REPLICATION", "REPLICATION"),
        ("ALTER ROLE {0} LOGIN BYPASSRLS", "BYPASSRLS"),
        ("GRANT pg_monitor TO {0}", "member of .pg_"),
        ("GRANT postgres TO {2}; GRANT {2} TO {0}", "member of .postgres"),
        ("GRANT {1} TO {0}", "member of .admin"),
        ("GRANT {2} TO {0} WITH ADMIN OPTION", "ADMIN OPTION"),
        ("GRANT {2} TO {0}; ALTER DATABASE {3} OWNER TO {2}", "which owns database"),
        ("GRANT {0} TO {1} WITH ADMIN OPTION", "group of the administrator"),
        ("GRANT {0} TO {2}; GRANT {2} TO {1}", "group of the administrator"),
        ("ALTER ROLE {0} LOGIN; ALTER DATABASE {3} OWNER TO {0}", "administrator connects to"),
        (
            "ALTER ROLE {0} LOGIN; GRANT {0} TO {1}; GRANT CONNECT ON DATABASE {3} TO {0}",
            "administrator connects to",
        ),
    ],
)
def test_a_role_with_powers_or_that_the_login_needs_is_never_imported(
    postgres, obj, admin, setup, cause
):
    obj.server["dbname"] = home = f"{obj.name}_home"
    run_sql(postgres, "CREATE DATABASE {}", home)
    roles = (obj.name, admin, f"{obj.name}_other")
    run_sql(postgres, "CREATE ROLE {0}; CREATE ROLE {2}; " + setup, *roles, home)
    obj.external_role = obj.name
    for state in ("staged", "imported"):
        with pytest.raises(module.Refusal, match=f"never managed: .*{cause}"):
            obj.to(state)
    before = catalog(postgres)
    obj.to("closed", "absent")
    assert catalog(postgres) == before


def test_a_database_does_not_bring_in_an_owner_with_powers(postgres, new):
    obj = new()
    by_hand(postgres, obj.name)
    run_sql(postgres, "ALTER ROLE {} CREATEROLE", obj.name)
    obj.external_id = obj.name
    assert "remove spec.passwordSecretRef" in refusal(postgres, obj, "imported", module.Refusal)
    obj.password = None
    obj.to("imported", "present")
    log_in(postgres, obj, "theirs")


def test_a_group_that_an_earlier_release_imported_is_left_alone(postgres, obj, admin, added):
    obj.create()
    run_sql(postgres, "ALTER ROLE {} NOLOGIN CREATEROLE", obj.name)
    assert "CREATEROLE" in refusal(postgres, obj, "present", module.Refusal)
    obj.to("closed", "absent")
    assert added() == [("role", obj.name)]


def test_our_own_role_stays_ours_when_it_is_given_lesser_powers(postgres, obj, added):
    obj.create()
    run_sql(postgres, "ALTER ROLE {0} NOLOGIN CREATEDB; GRANT pg_monitor TO {0}", obj.name)
    restored = obj.restored()
    restored.to("imported", "present")
    log_in(postgres, restored)
    restored.to("absent")
    assert added() == []


@pytest.mark.parametrize("login", ["LOGIN", "NOLOGIN"])
def test_an_ordinary_owner_is_imported_with_its_database(postgres, obj, admin, added, login):
    by_hand(postgres, obj.name)
    run_sql(postgres, f"ALTER ROLE {{}} {login}", obj.name)
    obj.external_id = obj.name
    if postgres.major_version >= 16:  # before that, CREATEROLE reached every ordinary role
        follow(postgres, refusal(postgres, obj, "imported"))
    obj.to("imported", "imported", "present")
    log_in(postgres, obj)
    obj.to("closed", "absent")
    assert added() == []


def test_a_role_that_the_login_made_by_hand_is_imported(postgres, obj, admin):
    with postgres.connect(user=admin, password="admin") as session:
        session.execute(f"CREATE ROLE {obj.name}")
    obj.external_role = obj.name
    obj.to("imported")
    log_in(postgres, obj.create())


@pytest.mark.parametrize("attribute", ["CREATEDB", "CREATEROLE", "INHERIT"])
def test_a_missing_attribute_is_named_first_or_not_needed(postgres, obj, admin, added, attribute):
    for states in (["staged", "present"], ["closed", "absent"]):
        run_sql(postgres, f"ALTER ROLE {{}} NO{attribute}", admin)
        if attribute != "INHERIT" or postgres.major_version < 16:
            follow(postgres, refusal(postgres, obj, states[0]))
        assert obj.to(*states)["exists"] == ("present" in states)
    assert added() == []


def test_a_role_that_is_only_used_must_be_granted_first(postgres, obj):
    run_sql(postgres, "CREATE ROLE {} LOGIN PASSWORD 'theirs'", obj.name)
    obj.password = None
    follow(postgres, refusal(postgres, obj, "staged"))
    log_in(postgres, obj.create(), "theirs")


@pytest.mark.parametrize("state", ["present", "absent"])
def test_a_database_that_was_given_away_must_be_given_back(postgres, obj, state):
    run_sql(postgres, "ALTER DATABASE {} OWNER TO postgres", obj.create().name)
    follow(postgres, refusal(postgres, obj, state))
    assert obj.to(state) == {"changed": True, "exists": state == "present"}


@pytest.fixture
def reader(postgres, obj):
    """Opens a session of another role in the object's database."""
    name = f"{obj.create().name}_reader"
    grants = "CREATE ROLE {0} LOGIN PASSWORD 'r'; GRANT CONNECT ON DATABASE {1} TO {0}"
    run_sql(postgres, grants, name, obj.name)
    return lambda: postgres.connect(dbname=obj.name, user=name, password="r")


@pytest.mark.parametrize("state", ["closed", "absent"])
def test_a_session_that_cannot_be_ended_leaves_the_database_open(postgres, obj, reader, state):
    with reader() as session:
        advice = refusal(postgres, obj, state)
        assert "GRANT pg_signal_backend" in advice
        session.execute("SELECT 1")
        follow(postgres, advice)
        assert not obj.to("closed", "absent")["exists"]
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")


def test_such_a_session_that_slips_in_has_it_opened_again(postgres, obj, reader, monkeypatch):
    change, sessions = module.Server.change, []

    def connect_first(server, template, *parts):
        if "ALLOW_CONNECTIONS false" in template:
            sessions.append(reader())
        change(server, template, *parts)

    monkeypatch.setattr(module.Server, "change", connect_first)
    assert "pg_signal_backend" in refusal(postgres, obj, "closed")
    sessions.pop().close()


def test_a_superusers_session_is_waited_for(postgres, obj, admin):
    run_sql(postgres, "GRANT pg_signal_backend TO {}", admin)
    with postgres.connect(dbname=obj.create().name) as session:
        assert f"pid {session.info.backend_pid}" in refusal(postgres, obj, "closed")


def test_a_template_is_not_closed_for_a_drop_that_would_fail(postgres, obj):
    run_sql(postgres, "ALTER DATABASE {} IS_TEMPLATE true", obj.create().name)
    follow(postgres, refusal(postgres, obj, "closed"))
    assert not obj.to("absent")["exists"]


def test_nor_is_a_database_with_a_subscription(postgres, obj):
    with postgres.connect(dbname=obj.create().name) as session:
        session.execute(
            "CREATE SUBSCRIPTION feed CONNECTION '' PUBLICATION p WITH (connect = false)"
        )
    assert 'subscription "feed"' in refusal(postgres, obj, "closed")


def test_a_session_on_template1_does_not_block_creation(postgres, obj):
    with postgres.connect(dbname="template1") as session:
        log_in(postgres, obj.create())
        session.execute("SELECT 1")


def test_what_was_added_to_template1_is_never_left_out(postgres, obj):
    with postgres.connect(dbname="template1") as session:
        session.execute("CREATE TABLE wanted ()")
    try:
        with postgres.connect(dbname="template1") as session:
            assert f"pid {session.info.backend_pid}" in refusal(postgres, obj, "staged")
        while postgres.query("SELECT FROM pg_stat_activity WHERE datname = 'template1'"):
            pass
        with postgres.connect(dbname=obj.create().name) as session:
            assert session.execute("SELECT count(*) FROM wanted").fetchall() == [(0,)]
    finally:
        with postgres.connect(dbname="template1") as session:
            session.execute("DROP TABLE wanted")
