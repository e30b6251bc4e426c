"""Why a role must not be handed to an object, which would give it a password and later drop it."""

from .postgres_server import Server

# Each row is a reason, and whether it is a power over the server itself. A member can SET ROLE,
# so a role has the powers of all its groups, whether or not it inherits from them.
_POWERS = """
    WITH RECURSIVE subject AS (SELECT * FROM pg_roles WHERE rolname = %s),
    reach(oid) AS (
        SELECT oid FROM subject
        UNION SELECT roleid FROM pg_auth_members JOIN reach ON member = reach.oid
    ),
    -- From PostgreSQL 16 on, a role's creator is a member that can neither inherit nor SET ROLE.
    login_groups(oid) AS (
        SELECT oid FROM pg_roles WHERE rolname IN (session_user, current_user)
        UNION SELECT roleid FROM pg_auth_members m JOIN login_groups g ON member = g.oid
        WHERE NOT to_jsonb(m) @> '{"inherit_option": false, "set_option": false}'
    ),
    reached AS (
        SELECT r.*, CASE WHEN r.oid = s.oid THEN 'it '
                    ELSE 'it is a member of "' || r.rolname || '", which ' END AS who
        FROM reach JOIN pg_roles r USING (oid), subject s
    )
    SELECT who || what, over_server FROM reached r, LATERAL (VALUES
        (rolsuper, 'is a superuser', true),
        (rolname IN (session_user, current_user), 'is the administrator', true),
        (rolcreaterole, 'has CREATEROLE', true),
        (rolcreatedb, 'has CREATEDB', false),
        (rolreplication, 'has REPLICATION', false),
        (rolbypassrls, 'has BYPASSRLS', false),
        (starts_with(rolname, 'pg_'), 'is a predefined role', false),
        (r.oid IN (SELECT member FROM pg_auth_members WHERE admin_option),
         'has ADMIN OPTION on a role', false)
    ) AS power(held, what, over_server) WHERE held
    UNION ALL
    SELECT who || 'owns database "' || datname || '"'
           || CASE WHEN datname = current_database()
              THEN ', which the administrator connects to' ELSE '' END,
           datname = current_database()
    FROM reached r JOIN pg_database ON datdba = r.oid, subject s
    WHERE r.oid <> s.oid OR datname IN ('postgres', 'template0', 'template1', current_database())
    UNION ALL
    SELECT 'it has a grant on the database that the administrator connects to', false
    FROM subject JOIN login_groups USING (oid), pg_database, aclexplode(datacl)
    WHERE datname = current_database() AND grantee = subject.oid
    UNION ALL
    -- pg_hba.conf, which we cannot read, may admit the login by its group. But it is a member of
    -- each owner too, so a role that can log in, or owns the object's database, is no such group.
    SELECT 'it is a group of the administrator''s', false
    FROM subject JOIN login_groups USING (oid)
    WHERE NOT rolcanlogin AND oid NOT IN (SELECT datdba FROM pg_database WHERE datname = %s)
    ORDER BY 2 DESC, 1"""


def power_of(server: Server, role: str, database: str, marked: bool) -> str:
    """The weightiest reason, or nothing.

    A role that has a marker stays managed if someone gives it, say, CREATEDB or pg_monitor.
    """
    reasons = server.query(_POWERS, role, database)
    return next((reason for reason, over_server in reasons if over_server or not marked), "")
