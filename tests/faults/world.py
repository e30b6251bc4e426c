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
class Subject:
    """One name in the cluster, and what its user has asked for."""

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
        self.subjects = []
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
        name = f"{self.namespace}-{len(self.subjects)}"
        self.subjects.append(Subject(kind, name, namespace or self.namespace, upstream=name))
        return self.subjects[-1]

    def act(self, subject, action):
        getattr(self, f"_{action}")(subject)

    def _create(self, subject, annotations=()):
        self._write_secret(subject)
        obj = self._named(subject)
        obj["metadata"] |= {"annotations": dict(annotations), "labels": OURS}
        obj["spec"] = {
            "name": subject.upstream,
            "connectionLimit": subject.size,
            "serverSecretRef": {"name": "postgres"},
            "passwordSecretRef": {"name": subject.name},
        }
        subject.uid = self.cluster.create(obj)["metadata"]["uid"]

    def _import(self, subject):
        name = subject.upstream
        if subject.kind == "Database":
            for statement in ("CREATE ROLE {0} LOGIN", "CREATE DATABASE {0} OWNER {0}"):
                self.sql.execute(sql.SQL(statement).format(sql.Identifier(name)))
        else:
            self.sql.execute("INSERT INTO tickets VALUES (%s, %s, 0, '')", (name, name))
        [(subject.identity, _)] = self._upstreams(subject, self._catalog())
        self._create(subject, {"statebook.dev/external-id": name})

    def _update(self, subject):
        subject.size += 1
        self.cluster.patch(self._named(subject), {"spec": {"connectionLimit": subject.size}})

    def _rotate(self, subject):
        subject.word += "-next"
        self._write_secret(subject)

    def _delete(self, subject):
        self.cluster.delete(self._named(subject))

    def _orphan(self, subject):
        policy = {"annotations": {"statebook.dev/deletion-policy": "orphan"}}
        self.cluster.patch(self._named(subject), {"metadata": policy})
        self._delete(subject)

    def _unlabel(self, subject):
        """It leaves every selector, and is deleted."""
        self.cluster.patch(self._named(subject), {"metadata": {"labels": None}})
        self._delete(subject)

    def _relabel(self, subject):
        """It is deleted, and only then labelled for the other operator."""
        self._delete(subject)
        with suppress(ApiError):  # it is gone already if it had no finalizer
            self.cluster.patch(self._named(subject), {"metadata": {"labels": THEIRS}})

    def tear_out(self, subject):
        self._delete(subject)
        with suppress(ApiError):  # it is gone already if it had no finalizer
            self.cluster.patch(self._named(subject), {"metadata": {"finalizers": None}})

    def _replace(self, subject):
        """Another object takes the name. Its user gives up the old upstream for a new one."""
        self.tear_out(subject)
        subject.abandoned += [subject.uid, subject.upstream]
        subject.upstream, subject.identity = f"{subject.upstream}-b", None
        self._create(subject)

    def _write_secret(self, subject):
        data = {"password": subject.word}
        self.cluster.apply(core("Secret", subject.name, subject.namespace, stringData=data))

    def get(self, subject):
        return self.cluster.get(self._named(subject))

    def _named(self, subject):
        version = "v1alpha1" if subject.kind == "Database" else "v1"
        obj = core(subject.kind, subject.name, subject.namespace)
        return obj | {"apiVersion": f"{self.group}/{version}"}

    def views(self, subjects):
        """Each subject's object and upstream, in terms that are the same for every name."""
        listings = (self.cluster.list(f"{kind}.{self.group}") for kind in KINDS)
        live = {obj["metadata"]["name"]: obj for listing in listings for obj in listing}
        catalog = self._catalog()
        return [self._view(each, live.get(each.name), catalog) for each in subjects]

    def strays(self):
        """Databases that no subject accounts for."""
        known = [each for s in self.subjects for each in (s.upstream, s.uid, *s.abandoned)]
        names = {row[1] for row in self._catalog()["databases"]} - self._others
        return [name for name in names if not name.endswith(tuple(filter(None, known)))]

    def _view(self, subject, obj, catalog):
        upstreams = self._upstreams(subject, catalog)
        if upstreams and subject.identity is None:
            subject.identity = upstreams[0][0]
        view = {
            "upstreams": [found for _, found in upstreams if found],
            "duplicated or replaced": any(each != subject.identity for each, _ in upstreams),
            "role": subject.upstream in catalog["roles"],
        }
        if obj is None or not _has_its_own_record(obj):
            return view | {"object": obj and "unseen"}
        check_conditions(obj)
        metadata, record = obj["metadata"], obj["status"]["statebook"]
        annotations = metadata.get("annotations", {})
        ids = (subject.identity, *subject.uids, subject.upstream)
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

    def _upstreams(self, subject, catalog):
        """Each one's identity, and how it compares with the spec. Nothing, if it was destroyed."""
        wanted = subject.upstream
        if subject.kind == "Ticket":
            return [
                (key, not gone and {"size": size == subject.size, "word": word == subject.word})
                for key, name, size, word, gone in catalog["tickets"]
                if name == wanted
            ]
        return [
            (
                oid,
                {
                    "name and owner": name == owner == wanted,
                    "size": size == subject.size,
                    "word": self._logs_in(wanted, subject.word, catalog["roles"].get(wanted)),
                    "open": is_open,
                    "marked": subject.uid in comment,
                },
            )
            for oid, name, size, is_open, owner, comment in catalog["databases"]
            if name == wanted or name.endswith(subject.uids)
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
