"""The module's steps against a real PostgreSQL: what they own, refuse and survive."""

import dataclasses
import itertools
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from tests.database.objects import by_hand, log_in, module, run_sql


class Crash(BaseException):
    pass


def crashes_at(statement, action):
    """Run the action, losing the connection just before its n-th statement, if it has that many."""
    execute, count = psycopg.Connection.execute, itertools.count()

    def dying(connection, *args):
        if next(count) == statement:
            connection.close()
            raise Crash
        return execute(connection, *args)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(psycopg.Connection, "execute", dying)
        try:
            action()
        except Crash:
            return True
    return False


@pytest.mark.parametrize("then", ["retry", "delete"])
def test_a_crash_anywhere_in_creation_neither_duplicates_nor_leaks(postgres, new, added, then):
    for statement in itertools.count():
        obj = new()
        if not crashes_at(statement, obj.create):
            break
        if then == "retry":
            log_in(postgres, obj.create())
            assert added() == [("database", obj.name), ("role", obj.name)]
        obj.to("absent")
        assert added() == []
    assert statement > 12


def test_a_crash_anywhere_in_deletion_leaks_nothing(new, added):
    for statement in itertools.count():
        obj = new().create()
        crashed = crashes_at(statement, lambda obj=obj: obj.to("absent"))
        obj.to("absent")
        assert added() == []
        if not crashed:
            break
    assert statement > 8


def test_a_name_taken_during_creation_is_not_adopted_or_dropped(postgres, new, added):
    obj = new()
    obj.to("staged")
    obj.external_id = obj.uid
    by_hand(postgres, obj.name)
    with pytest.raises(module.Refusal, match="lacks this object's marker"):
        obj.to("present")

    restored = obj.restored()
    with pytest.raises(module.Refusal, match="lacks this object's marker"):
        restored.to("imported", "present")
    restored.to("closed", "absent")
    assert added() == [("database", obj.name), ("role", obj.name)]
    log_in(postgres, obj, "theirs")


def test_a_database_replaced_during_the_drop_survives(postgres, new, monkeypatch):
    obj = new().create()
    close = module.Steps.close

    def close_then_replace(steps):
        close(steps)
        run_sql(postgres, "DROP DATABASE {}", obj.name)
        run_sql(postgres, "CREATE DATABASE {} OWNER {}", obj.name, obj.name)

    with monkeypatch.context() as patch, pytest.raises(module.NotYet, match="was replaced"):
        patch.setattr(module.Steps, "close", close_then_replace)
        obj.to("absent")
    obj.to("absent")
    log_in(postgres, obj)


def test_an_existing_role_is_refused_until_it_is_imported(postgres, new, added):
    obj = new()
    run_sql(postgres, "CREATE ROLE {} LOGIN PASSWORD 'theirs'", obj.name)
    with pytest.raises(module.Refusal, match=f"statebook.dev/external-role={obj.name}"):
        obj.to("staged")
    obj.to("absent")
    assert added() == [("role", obj.name)]

    obj.external_role = obj.name
    obj.to("imported")
    log_in(postgres, obj.create())


def test_of_objects_racing_for_one_name_exactly_one_wins(postgres, new, added):
    name = new().name
    rivals = [new(name=name, owner=f"{name}_{number % 2}") for number in range(4)]
    for rival in rivals:
        rival.to("staged")

    def wins(rival):
        try:
            return rival.to("present")["exists"]
        except (module.Refusal, psycopg.Error):
            return False

    with ThreadPoolExecutor() as pool:
        (winner,) = itertools.compress(rivals, list(pool.map(wins, rivals)))
    for loser in (rival for rival in rivals if rival is not winner):
        loser.external_id = name
        for state in ("staged", "present"):
            with pytest.raises(module.Refusal, match=f"belongs to Database {winner.holder}"):
                loser.to(state)
        loser.to("closed", "absent")
        with pytest.raises(module.Refusal, match=f"belongs to Database {winner.holder}"):
            loser.to("imported")
    assert added() == [("database", name), ("role", winner.owner)]
    log_in(postgres, winner)


def test_a_restored_object_takes_over_and_fences_the_old_one(postgres, new, added):
    old = new().create()
    restored = old.restored()
    restored.to("imported")
    assert restored.to("present") == {"changed": False, "exists": True}
    with pytest.raises(module.Refusal, match=f"uid {restored.uid}"):
        old.to("present")
    old.to("closed", "absent")
    log_in(postgres, restored)
    restored.to("absent")
    assert added() == []


def test_a_backup_taken_during_creation_finishes_it(postgres, new, added):
    old = new()
    old.to("staged")
    restored = old.restored()
    restored.to("imported", "imported", "present")
    assert added() == [("database", old.name), ("role", old.name)]
    log_in(postgres, restored)


@pytest.mark.parametrize("done", ["staged", "staged present", "staged present closed"])
def test_an_object_restored_with_its_status_goes_on_without_an_import(postgres, new, added, done):
    old = new()
    old.to(*done.split())
    restored = old.restored()
    assert restored.to("present", check_mode=True)["changed"]
    restored.to("staged", "present")
    assert restored.to("present") == {"changed": False, "exists": True}
    old.external_id = old.uid
    old.to("closed", "absent")
    assert added() == [("database", old.name), ("role", old.name)]
    log_in(postgres, restored)


@pytest.mark.parametrize("done", ["staged", "staged present"])
def test_an_object_restored_with_its_status_and_deleted_leaks_nothing(new, added, done):
    old = new()
    old.to(*done.split())
    old.restored().to("closed", "absent")
    assert added() == []


def test_an_id_gives_no_hold_on_the_database_of_another_name(postgres, new):
    old = new().create()
    copy = dataclasses.replace(old.restored(), holder="ns/copy")
    with pytest.raises(module.Refusal, match=f"uid {old.uid}"):
        copy.to("present")
    copy.to("closed", "absent")
    log_in(postgres, old)


def test_an_id_of_ours_never_imports_an_unmarked_database(postgres, new):
    obj = new().restored()
    by_hand(postgres, obj.name)
    with pytest.raises(module.Refusal, match=f"external-id={obj.name}"):
        obj.to("imported")


def test_import_keeps_the_comment(postgres, new):
    obj = new()
    by_hand(postgres, obj.name)
    run_sql(postgres, "COMMENT ON DATABASE {} IS 'Orders'", obj.name)
    obj.external_id = obj.name
    obj.to("imported")
    assert not obj.to("imported")["changed"]
    assert postgres.query(
        "SELECT shobj_description(oid, 'pg_database') FROM pg_database WHERE datname = %s", obj.name
    ) == [(f"Orders\nManaged by Statebook: {obj.holder} (uid {obj.uid})",)]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"name": "postgres", "external_id": "postgres"}, "never managed"),
        ({"name": "template1", "external_id": "template1"}, "never managed"),
        ({"owner": "postgres", "external_role": "postgres"}, "never managed"),
        ({"name": "nowhere", "external_id": "nowhere"}, "does not exist"),
        ({"external_id": "other"}, 'asks for database "other"'),
        ({"external_role": "other"}, "external-role must be"),
        ({}, "annotate with"),
        ({"name": "é" * 32}, "1 to 63 bytes"),
        ({"owner": "pg_monitor"}, "reserves"),
        ({"password": ""}, "missing from its Secret"),
        ({"server": {"username": "a", "password": "b"}}, "has no host"),
        ({"server": {"host": "127.0.0.1", "username": "a", "password": "b", "port": "x"}}, "port"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(new, fields, cause):
    with pytest.raises(module.Refusal, match=cause):
        new(**fields).to("imported")


def test_import_refuses_a_database_with_another_owner(postgres, new):
    obj = new(owner="someone_new")
    by_hand(postgres, obj.name)
    obj.external_id = obj.name
    with pytest.raises(module.Refusal, match=f'owned by role "{obj.name}"'):
        obj.to("imported")


@pytest.mark.parametrize("first_to_go", [0, 1])
def test_a_shared_role_goes_with_its_last_database(postgres, new, added, first_to_go):
    holder = new()
    guest = new(owner=holder.name, password=None)
    with pytest.raises(module.NotYet, match="does not exist"):
        guest.to("staged")
    both = [holder.create(), guest.create()]

    both.pop(first_to_go).to("absent")
    log_in(postgres, both[0], holder.password)
    both[0].to("absent")
    assert added() == []


def test_a_role_that_was_only_used_is_left_as_it_was(postgres, new, added):
    obj = new(password=None)
    run_sql(postgres, "CREATE ROLE {} LOGIN PASSWORD 'theirs'", obj.name)
    log_in(postgres, obj.create(), "theirs")
    obj.to("absent")
    assert added() == [("role", obj.name)]


def test_one_owner_cannot_enter_anothers_database(postgres, new):
    mine, theirs = new().create(), new().create()
    with pytest.raises(psycopg.OperationalError, match="permission denied"):
        log_in(postgres, dataclasses.replace(mine, name=theirs.name, owner=mine.name))


@pytest.mark.parametrize(
    "drift",
    [
        "ALTER ROLE {0} PASSWORD 'other'",
        "ALTER ROLE {0} PASSWORD NULL",
        "ALTER ROLE {0} NOLOGIN",
        "ALTER DATABASE {0} CONNECTION LIMIT 0",
        "ALTER DATABASE {0} ALLOW_CONNECTIONS false",
        "ALTER DATABASE {0} OWNER TO postgres",
        "ALTER DATABASE {0} OWNER TO postgres; DROP ROLE {0}",
    ],
)
def test_drift_is_seen_in_check_mode_and_repaired_outside_it(postgres, new, drift):
    obj = new().create()
    run_sql(postgres, drift, obj.name)
    assert obj.to("present", "present", check_mode=True)["changed"]
    assert not obj.to("present", "present")["changed"]
    log_in(postgres, obj)


def test_a_renamed_database_is_neither_duplicated_nor_dropped(postgres, new, added):
    obj = new().create()
    run_sql(postgres, "ALTER DATABASE {} RENAME TO {}", obj.name, f"{obj.name}_kept")
    for state in ("present", "staged"):
        with pytest.raises(module.Refusal, match="was renamed"):
            obj.to(state)
    obj.to("absent")
    assert added() == [("database", f"{obj.name}_kept"), ("role", obj.name)]


def test_the_advice_for_a_lost_marker_works(postgres, new):
    obj = new(name='lost "marker"').create()
    run_sql(postgres, "COMMENT ON DATABASE {} IS 'overwritten'", obj.name)
    with pytest.raises(module.Refusal) as refusal:
        obj.to("present")
    postgres.query(str(refusal.value).split("`")[1])
    assert obj.to("present") == {"changed": False, "exists": True}


@pytest.mark.parametrize(
    "text",
    [
        'a"; DROP DATABASE postgres; --',
        "it's 100%s {0} \\",
        "é" * 31,
        "md5" + "0" * 32,
        "ª\u00a0\xad",
    ],
)
def test_names_and_passwords_stay_data(postgres, new, added, text):
    obj = new(name=text, password=text).create()
    assert added() == [("database", text), ("role", text)]
    assert not obj.to("present")["changed"]
    log_in(postgres, obj)
    obj.to("absent")
    assert added() == []


def test_an_administrator_need_not_be_a_superuser(postgres, new, added):
    postgres.query("CREATE ROLE limited LOGIN CREATEDB CREATEROLE PASSWORD 'limited'")
    obj = new()
    obj.server |= {"username": "limited", "password": "limited"}
    obj.create()
    assert not obj.to("present", check_mode=True)["changed"]
    obj.password, obj.connection_limit = "rotated", 3
    obj.to("present")

    with postgres.connect(dbname=obj.name, user=obj.name, password="rotated") as session:
        obj.to("closed", "absent")
        with pytest.raises(psycopg.OperationalError):
            session.execute("SELECT 1")
    assert added() == [("role", "limited")]
