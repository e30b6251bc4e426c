"""The cluster and PostgreSQL as the suite sees them: two kinds, their objects, their upstreams.

Database is the bundled operator. It defends itself so well that it could hide a fault of the
engine, so Ticket stands beside it and relies on the engine alone.
"""

import functools
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psycopg
import yaml
from psycopg import sql

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.testing import ApiError, condition, state
from statebook.testing.conditions import is_ready
from statebook.testing.invariants import check_conditions
from tests.harness.objects import core, crd

ROOT = Path(__file__).parents[2]
KINDS = ("Database", "Ticket")
OURS, THEIRS = {"site": "staging"}, {"site": "production"}
"""The labels that the suite's operator selects, and those of a second one."""


@dataclass(eq=False)
class Intent:
    """What a user has asked for under one name. It outlives the objects that bear that name."""

    kind: str
    name: str
    namespace: str
    upstream: str
    size: int = 1
    word: str = "first"
    uid: str = ""
    former_uids: list = field(default_factory=list)
    """Of the objects that it was restored from."""
    identity: object = None
    """The upstream's oid or id, from when it is first seen."""
    abandoned: list = field(default_factory=list)
    """Uids and upstream names of objects whose finalizer the user tore off."""

    @property
    def uids(self):
        return tuple(filter(None, (self.uid, *self.former_uids)))


class World:
    def __init__(self, cluster, postgres, folder):
        self.cluster, self.postgres, self.sql = cluster, postgres, postgres.connect()
        self.namespace = f"faults-{secrets.token_hex(3)}"
        self.doomed_namespace = f"{self.namespace}-doomed"
        self.namespaces = (self.namespace, self.doomed_namespace)
        self.group = f"{self.namespace}.example.com"
        self.intents = []
        self._logs_in = functools.cache(self._log_in)
        self.sql.execute(
            "DROP TABLE IF EXISTS tickets; CREATE TABLE tickets "
            "(id text PRIMARY KEY, name text, size int, word text, destroyed bool DEFAULT false);"
            "DROP TABLE IF EXISTS their_tickets; CREATE TABLE their_tickets "
            "(LIKE tickets INCLUDING ALL)"
        )
        self._others = {name for (name,) in self.sql.execute("SELECT datname FROM pg_database")}
        self.watches_file = self._write_project(folder)
        cluster.apply(completed_crds(load_project(self.watches_file)))
        for namespace in self.namespaces:
            cluster.create([core("Namespace", namespace), postgres.secret()], namespace)

    def _write_project(self, folder):
        shutil.copytree(Path(__file__).parent / "project", folder)
        shutil.copytree(ROOT / "playbooks/database", folder / "playbooks/database")
        bundled = yaml.safe_load((ROOT / "watches.yaml").read_text())
        database = next(watch for watch in bundled if watch["kind"] == "Database")
        del database["reapplyPeriod"]  # it would make up for a lost edit
        definition = (ROOT / "crds/database.yaml").read_text()
        (folder / "crds").mkdir()
        (folder / "crds/a.yaml").write_text(definition.replace(database["group"], self.group))
        (folder / "crds/b.yaml").write_text(yaml.safe_dump(crd(self.group, "Ticket")))
        server = self.postgres
        row = {
            "server": f"postgresql://{server.user}:{server.password}@{server.host}:{server.port}",
            "id": "{{ statebook_external_id | default(statebook.external_id) }}",
            "name": "{{ statebook.spec.name }}",
            "size": "{{ statebook.spec.connectionLimit }}",
            "word": "{{ statebook.dependencies.password.password | default('') }}",
            "table": "{{ table }}",
        }
        ticket = {"version": "v1", "kind": "Ticket", "states": "ticket", "vars": {"row": row}}
        ticket["dependencies"] = {"password": database["dependencies"]["password"]}
        sites = (("watches.yaml", OURS, "tickets"), ("theirs.yaml", THEIRS, "their_tickets"))
        for name, labels, table in sites:
            site = {"group": self.group, "selector": {"matchLabels": dict(labels)}}
            watches = [
                watch | site | {"vars": watch["vars"] | {"table": table}}
                for watch in (database, ticket)
            ]
            (folder / name).write_text(yaml.safe_dump(watches))
        return folder / "watches.yaml"

    def new(self, kind, namespace=None):
        name = f"{self.namespace}-{len(self.intents)}"
        self.intents.append(Intent(kind, name, namespace or self.namespace, upstream=name))
        return self.intents[-1]

    def act(self, intent, action):
        getattr(self, f"_{action}")(intent)

    def _create(self, intent, annotations=()):
        self._write_secret(intent)
        obj = self._named(intent)
        obj["metadata"] |= {"annotations": dict(annotations), "labels": OURS}
        obj["spec"] = {
            "name": intent.upstream,
            "connectionLimit": intent.size,
            "serverSecretRef": {"name": "postgres"},
            "passwordSecretRef": {"name": intent.name},
        }
        intent.uid = self.cluster.create(obj)["metadata"]["uid"]

    def _import(self, intent):
        name = intent.upstream
        if intent.kind == "Database":
            for statement in ("CREATE ROLE {0} LOGIN", "CREATE DATABASE {0} OWNER {0}"):
                self.sql.execute(sql.SQL(statement).format(sql.Identifier(name)))
        else:
            self.sql.execute("INSERT INTO tickets VALUES (%s, %s, 0, '')", (name, name))
        [(intent.identity, _)] = self._upstreams(intent, self._catalog())
        self._create(intent, {"statebook.dev/external-id": name})

    def _update(self, intent):
        intent.size += 1
        self.cluster.patch(self._named(intent), {"spec": {"connectionLimit": intent.size}})

    def _rotate(self, intent):
        intent.word += "-next"
        self._write_secret(intent)

    def _delete(self, intent):
        self.cluster.delete(self._named(intent))

    def _orphan(self, intent):
        policy = {"annotations": {"statebook.dev/deletion-policy": "orphan"}}
        self.cluster.patch(self._named(intent), {"metadata": policy})
        self._delete(intent)

    def _unlabel(self, intent):
        """It leaves every selector, and is deleted."""
        self.cluster.patch(self._named(intent), {"metadata": {"labels": None}})
        self._delete(intent)

    def _relabel(self, intent):
        """It is deleted, and only then labelled for the other operator."""
        self._delete(intent)
        with suppress(ApiError):  # it is gone already if it had no finalizer
            self.cluster.patch(self._named(intent), {"metadata": {"labels": THEIRS}})

    def tear_out(self, intent):
        self._delete(intent)
        with suppress(ApiError):  # it is gone already if it had no finalizer
            self.cluster.patch(self._named(intent), {"metadata": {"finalizers": None}})

    def _replace(self, intent):
        """Another object takes the name. Its user gives up the old upstream for a new one."""
        self.tear_out(intent)
        intent.abandoned += [intent.uid, intent.upstream]
        intent.upstream, intent.identity = f"{intent.upstream}-b", None
        self._create(intent)

    def _write_secret(self, intent):
        data = {"password": intent.word}
        self.cluster.apply(core("Secret", intent.name, intent.namespace, stringData=data))

    def get(self, intent):
        return self.cluster.get(self._named(intent))

    def _named(self, intent):
        version = "v1alpha1" if intent.kind == "Database" else "v1"
        obj = core(intent.kind, intent.name, intent.namespace)
        return obj | {"apiVersion": f"{self.group}/{version}"}

    def views(self, intents):
        """Each intent's object and upstream, in terms that are the same for every name."""
        listings = (self.cluster.list(f"{kind}.{self.group}") for kind in KINDS)
        live = {obj["metadata"]["name"]: obj for listing in listings for obj in listing}
        catalog = self._catalog()
        return [self._view(each, live.get(each.name), catalog) for each in intents]

    def strays(self):
        """Databases that no intent accounts for."""
        known = [each for s in self.intents for each in (s.upstream, s.uid, *s.abandoned)]
        names = {row[1] for row in self._catalog()["databases"]} - self._others
        return [name for name in names if not name.endswith(tuple(filter(None, known)))]

    def _view(self, intent, obj, catalog):
        upstreams = self._upstreams(intent, catalog)
        if upstreams and intent.identity is None:
            intent.identity = upstreams[0][0]
        view = {
            "upstreams": [found for _, found in upstreams if found],
            "duplicated or replaced": any(each != intent.identity for each, _ in upstreams),
            "role": intent.upstream in catalog["roles"],
        }
        if obj is None or not _has_its_own_record(obj):
            return view | {"object": obj and "unseen"}
        check_conditions(obj)
        metadata, record = obj["metadata"], obj["status"]["statebook"]
        annotations = metadata.get("annotations", {})
        ids = (intent.identity, *intent.uids, intent.upstream)
        return view | {
            "object": "deleting" if "deletionTimestamp" in metadata else "there",
            "state": state(obj),
            "ready": is_ready(obj),
            "stalled": _why_stalled(obj),
            "finalizers": metadata.get("finalizers"),
            "annotations": sorted(annotations),
            "id": record.get("externalId") == annotations.get("statebook.dev/external-id") in ids,
            "fields": sorted(obj["status"]),
            "record": sorted(record.keys() & _TELLING),
        }

    def _catalog(self):
        return {
            "databases": self.sql.execute(
                "SELECT oid, datname, datconnlimit, datallowconn, pg_get_userbyid(datdba), "
                "coalesce(shobj_description(oid, 'pg_database'), '') FROM pg_database"
            ).fetchall(),
            "roles": dict(self.sql.execute("SELECT rolname, rolpassword FROM pg_authid")),
            "tickets": self.sql.execute("SELECT * FROM tickets").fetchall(),
        }

    def _upstreams(self, intent, catalog):
        """Each one's identity, and how it compares with the spec. Nothing, if it was destroyed."""
        wanted = intent.upstream
        if intent.kind == "Ticket":
            return [
                (key, not gone and {"size": size == intent.size, "word": word == intent.word})
                for key, name, size, word, gone in catalog["tickets"]
                if name == wanted
            ]
        return [
            (
                oid,
                {
                    "name and owner": name == owner == wanted,
                    "size": size == intent.size,
                    "word": self._logs_in(wanted, intent.word, catalog["roles"].get(wanted)),
                    "open": is_open,
                    "marked": intent.uid in comment,
                },
            )
            for oid, name, size, is_open, owner, comment in catalog["databases"]
            if name == wanted or name.endswith(intent.uids)
        ]

    def _log_in(self, role, password, verifier):
        with suppress(psycopg.OperationalError):
            return (
                bool(verifier)
                and self.postgres.connect(user=role, password=password).close() is None
            )
        return False


def _has_its_own_record(obj):
    """A record that was lost or restored says nothing until the operator has seen it."""
    record = obj.get("status", {}).get("statebook")
    return record and record.get("uid") in (None, obj["metadata"]["uid"])


def _why_stalled(obj):
    stalled = condition(obj, "Stalled") or {}
    current = stalled.get("observedGeneration") == obj["metadata"]["generation"]
    return stalled["message"] if current else None


_TELLING = {"owned", "tracker", "running", "nextRun", "interrupted", "failures", "error"}
