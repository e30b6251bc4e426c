"""Kinds that keep one file on each of their hosts, and what tests ask about those hosts."""

from pathlib import Path

import yaml

from tests.harness.objects import crd, record
from tests.harness.project import Project, Subject

STATES = {"Initial": "apply.yml", "Created": "apply.yml"}


def kind(states=STATES, dependencies=(), **hosts):
    return {
        "states": states,
        "dependencies": {"ssh": {"kind": "Secret", "name": "ssh"}, **dict(dependencies)},
        "hosts": {"from": "spec.hosts", "credentials": "ssh", "removed": "retire.yml", **hosts},
    }


class Fleets(Project):
    def __init__(self, cluster, folder, watches):
        super().__init__(folder, Path(__file__).parent / "project")
        shared = {"group": self.group, "version": "v1", "vars": {"notes": str(self.notes)}}
        entries = [{**shared, "kind": name, **watch} for name, watch in watches.items()]
        crds = [crd(self.group, name) for name in watches]
        self.write({"watches.yaml": yaml.dump(entries), "crds/all.yaml": yaml.dump_all(crds)})
        self.install(cluster)
        self.subjects = []

    def subject(self, kind, namespace, name="one"):
        self.subjects.append(Fleet(self, kind, namespace, name))
        return self.subjects[-1]


class Fleet(Subject):
    def login(self, servers, password=False, **changes):
        secret = servers.secret(password=password)
        data = secret["stringData"] | {
            key.replace("key", "ssh-privatekey"): v for key, v in changes.items()
        }
        secret["stringData"] = data
        self.cluster.apply(secret, self.namespace)
        return self

    def on(self, *servers, **spec):
        return self.create({"hosts": [server.entry for server in servers], **spec})

    def move_to(self, *servers):
        self.edit(hosts=[server.entry for server in servers])

    def text_on(self, server):
        file = server.home / f"{self.namespace}.{self.name}"
        return file.read_text().strip() if file.exists() else None

    def hold(self):
        """Runs of an object with `gated: true` wait, before they reach any host."""
        (self.folder / "gate").touch()
        return self

    def let_go(self):
        (self.folder / "gate").unlink()

    def started(self, count):
        self.cluster.wait_until(lambda: len(self.runs) >= count)

    @property
    def trail(self):
        return [(run["reason"], *run["all"]) for run in self.runs]


def results(obj, part="present"):
    return {host["name"]: host.get("result") for host in record(obj)["hosts"].get(part, ())}
