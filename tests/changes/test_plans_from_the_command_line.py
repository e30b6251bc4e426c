"""`plan` and `approve`, the other commands during a preview, and the test kit's helpers."""

import json
import os
import pty
import re
import subprocess

import pytest
import yaml

from tests.authoring.conftest import on_cluster, statebook  # noqa: F401
from tests.authoring.shell import environment
from tests.changes.controlled import EVERY_CHANGE, FILES, controlled
from tests.harness.objects import core, record
from tests.history.records import stored_runs
from tests.production.approving import Person, approval, cluster_role, install, role_named
from tests.production.installing import of_kind

QUICK = """
- hosts: localhost
  gather_facts: false
  tasks:
    - name: Keep the file
      ansible.builtin.copy:
        dest: "{{ notes }}/{{ statebook.namespace }}.{{ statebook.name }}/upstream"
        content: "{{ statebook.spec.size }}\\n"
"""
WATCHES = {
    "Quick": {"states": {"Initial": "quick.yml", "Created": "quick.yml"}}
    | {"approval": {"for": ["Create", "Update"]}},
    "Gated": controlled(approval={"for": EVERY_CHANGE}),
    "Watched": controlled(drift="report"),
    "Free": controlled(),
    "Needy": controlled(
        approval={"for": "Create"}, dependencies={"key": {"kind": "Secret", "name": "key"}}
    ),
    "Sdk": {"playbook": "nothing.yml"},
}


@pytest.fixture(scope="module")
def project(new_project, start_operator, history_crd):
    nothing = "- {hosts: localhost, gather_facts: false}"
    project = new_project(WATCHES, files=FILES | {"quick.yml": QUICK, "nothing.yml": nothing})
    start_operator(project.watches_file, "--timing=retry=10m")
    return project


@pytest.fixture
def sb(on_cluster, project):  # noqa: F811
    def run(command, one, *more):
        target = f"{one.obj['kind']}.{project.group}/{one.name}"
        return on_cluster(command, target, *more, "-n", one.namespace)

    return run


def id_in(result):
    assert result.status == 0, result.err
    return re.match(r"Plan (\w+) for", result.out)[1]


def test_only_the_id_of_the_waiting_plan_approves(subject, sb, project):
    one = subject("Quick").create()
    shown = sb("plan", one)
    first = id_in(shown)
    assert "  ~ Keep the file  quick.yml:5\n" in shown.out and "    +1\n" in shown.out
    assert shown.out.endswith(f"approve Quick.{project.group}/one {first} -n {one.namespace}\n")
    assert "\x1b" not in shown.out

    one.edit(size=2)
    stale = sb("approve", one, first)
    second = id_in(sb("plan", one))
    for refused in (stale, sb("approve", one, second[:6])):
        assert refused.status == 1
        assert f"Nothing was approved.\nPlan {second} (Create) waits." in refused.err
    assert sb("approve", one).status == sb("approve", one, " ").status == 2
    assert "statebook.dev/approve" not in str(one.live["metadata"])

    assert "has been applied" in sb("approve", one, second, "--wait").out
    assert one.upstream == "2"
    reused = sb("approve", one, second)
    assert reused.status == 1 and re.search(r"has been used.*\nNo plan waits", reused.err)


@pytest.mark.long
def test_a_plan_that_comes_out_differently_is_not_applied(subject, sb, cluster, project):
    one = subject("Quick").create()
    created = cluster.approve(one.obj)
    assert (created.changes, created.changed) == (["Create"], ["Keep the file"])
    one.applied("1")
    one.edit(size=2)
    plan = cluster.wait_plan(one.obj)
    assert {"-1", "+2"} <= set(plan.diff("localhost").splitlines())
    told = sb("explain", one, "--watches-file", project.watches_file).out
    assert f"none until plan {plan.id} (Update) is approved" in told
    assert f"plan {plan.id} waits for approval" in sb("reconcile", one).err

    one.leave_note("upstream", "by hand\n")
    waited = sb("approve", one, plan.id, "--wait")
    other = cluster.wait_plan(one.obj, besides=plan)
    assert waited.status == 1 and "a second preview showed something else" in waited.err
    assert f"Plan {other.id} (Update) waits" in waited.err
    assert one.upstream == "by hand"
    as_json = json.loads(sb("plan", one, "-o", "json").out)
    assert (as_json["id"], as_json["waiting"]) == (other.id, True)
    assert "-by hand" in as_json["tasks"][0]["diff"]

    cluster.wait_until(lambda: plan.run.spec.id not in str(stored_runs(cluster, one.first)))
    for each in stored_runs(cluster, one.first):
        cluster.delete(each)
    missing = sb("plan", one)
    assert (missing.status, "1 change." in missing.out) == (1, True)
    assert "Its tasks cannot be shown" in missing.err
    assert id_in(sb("plan", one, "--fresh")) == other.id


@pytest.mark.long
def test_a_preview_can_be_cancelled_and_a_failed_change_is_told(subject, sb, cluster):
    one = subject("Gated")
    gate = one.cue("PreviewInitial", gated=True)
    one.create()
    gate.reached()
    preview = record(one.live)["preview"]["id"]
    assert re.search(rf"Preview: +running since .*\n +id {preview}", sb("explain", one).out)
    assert f"Cancelled preview {preview}" in sb("cancel", one).out
    assert "x Incomplete" in sb("plan", one).out
    assert re.search(rf"{preview} .*\(preview\) +Cancelled", sb("runs", one).out)
    assert sb("logs", one).out.startswith(f"Preview {preview} of")
    assert "! Note the run" in sb("logs", one, "--changes").out
    assert json.loads(sb("runs", one, "-o", "json").out)[0]["tasks"][0]["hosts"] == ["localhost"]

    one.cue("Initial", fail="no room")
    waited = sb("approve", one, id_in(sb("plan", one, "--fresh")), "--wait")
    assert (waited.status, "no room" in waited.err) == (1, True)


@pytest.mark.long
def test_drift_and_a_paused_edit_are_shown_without_approval(subject, sb, cluster, project):
    watched, free = subject("Watched").create(), subject("Free", "two").create()
    watched.applied("1 -")
    cluster.patch(watched.child, {"data": {"size": "by hand"}})
    watched.saying("Drifted", "True/Differs")
    told = sb("explain", watched, "--watches-file", project.watches_file).out
    assert "Its drift stays until `statebook reconcile`" in told
    assert re.search(r'Drift: ConfigMap .*- +"size": "by hand"', sb("plan", watched).out, re.S)

    free.applied("1 -")
    free.annotate("reconciliation-policy", "skip")
    free.edit(size=2)
    preview = cluster.preview(free.obj)
    assert (preview.id, preview.changed) == (None, ["Keep the file", "Keep the ConfigMap"])
    assert free.upstream == "1 -"
    assert "has no `approval`" in sb("approve", free, "0123456789ab").err


@pytest.mark.long
def test_a_missing_dependency_is_named_and_a_paused_object_has_a_plan(subject, sb):
    one = subject("Needy").create()
    refused = sb("plan", one)
    assert refused.status == 1 and re.search("cannot be previewed now.*Secret", refused.err)
    one.annotate("reconciliation-policy", "skip")
    one.set_key("first-w0rd")
    one.edit(size=2)
    shown = sb("plan", one)
    assert '"size": "2x"' in shown.out and "first-w0rd" not in shown.out
    waited = sb("approve", one, id_in(shown), "--wait")
    assert (waited.status, "is skip" in waited.err, one.real_runs) == (1, True, [])


@pytest.mark.long
def test_what_has_no_plans_is_refused_and_left_alone(subject, sb, cluster, on_cluster):  # noqa: F811
    one = subject("Sdk").create()
    one.saying("Running", "Awaiting next")
    for refused in (sb("plan", one), sb("approve", one, "0123456789ab")):
        assert (refused.status, "Operator SDK entry" in refused.err) == (2, True)
    assert "statebook.dev/" not in str(one.live["metadata"].get("annotations"))
    cluster.create(core("ConfigMap", "plain", one.namespace))
    assert "no custom resource" in on_cluster("plan", "cm/plain", "-n", one.namespace).err


@pytest.mark.long
def test_an_editor_reads_a_plan_and_only_an_approver_approves_it(
    subject, sb, cluster, project, namespace, tmp_path
):
    def acting_as(name, *roles):
        person = Person(cluster, f"{namespace}-{name}", *roles, namespace=namespace)
        config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
        config["users"][0]["user"]["as"] = person.name
        (tmp_path / name).write_text(yaml.safe_dump(config))
        return person, ("--kubeconfig", tmp_path / name)

    one = subject("Quick").create()
    plan = cluster.wait_plan(one.obj)
    cluster.create(core("Namespace", project.name))
    objects = install(project, "--watch-namespace", namespace)
    try:
        edits = cluster_role(namespace, project.group, ["*"], ["get", "list", "patch"])
        editor, as_editor = acting_as("editor", cluster.create(edits))
        approver, as_approver = acting_as("approver", role_named(objects, ".approver"))
        cluster.wait_until(lambda: "verb approve" in editor.editing(one.obj, approval("a")))
        assert "You may not list playbookruns" in sb("plan", one, *as_editor).err
        refused = sb("approve", one, plan.id, *as_editor)
        assert refused.status == 1
        assert refused.err.startswith(
            f"The API server refused your approval of plan {plan.id}: "
            "setting statebook.dev/approve needs the RBAC verb approve on quicks."
        )
        cluster.wait_until(lambda: not approver.editing(one.obj, approval("a")))

        screen, terminal = pty.openpty()
        words = ["statebook", "plan", f"quick.{project.group}/one", "-n", namespace, *as_approver]
        env = environment(tmp_path) | {"NO_COLOR": "", "TERM": "xterm"}
        kubectl = cluster.control_plane.kubectl_path
        subprocess.run([kubectl, *words], env=env, stdout=terminal, check=True, timeout=120)
        os.close(terminal)
        with os.fdopen(screen, "rb", buffering=0) as output:
            shown = output.read(4096).decode()
        assert "\x1b[32m+1" in shown and "kubectl statebook approve quick." in shown
        assert sb("approve", one, plan.id, *as_approver).out.startswith("Approved plan")
    finally:
        for kind in ("ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"):
            for obj in of_kind(objects, kind):
                cluster.delete(obj)
    one.applied("1")
