"""Which template a new database is copied from."""

import psycopg

from .postgres_server import NotYet, Server

_SESSIONS = """
    SELECT pid FROM pg_stat_activity
    WHERE datname = 'template1' AND usesysid IS NOT NULL AND pid <> pg_backend_pid()"""
# What initdb made has an oid below 16384, and has its first grants in pg_init_privs.
_IS_CUSTOMISED = """
    SELECT EXISTS (SELECT FROM pg_depend WHERE objid >= 16384)
        OR EXISTS (SELECT FROM pg_default_acl)
        OR EXISTS (SELECT FROM pg_namespace WHERE oid >= 16384)
        OR NOT EXISTS (SELECT FROM pg_namespace JOIN pg_init_privs ON objoid = oid
                       WHERE nspname = 'public' AND nspacl = initprivs)
        OR (SELECT count(DISTINCT (encoding, datcollate, datctype)) > 1
            FROM pg_database WHERE datname IN ('template0', 'template1'))"""


def free_template(server: Server) -> str:
    """PostgreSQL copies no database that has a session, and monitoring tools keep one on template1.

    template0 takes no sessions, and gives the same result unless template1 was customised.
    """
    sessions = server.query(_SESSIONS)
    if not sessions:
        return "template1"
    if _is_customised(server):
        raise NotYet(
            f"template1 cannot be copied while it has a session (pid {sessions[0][0]}), and "
            "template0 may lack what was added to it. Close that session"
        )
    return "template0"


def _is_customised(server: Server) -> bool:
    login = server.connection.info
    try:
        with psycopg.connect(login.dsn, password=login.password, dbname="template1") as template:
            return bool(Server(template).query(_IS_CUSTOMISED)[0][0])
    except psycopg.OperationalError:  # the login may not look, so it might be
        return True
