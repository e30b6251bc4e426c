"""What the manual tells the user of a Stalled object to do."""

from psycopg import sql


def remove_upstream(world, intent):
    if intent.kind == "Ticket":
        world.sql.execute("UPDATE tickets SET destroyed = true WHERE name = %s", [intent.upstream])
        return
    for (name,) in world.sql.execute("SELECT datname FROM pg_database").fetchall():
        if name == intent.upstream or name.endswith(intent.uids):
            world.sql.execute(sql.SQL("DROP DATABASE {} (FORCE)").format(sql.Identifier(name)))
    world.sql.execute(sql.SQL("DROP ROLE IF EXISTS {}").format(sql.Identifier(intent.upstream)))


def orphan(world, intent):
    world.act(intent, "orphan")


def put_status(world, intent, status):
    """Replaces all of it, as a backup tool does. With none, a live object is imported afresh."""
    steps = [{"op": "add", "path": "/status", "value": status}]
    path = f"{world.cluster.path(world.get(intent))}/status"
    writer = {"fieldManager": "backup-tool"}  # the default would pass for the operator's own
    form = {"Content-Type": "application/json-patch+json"}
    world.cluster.request("PATCH", path, steps, writer, form)
