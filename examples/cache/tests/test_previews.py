"""With `approval`, each change is shown first, and nothing happens until it is approved."""

import hashlib
import shutil
import uuid
from pathlib import Path

import pytest
import yaml

from statebook.testing import condition

PATIENCE = 300


@pytest.fixture(scope="module", autouse=True)
def with_approval(operator, start_operator, tmp_path_factory):
    operator.stop()  # it has installed the CRDs
    project, copy = Path(__file__).parent.parent, tmp_path_factory.mktemp("project")
    for folder in ("crds", "playbooks"):
        shutil.copytree(project / folder, copy / folder)
    approval = {"approval": {"for": ["Create", "Update", "Delete"]}}
    watches = yaml.safe_load((project / "watches.yaml").read_text())
    (copy / "watches.yaml").write_text(yaml.safe_dump([watch | approval for watch in watches]))
    start_operator(copy / "watches.yaml")


class Reviewer:
    def __init__(self, cluster, obj):
        self.cluster, self.obj, self.plan = cluster, obj, {"id": None}

    def read_plan(self):
        def is_new(obj):
            waits = condition(obj, "Approved")["reason"] == "Waiting"
            return waits and obj["status"]["statebook"]["plan"]["id"] != self.plan["id"]

        self.plan = self.cluster.wait_for(self.obj, is_new, PATIENCE)["status"]["statebook"]["plan"]
        return self._changes(self.plan["run"], self.plan["findings"])

    def approve(self):
        if "deletionTimestamp" in self._annotate("approve", self.plan["id"])["metadata"]:
            return self.cluster.wait_gone(self.obj, PATIENCE)
        self.cluster.wait_for(
            self.obj, lambda obj: condition(obj, "Approved")["reason"] == "Approved", PATIENCE
        )
        return self.cluster.wait_ready(self.obj, PATIENCE)

    def preview(self):
        self._annotate("preview-at", request := str(uuid.uuid4()))

        def answer():
            found = self.cluster.get(self.obj)["status"]["statebook"]["preview"]
            return found["request"] == request and (found["id"], found["findings"])

        return self._changes(*self.cluster.wait_until(answer, PATIENCE))

    def _annotate(self, name, value):
        notes = {f"statebook.dev/{name}": value}
        return self.cluster.patch(self.obj, {"metadata": {"annotations": notes}})

    def _changes(self, run_id, findings):
        assert not findings.get("incomplete") and not findings.get("unchecked"), findings

        def ended():
            runs = self.cluster.runs(self.obj)
            return next(run for run in runs if run.spec.id == run_id and run.status.finished_at)

        tasks = self.cluster.wait_until(ended).status.tasks
        return "".join(f"{t.name}\n{t.message}\n{t.diff}" for t in tasks if t.status == "changed")


def test_a_cache_and_its_user(cluster, namespace, site):
    cache = Reviewer(cluster, cluster.apply(site.cache(), namespace))
    shown = cache.read_plan()
    assert "+maxmemory 64mb" in shown and "Start it" in shown and "on #HASH" in shown
    assert not (site.folders / cache.obj["metadata"]["uid"]).exists()
    cache.approve()
    assert cache.preview() == ""

    cluster.patch(cache.obj, {"spec": {"maxMemoryMiB": 16}})
    assert f"maxmemory: {64 << 20} -> {16 << 20}" in cache.read_plan()
    assert site.as_admin(cache.obj, "CONFIG", "GET", "maxmemory").split()[1] == str(64 << 20)
    cache.approve()
    assert site.as_admin(cache.obj, "CONFIG", "GET", "maxmemory").split()[1] == str(16 << 20)

    user = Reviewer(cluster, cluster.apply(site.user("shop"), namespace))
    assert "The account is made, with +@read +@write" in user.read_plan()
    assert site.as_admin(cache.obj, "ACL", "USERS") == "default"
    assert not cluster.connection(user.obj)
    login = cluster.connection(user.approve())
    assert user.preview() == ""

    cluster.patch(user.obj, {"spec": {"readOnly": True}})
    assert "-> -@all +@read +@connection" in user.read_plan()
    assert site.ask(login, "SET", "basket", "3") == "OK"
    user.approve()
    assert "NOPERM" in site.ask(login, "SET", "basket", "4")

    site.as_admin(cache.obj, "ACL", "SETUSER", "user-shop", "off", "resetpass")
    shown = user.preview()
    assert "is turned on" in shown and "gets another password" in shown
    assert hashlib.sha256(login["password"].encode()).hexdigest() not in shown

    cluster.delete(user.obj)
    assert "Take it from Valkey" in user.read_plan()
    assert "user-shop" in site.as_admin(cache.obj, "ACL", "USERS")
    user.approve()
    assert site.as_admin(cache.obj, "ACL", "USERS") == "default"

    cluster.delete(cache.obj)
    assert "Stop it" in cache.read_plan()
    assert site.as_admin(cache.obj, "GET", "basket") == "3"
    cache.approve()
    assert "refused" in site.as_admin(cache.obj, "PING")


def test_an_import_and_a_server_that_has_died(cluster, namespace, site):
    old = site.cache(maxMemoryMiB=16)
    site.start_by_hand("previewed", old["spec"]["port"])
    old["metadata"]["annotations"] = {"statebook.dev/external-id": "previewed"}
    cache = Reviewer(cluster, cluster.apply(old, namespace))
    assert f"maxmemory: 0 -> {16 << 20}" in cache.read_plan()
    assert site.as_admin(old, "CONFIG", "GET", "maxmemory").split()[1] == "0"
    cache.approve()

    site.as_admin(old, "SHUTDOWN", "NOSAVE")
    assert "Start it" in cache.preview()
    assert "refused" in site.as_admin(old, "PING")
