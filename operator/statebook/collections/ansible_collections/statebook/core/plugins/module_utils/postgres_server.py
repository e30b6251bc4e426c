"""A session with a PostgreSQL server: what its catalog says, and statements that change it."""

from dataclasses import dataclass
from typing import Any, LiteralString

import psycopg
from psycopg import sql

from .postgres_marker import Holder, holder_in

LOCK_SPACE = 0x5B00C
"""The first key of our advisory locks. The second is a hash of the owner role's name."""


class Refusal(Exception):
    """Trying again is of no use until a person has done what the message says."""


class NotYet(Exception):
    """It may work later with no change to the object."""


@dataclass(frozen=True)
class Entry:
    """A database or a role."""

    kind: LiteralString
    name: str
    oid: int
    comment: str
    protected: str
    """Why it is never to be imported, if so. For a role, `Steps` finds that out."""
    connectable: bool
    owner: str = ""
    connection_limit: int = -1

    @property
    def holder(self) -> Holder | None:
        return holder_in(self.comment)

    def __str__(self) -> str:
        return f'{self.kind} "{self.name}"'


_DATABASES = """
    SELECT 'database', datname, oid, coalesce(shobj_description(oid, 'pg_database'), ''),
           CASE WHEN datistemplate THEN 'it is a template'
                WHEN datname IN ('postgres', current_database())
                THEN 'it is needed to administer the server' ELSE '' END,
           datallowconn, pg_get_userbyid(datdba), datconnlimit
    FROM pg_database"""
_ROLES = """
    SELECT 'role', rolname, oid, coalesce(shobj_description(oid, 'pg_authid'), ''), '', rolcanlogin
    FROM pg_roles"""
_NEEDS_OF_A_ROLE = """
    SELECT FROM pg_shdepend WHERE refclassid = 'pg_authid'::regclass AND refobjid = %s
    AND CASE WHEN classid = 'pg_database'::regclass THEN objid ELSE dbid END <> ALL (%s::oid[])
    LIMIT 1"""


class Server:
    def __init__(self, connection: psycopg.Connection[Any], check_mode: bool = False) -> None:
        self.connection = connection
        self.check_mode = check_mode
        self.changed = False
        connection.execute("SET search_path = pg_catalog; SET lock_timeout = '30s'")
        if check_mode:
            connection.execute("SET default_transaction_read_only = on")

    def lock(self, role: str) -> None:
        """Take turns with the role's other users until the session ends.

        A killed run is one of them: its last statement may still be running on the server.
        """
        self.query("SELECT pg_advisory_lock(%s, hashtext(%s))", LOCK_SPACE, role)

    def databases(self) -> dict[str, Entry]:
        return {row[1]: Entry(*row) for row in self.query(_DATABASES)}

    def roles(self) -> dict[str, Entry]:
        return {row[1]: Entry(*row) for row in self.query(_ROLES)}

    def is_superuser(self) -> bool:
        return self.connection.info.parameter_status("is_superuser") == "on"

    def login(self) -> str:
        return str(self.query("SELECT current_user")[0][0])

    def is_needed(self, role: Entry, without: list[Entry]) -> bool:
        """Whether PostgreSQL would refuse to drop the role once those databases have gone."""
        oids = [database.oid for database in without]
        return bool(self.query(_NEEDS_OF_A_ROLE, role.oid, oids))

    def verifier(self, role: str) -> str:
        """Only a superuser may ask."""
        rows = self.query("SELECT rolpassword FROM pg_authid WHERE rolname = %s", role)
        return (rows and rows[0][0]) or ""

    def set_password(self, role: str, password: str) -> None:
        """Hashed here, so that the password never reaches the server or its log."""
        hashed = self.connection.pgconn.encrypt_password(
            password.encode(), role.encode(), b"scram-sha-256"
        )
        self.change("ALTER ROLE {} PASSWORD {}", role, sql.Literal(hashed.decode()))

    def set_comment(self, kind: LiteralString, name: str, comment: str) -> None:
        self.change("COMMENT ON {} {} IS {}", sql.SQL(kind), name, sql.Literal(comment))

    def query(self, statement: LiteralString, *params: object) -> list[tuple[Any, ...]]:
        return self.connection.execute(statement, params).fetchall()

    def change(self, template: LiteralString, *parts: str | int | sql.Composable) -> None:
        """Text among the parts is quoted as an identifier."""
        self.changed = True
        if not self.check_mode:
            quoted = (sql.Identifier(part) if isinstance(part, str) else part for part in parts)
            self.connection.execute(sql.SQL(template).format(*quoted))
