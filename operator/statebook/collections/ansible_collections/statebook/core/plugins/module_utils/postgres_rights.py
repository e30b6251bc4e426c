"""What a login that is no superuser needs, checked before a step changes anything.

A missing right is `NotYet`, so the step goes on by itself once it was granted.
"""

from typing import LiteralString

from psycopg import sql

from .postgres_server import Entry, NotYet, Server

_LOGIN = """
    SELECT rolname, rolcreatedb, rolcreaterole, rolinherit
    FROM pg_roles WHERE rolname = current_user"""
_OTHERS_SESSIONS = """
    SELECT pid, rolname, rolsuper FROM pg_stat_activity JOIN pg_roles ON oid = usesysid
    WHERE datid = %s
    AND (rolsuper OR NOT (pg_has_role(oid, 'USAGE') OR pg_has_role('pg_signal_backend', 'USAGE')))
    ORDER BY rolsuper DESC"""


class Rights:
    """The login's rights over one owner role and its database."""

    def __init__(self, server: Server, owner: str) -> None:
        self._server, self._owner = server, owner
        self._joined = False  # which the server cannot tell us in check mode
        # PostgreSQL 16 tied CREATEROLE to ADMIN OPTION, and moved INHERIT to each grant.
        self._per_grant = server.connection.info.server_version >= 160000
        self._options: LiteralString = " WITH INHERIT TRUE, SET TRUE" if self._per_grant else ""

    def require(self, database: Entry | None, manages_role: bool) -> None:
        """Fail with the statements that would give the login all that it lacks."""
        if self._server.is_superuser():
            return
        ((login, creates_databases, creates_roles, inherits),) = self._server.query(_LOGIN)
        lacks: list[LiteralString] = []
        if not creates_databases:
            lacks.append("ALTER ROLE {login} CREATEDB")
        if manages_role and not creates_roles:
            lacks.append("ALTER ROLE {login} CREATEROLE")
        administers = self._has(self._owner, "MEMBER WITH ADMIN OPTION")
        if manages_role and self._per_grant and administers is False:
            lacks.append("GRANT {owner} TO {login} WITH ADMIN TRUE, INHERIT FALSE, SET FALSE")
        if not (acts := self._acts_as_owner()):
            if not (inherits or self._per_grant):
                lacks.append("ALTER ROLE {login} INHERIT")
            if acts is False and not manages_role:
                lacks.append("GRANT {owner} TO {login}" + self._options)
        if database and database.owner != self._owner and not self._has(database.owner, "USAGE"):
            lacks.append("ALTER DATABASE {database} OWNER TO {login}")
        if lacks:
            names = {"login": login, "owner": self._owner, "database": database and database.name}
            raise self._ask_for("the login lacks rights", "; ".join(lacks), **names)

    def join_owner(self) -> bool:
        """Only a member that inherits may act for the owner. For a role that the object manages.

        Returns whether the login had to join.
        """
        if self._server.is_superuser() or self._joined or self._acts_as_owner():
            return False
        self._server.change("GRANT {} TO CURRENT_USER" + self._options, self._owner)
        self._joined = True
        return True

    def require_to_end_sessions(self, database: Entry) -> None:
        if self._server.is_superuser():
            return
        for pid, role, is_superuser in self._server.query(_OTHERS_SESSIONS, database.oid):
            if self._joined and role == self._owner:
                continue
            problem = f'the login may not end the session of "{role}" (pid {pid}) in {database}'
            if is_superuser:
                raise NotYet(f"{problem}. Only a superuser can, so close that session")
            login = self._server.query(_LOGIN)[0][0]
            raise self._ask_for(problem, "GRANT pg_signal_backend TO {l}" + self._options, l=login)

    def _acts_as_owner(self) -> bool | None:
        inherits = self._has(self._owner, "USAGE")
        return inherits and (not self._per_grant or self._has(self._owner, "SET"))

    def _has(self, role: str, privilege: str) -> bool | None:
        """None if there is no such role."""
        ask = "SELECT pg_has_role(oid, %s) FROM pg_roles WHERE rolname = %s"
        rows = self._server.query(ask, privilege, role)
        return rows[0][0] if rows else None

    def _ask_for(self, problem: str, template: LiteralString, **names: str | None) -> NotYet:
        quoted = {key: sql.Identifier(name) for key, name in names.items() if name}
        statements = sql.SQL(template).format(**quoted).as_string(self._server.connection)
        return NotYet(f"{problem}. Have a superuser run `{statements}`")
