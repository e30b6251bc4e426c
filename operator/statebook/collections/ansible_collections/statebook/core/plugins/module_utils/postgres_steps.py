"""The steps in the life of a database and its owner role.

Guarantees, with a crash between any two statements:
- Nothing of ours exists without proof that it is ours. CREATE DATABASE cannot share a transaction
  with a comment, so the database is made under a private name that holds the object's uid. One
  transaction then gives it its real name, its marker and its role.
- Nothing is dropped by a name that someone else could have taken meanwhile. The database goes back
  to a private name first, in a transaction that checks its identity.
- Every step can be repeated.
- A step that the login lacks the rights to finish changes nothing.

Assumes that objects which share a role reach the server through the same `dbname`, because
advisory locks are per database.
"""

from contextlib import suppress
from dataclasses import replace

import psycopg

from .postgres_catalog import NEW, Catalog
from .postgres_claim import Claim
from .postgres_marker import LEFT_BEHIND, marked
from .postgres_powers import power_of
from .postgres_rights import Rights
from .postgres_scram import verifies
from .postgres_server import Entry, NotYet, Refusal, Server
from .postgres_template import free_template

_BARS_TO_A_DROP = """
    SELECT 'drop its subscription "' || subname || '"' FROM pg_subscription WHERE subdbid = %s
    UNION ALL
    SELECT 'end its prepared transaction "' || gid || '"' FROM pg_prepared_xacts WHERE database = %s
    UNION ALL
    SELECT format('run `ALTER DATABASE %%I IS_TEMPLATE false`', datname)
    FROM pg_database WHERE oid = %s AND datistemplate"""


def staged_name(uid: str) -> str:
    return f"statebook-new-{uid}"


def doomed_name(uid: str) -> str:
    return f"statebook-old-{uid}"


class Steps:
    """It reads the catalog once and notes each change there, so that check mode sees the same."""

    def __init__(self, server: Server, claim: Claim) -> None:
        self.server = server
        self.claim = claim
        server.lock(claim.owner)
        self.catalog = Catalog(server.databases(), server.roles())
        self.databases, self.roles = self.catalog.databases, self.catalog.roles
        if role := self.roles.get(claim.owner):
            power = power_of(server, role.name, claim.name, marked=claim.inherits(role))
            self.roles[role.name] = replace(role, protected=power)
        self.rights = Rights(server, claim.owner)
        self._password_is_set = False

    @property
    def exists(self) -> bool:
        return self.claim.holds(self.databases.get(self.claim.name))

    def stage(self) -> None:
        """If both names are free, create the database under its private name."""
        database = self.claim.ours_or_free(self.databases, self.claim.name)
        self._check_role()
        if database is None and self._staged() is None:
            staged = staged_name(self.claim.holder.uid)
            self.rights.require(None, manages_role=self.claim.password is not None)
            create = "CREATE DATABASE {} TEMPLATE {} ALLOW_CONNECTIONS false"
            self.server.change(create, staged, free_template(self.server))
            self.catalog.add(Entry("database", staged, NEW, "", "", False, self.server.login()))

    def converge(self, only_drift: bool) -> None:
        """Publish a staged database, and make it and its role match. Never creates a database.

        `only_drift` is for check mode. It leaves out what a login that is no superuser does anyway.
        """
        database = self.claim.ours_or_free(self.databases, self.claim.name)
        if database := database or self._staged():
            self._check_role()
            self._converge(database, only_drift)

    def adopt(self, external_id: str | None, external_role: str | None) -> None:
        """Mark an existing database, its role or both as ours."""
        claim, role = self.claim, self.roles.get(self.claim.owner)
        if not (external_id or external_role):
            raise Refusal("to import, annotate with statebook.dev/external-id or external-role")
        if external_role and (external_role != claim.owner or role is None):
            raise Refusal(f'external-role must be "{claim.owner}", and that role must exist')
        database = None
        if external_id and not self._resume_creation(external_id):
            database = claim.database_to_import(self.databases, external_id)
        taken = [database] if database else []
        asked_for = external_role or (external_id == claim.name and claim.password is not None)
        if role and (asked_for or claim.inherits(role)):
            claim.check_importable(role)
            taken.append(role)
        self.rights.require(database, manages_role=role in taken)
        with self.server.connection.transaction():
            if role in taken:
                self._join_owner()
            for entry in taken:
                self._mark(entry, claim.holder.marker)
            if role in taken and claim.password and not self.server.is_superuser():
                self._set_password(claim.password)

    def close(self) -> None:
        """Turn new sessions away from our database, and end those that it has."""
        if not self.exists:
            return
        database = self.databases[self.claim.name]
        self._check_drop(database)
        if database.connectable and database.connection_limit != -2:  # -2: half dropped
            self.server.change("ALTER DATABASE {} ALLOW_CONNECTIONS false", database.name)
            try:
                self.rights.require_to_end_sessions(database)
            except NotYet:  # that session began after the first check
                self.server.change("ALTER DATABASE {} ALLOW_CONNECTIONS true", database.name)
                raise
            self.catalog.remark(self.catalog.edit(database, connectable=False), "its sessions end")
        if not self.server.check_mode:
            self.server.query(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
                "WHERE datid = %s AND usesysid IS NOT NULL",
                database.oid,
            )

    def drop(self) -> None:
        """Drop what is ours, and leave the rest."""
        private = (*map(staged_name, self.claim.uids), *map(doomed_name, self.claim.uids))
        dropped = [self.databases[name] for name in private if name in self.databases]
        for database in dropped:
            self._drop_database(database, database.name)
        if self.exists:
            self.close()
            dropped.append(database := self.databases[self.claim.name])
            self._doom(database)
            self._drop_database(database, doomed_name(self.claim.holder.uid))
        role = self.server.roles().get(self.claim.owner)
        # Its powers were read when the step began, and its marker is read again now.
        if role and self._drops(role) and self._drops(self.roles.get(role.name)):
            self._drop_role(role, dropped)

    def _drop_database(self, database: Entry, present_name: str) -> None:
        self.server.change("DROP DATABASE {} WITH (FORCE)", present_name)
        self.catalog.remove(database)

    def _drop_role(self, role: Entry, dropped: list[Entry]) -> None:
        if not (self.server.check_mode and self.server.is_needed(role, without=dropped)):
            with suppress(psycopg.errors.DependentObjectsStillExist):  # it has just come into use
                self.server.change("DROP ROLE {}", role.name)
                return self.catalog.remove(role)
        self._mark(role, LEFT_BEHIND)
        return None

    def _staged(self) -> Entry | None:
        names = map(staged_name, self.claim.uids)
        return next((self.databases[name] for name in names if name in self.databases), None)

    def _drops(self, role: Entry | None) -> bool:
        if role is None or role.protected:
            return False
        return self.claim.holds(role) or LEFT_BEHIND in role.comment.splitlines()

    def _check_drop(self, database: Entry) -> None:
        """A database that could not be dropped afterwards is not closed."""
        for (fix,) in self.server.query(_BARS_TO_A_DROP, database.oid, database.name, database.oid):
            raise NotYet(f"PostgreSQL would refuse to drop {database}: {fix}")
        drops_role = self._drops(self.roles.get(self.claim.owner))
        self.rights.require(database, manages_role=drops_role)
        with self.server.connection.transaction():
            if drops_role:
                self._join_owner()
            self.rights.require_to_end_sessions(database)

    def _resume_creation(self, external_id: str) -> bool:
        """Whether the id is of a database that is yet to be published, as in an early backup."""
        uid = self.claim.holder.uid
        if external_id == uid or staged_name(uid) in self.databases:
            return True
        if staged := self.databases.get(staged_name(external_id)):
            self.server.change("ALTER DATABASE {} RENAME TO {}", staged.name, staged_name(uid))
            self.catalog.edit(staged, name=staged_name(uid))
        return staged is not None

    def _check_role(self) -> None:
        if self.claim.password is not None:
            self.claim.ours_or_free(self.roles, self.claim.owner)
        elif self.claim.owner not in self.roles:
            raise NotYet(
                f'role "{self.claim.owner}" does not exist. '
                "Create it, or set spec.passwordSecretRef to have it created"
            )

    def _converge(self, database: Entry, only_drift: bool) -> None:
        claim, change = self.claim, self.server.change
        if not only_drift:
            self.rights.require(database, manages_role=claim.password is not None)
        with self.server.connection.transaction():
            if claim.password is not None:
                self._converge_role(claim.password, only_drift)
            if database.holder != claim.holder:
                database = self._mark(database, claim.holder.marker)
            if database.name != claim.name:
                change("REVOKE ALL ON DATABASE {} FROM PUBLIC", database.name)
                self.catalog.remark(database, "PUBLIC loses all its rights")
                change("ALTER DATABASE {} RENAME TO {}", database.name, claim.name)
            if database.owner != claim.owner:
                change("ALTER DATABASE {} OWNER TO {}", claim.name, claim.owner)
            if not database.connectable or database.connection_limit != claim.connection_limit:
                change(
                    "ALTER DATABASE {} ALLOW_CONNECTIONS true CONNECTION LIMIT {}",
                    claim.name,
                    claim.connection_limit,
                )
        wanted = {"name": claim.name, "owner": claim.owner, "connectable": True}
        self.catalog.edit(database, connection_limit=claim.connection_limit, **wanted)

    def _converge_role(self, password: str, only_drift: bool) -> None:
        server, name = self.server, self.claim.owner
        role = self.roles.get(name)
        if role is None:
            server.change("CREATE ROLE {} LOGIN", name)
            role = self.catalog.add(Entry("role", name, NEW, "", "", connectable=True))
        elif not role.connectable:
            server.change("ALTER ROLE {} LOGIN", name)
            role = self.catalog.edit(role, connectable=True)
        if role.holder != self.claim.holder:
            self._mark(role, self.claim.holder.marker)
        if not only_drift:
            self._join_owner()
        if server.is_superuser():
            stale = not (self._password_is_set or verifies(server.verifier(name), password))
        else:  # we cannot tell, so it is never drift, and is set whenever we write
            stale = not only_drift
        if stale:
            self._set_password(password)

    def _set_password(self, password: str) -> None:
        self.server.set_password(self.claim.owner, password)
        self._password_is_set = True
        role = self.roles[self.claim.owner]
        known = self.server.is_superuser() or role.oid == NEW
        doubt = "its password is set, and only a superuser could tell whether it differs"
        self.catalog.remark(role, "it gets a new password" if known else doubt)

    def _join_owner(self) -> None:
        if self.rights.join_owner():
            self.catalog.remark(self.roles[self.claim.owner], "the login becomes a member")

    def _doom(self, database: Entry) -> None:
        doomed = doomed_name(self.claim.holder.uid)
        with self.server.connection.transaction():
            self.server.change("ALTER DATABASE {} RENAME TO {}", database.name, doomed)
            if not self.server.check_mode and self.server.databases()[doomed].oid != database.oid:
                raise NotYet(f"{database} was replaced while it was being dropped")

    def _mark(self, entry: Entry, marker: str) -> Entry:
        if (comment := marked(entry.comment, marker)) == entry.comment:
            return entry
        self.server.set_comment(entry.kind, entry.name, comment)
        return self.catalog.edit(entry, comment=comment)
