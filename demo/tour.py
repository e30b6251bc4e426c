"""The demo's story. Each claim in it is checked in PostgreSQL itself."""

import itertools
from dataclasses import dataclass
from pathlib import Path

import psycopg
from rich.console import Console

from statebook.local.api import Object
from statebook.local.postgres import Postgres
from statebook.testing.cluster import Cluster
from statebook.testing.conditions import state

SAMPLE = Path(__file__).parent.parent / "samples/database.yaml"

console = Console(highlight=False, markup=False, soft_wrap=True)


@dataclass
class Tour:
    cluster: Cluster
    postgres: Postgres
    namespace: str

    def run(self) -> None:
        self.cluster.apply(self.postgres.secret(), self.namespace)
        secret, shop = self.create()
        self.update(secret, shop)
        legacy = self.import_existing()
        heading("kubectl get databases")
        console.print(self.cluster.kubectl("get", "databases", "-n", self.namespace).rstrip())
        self.delete(shop, legacy)

    def create(self) -> tuple[Object, Object]:
        heading("Create: apply samples/database.yaml")
        secret, shop = self.cluster.apply(SAMPLE, self.namespace)
        self.cluster.wait_ready(shop)
        self.show_states(shop)
        check("role shop logs in to database shop", self.can_log_in("shop", "change-me"))
        return secret, shop

    def update(self, secret: Object, shop: Object) -> None:
        heading("Update: raise spec.connectionLimit to 50")
        edited = self.cluster.patch(shop, {"spec": {"connectionLimit": 50}})
        settled = self.cluster.wait_ready(edited)
        self.show_states(edited)
        limit = self.postgres.query("SELECT datconnlimit FROM pg_database WHERE datname = 'shop'")
        check("the limit is 50", limit == [(50,)])

        heading("Rotate: change the password in its Secret")
        self.cluster.patch(secret, {"stringData": {"password": "rotated"}})
        self.cluster.wait_until(lambda: "Updating" in map(state, self.cluster.history(settled)))
        self.cluster.wait_ready(settled)
        self.show_states(settled)
        check("the new password works", self.can_log_in("shop", "rotated"))
        check("the old one does not", not self.can_log_in("shop", "change-me"))

    def import_existing(self) -> Object:
        heading("Import: adopt a database that was made by hand")
        self.postgres.query("CREATE ROLE legacy LOGIN PASSWORD 'old'")
        self.postgres.query("CREATE DATABASE legacy OWNER legacy")
        with self.postgres.connect(dbname="legacy") as connection:
            connection.execute("CREATE TABLE orders AS SELECT generate_series(1, 3) AS id")
        legacy: Object = self.cluster.apply(
            """
            apiVersion: db.statebook.dev/v1alpha1
            kind: Database
            metadata:
              name: legacy
              annotations: {statebook.dev/external-id: legacy}
            spec:
              serverSecretRef: {name: postgres}
            """,
            self.namespace,
        )
        self.cluster.wait_ready(legacy)
        self.show_states(legacy)
        with self.postgres.connect(dbname="legacy") as connection:
            orders = connection.execute("SELECT count(*) FROM orders").fetchall()
        check("its three orders are still there", orders == [(3,)])
        return legacy

    def delete(self, *databases: Object) -> None:
        heading("Delete: both objects")
        for database in map(self.cluster.get, databases):
            self.cluster.delete(database)
            self.cluster.wait_gone(database)
            self.show_states(database, "gone")
        left = self.postgres.query(
            "SELECT 'database ' || datname FROM pg_database WHERE datname IN ('shop', 'legacy') "
            "UNION SELECT 'role ' || rolname FROM pg_roles WHERE rolname IN ('shop', 'legacy')"
        )
        check("both databases and role shop are dropped", set(left) <= {("role legacy",)})
        check("role legacy, which was never ours, is untouched", ("role legacy",) in left)

    def show_states(self, since: Object, *then: str) -> None:
        states = filter(None, map(state, self.cluster.history(since)))
        path = [name for name, _ in itertools.groupby(states)]
        console.print(f"  {since['metadata']['name']}: {' -> '.join([*path, *then])}", style="cyan")

    def can_log_in(self, name: str, password: str) -> bool:
        try:
            self.postgres.connect(dbname=name, user=name, password=password).close()
        except psycopg.OperationalError:
            return False
        return True


def heading(text: str) -> None:
    console.print(f"\n{text}", style="bold")


def check(claim: str, holds: bool) -> None:
    if not holds:
        raise AssertionError(f"PostgreSQL does not confirm that {claim}")
    console.print(f"  PostgreSQL confirms: {claim}", style="green")
