"""Databases as the module is given them, and what tests do to the server by hand."""

import dataclasses
import uuid

from psycopg import sql

from tests.sync.plugins import plugin

module = plugin("modules.postgres_database")


@dataclasses.dataclass
class Object:
    """What the playbooks pass for one Database."""

    server: dict
    name: str
    holder: str
    owner: str | None = None
    password: str | None = "s3cret"
    connection_limit: int = -1
    external_id: str | None = None
    external_role: str | None = None
    uid: str = dataclasses.field(default_factory=lambda: str(uuid.uuid4()))

    def to(self, *states, check_mode=False):
        options = dataclasses.asdict(self)
        return [module.run({**options, "state": state}, check_mode) for state in states][-1]

    def create(self):
        self.to("staged", "present")
        self.external_id = self.uid
        return self

    def restored(self):
        return dataclasses.replace(self, uid=str(uuid.uuid4()), external_id=self.uid)


def run_sql(postgres, template, *names):
    postgres.query(sql.SQL(template).format(*map(sql.Identifier, names)))


def by_hand(postgres, name):
    run_sql(postgres, "CREATE ROLE {} LOGIN PASSWORD 'theirs'", name)
    run_sql(postgres, "CREATE DATABASE {} OWNER {}", name, name)


def log_in(postgres, obj, password=None):
    login = {"user": obj.owner or obj.name, "password": password or obj.password}
    postgres.connect(dbname=obj.name, **login).close()


def catalog(postgres):
    return postgres.query(
        "SELECT d::text FROM pg_database d UNION SELECT a::text FROM pg_authid a UNION "
        "SELECT m::text FROM pg_auth_members m UNION SELECT c::text FROM pg_shdescription c "
        "ORDER BY 1"
    )
