"""In check mode the module stores nothing, and has the diff of the real call that follows."""

import base64
import json
import secrets

import pytest

from tests.harness.objects import core
from tests.sync.applying import Applier, definition, job, run, workload
from tests.sync.project import config_map

REPLACE = {"sync.statebook.dev/replace": "true"}


class Previewer(Applier):
    """Previews each call twice before it makes it."""

    def run(self, app, state="present"):
        options = {"resource": self.cluster.get(app), "kubeconfig_secret": None}
        if state == "present":
            planned = run(options | {"state": "planned"}, check_mode=True)
            options["planned"] = planned["status"]["managedResources"]
        options["state"] = state
        before = self.stored()
        first, second = (run(options, check_mode=True, diff=True) for _ in range(2))
        assert first == second
        assert self.stored() == before
        real = run(options, diff=True)
        self.cluster.patch(app, {"status": real["status"]}, "status")
        assert [diff for diff in first.get("diff", ()) if "after" in diff] == real.get("diff", [])
        assert (first["changed"], first["failed"]) == (real["changed"], real["failed"])
        return first

    def stored(self):
        """Without what controllers write."""
        kinds = ("ConfigMap", "Secret", "Service", "Deployment", "Job")
        return {
            obj["metadata"]["uid"]: (obj.get("data"), obj.get("spec"), mark)
            for kind in kinds
            for obj in self.cluster.list(kind, self.namespace)
            if (mark := obj["metadata"].get("annotations", {}).get("sync.statebook.dev/managed-by"))
        }


@pytest.fixture
def preview(applier):
    return Previewer(applier.cluster, applier.namespace)


def headers(result):
    return [diff["after_header"] for diff in result.get("diff", ()) if "after" in diff]


def test_objects_come_change_and_go(preview, namespace):
    service = core("Service", "web", spec={"type": "NodePort", "ports": [{"port": 80}]})
    created = preview(config_map("a"), config_map("b"), service, workload(replicas=1))
    assert len(headers(created)) == 4
    assert "nodePort" not in str(created["diff"])
    unchanged = preview(config_map("a"), config_map("b"), service, workload(replicas=1))
    assert (unchanged["changed"], headers(unchanged)) == (False, [])

    edited, pruned = preview(config_map("a", "two"), service, workload(replicas=1))["diff"]
    assert "text: one" in edited["before"] and "text: two" in edited["after"]
    assert (pruned["after_header"], pruned["after"]) == (f"ConfigMap {namespace}/b (deleted)", "")

    gone = preview.run(preview.store(), "absent")
    assert [header.endswith("(deleted)") for header in headers(gone)] == [True] * 3


def test_drift_is_shown_and_what_others_own_is_not(preview, cluster):
    preview(config_map("a"))
    cluster.patch(preview.placed(config_map("a")), {"data": {"text": "edited", "theirs": "x"}})
    (diff,) = preview(config_map("a"))["diff"]
    assert "text: edited" in diff["before"] and "text: one" in diff["after"]
    assert "theirs" not in str(diff)


def test_an_object_that_kubectl_made_is_taken_over(preview, cluster, namespace):
    notes = {"sync.statebook.dev/managed-by": f"{namespace}/app"}
    theirs = core("Secret", "a", metadata={"annotations": notes}, stringData={"old": "Former-4711"})
    cluster.kubectl("apply", "-n", namespace, "-f", "-", input=json.dumps(theirs))
    (diff,) = preview(core("Secret", "a", stringData={"new": "x"}))["diff"]
    assert "old:" in diff["before"] and "old:" not in diff["after"]
    assert "Former" not in str(diff)


def test_a_secret_shows_only_which_keys_change(preview):
    def secret(**values):
        return core("Secret", "login", stringData=values)

    created = preview(secret(same="Hidden-1", edited="Hidden-2", dropped="Hidden-3"))
    assert not preview(secret(same="Hidden-1", edited="Hidden-2", dropped="Hidden-3"))["changed"]
    edited = preview(secret(same="Hidden-1", edited="Hidden-4"))
    assert "edited: '******** (new)'\n  same: '********'\n" in edited["diff"][0]["after"]
    shown = str([created, edited, preview(config_map("other"))])
    assert "Hidden" not in shown and base64.b64encode(b"Hidden").decode() not in shown


def test_a_choice_that_rules_out_a_default(preview):
    preview(workload())
    (diff,) = preview(workload(strategy={"type": "Recreate"}))["diff"]
    assert "type: Recreate" in diff["after"] and "rollingUpdate" not in diff["after"]


def test_a_replacement_is_called_one(preview, namespace):
    preview(job(notes=REPLACE, suspend=True))
    replaced = preview(job(image="migrate:2", notes=REPLACE, suspend=True))
    assert headers(replaced) == [f"Job {namespace}/migrate (deleted and made again)"]


def test_objects_that_need_a_new_namespace_or_kind_are_shown_as_unchecked(preview, namespace):
    group, new = f"g{secrets.token_hex(4)}.example.com", f"{namespace}-new"
    widget = core("Widget", "w", new, spec={"size": 1}) | {"apiVersion": f"{group}/v1"}
    found = preview(
        core("Namespace", new), definition(group), widget, config_map("a", namespace=new)
    )
    assert len(headers(found)) == 4
    unchecked = found["diff"][-1]["prepared"]
    assert f"Widget {new}/w" in unchecked and f"ConfigMap {new}/a" in unchecked


def test_a_refusal_is_foretold_beside_what_would_work(preview, namespace):
    found = preview(config_map("good"), config_map("bad") | {"dta": {}})
    assert found["failed"] and "dta" in found["msg"]
    assert headers(found) == [f"ConfigMap {namespace}/good"]


def test_a_retained_object_is_not_shown_as_deleted(preview):
    preview(config_map("a"), config_map("b", annotations={"statebook.dev/retain": "true"}))
    assert "(deleted)" not in str(headers(preview(config_map("a"))))
    assert preview.get(config_map("b"))
