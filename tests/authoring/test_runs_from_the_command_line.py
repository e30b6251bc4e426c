"""`runs`, `logs`, `reconcile` and `cancel`, for a tenant with few rights in one namespace."""

import json
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from statebook.cli.dev_view import rows
from statebook.history.installation import VIEW_RULE, playbook_run_crd
from tests.authoring.shell import environment
from tests.harness.objects import core, record, says
from tests.harness.scripted import BASIC, states
from tests.history.records import stored_runs, wait_for_runs

SDK = """
- hosts: localhost
  gather_facts: false
  vars: {mine: "{{ notes }}/{{ ansible_operator_meta.namespace }}"}
  tasks:
    - name: Wait
      gate: {path: "{{ mine }}.gate"}
      when: size == 2
    - name: Break
      ansible.builtin.fail: {msg: no room}
      when: (mine ~ '.broken') is exists
"""
WATCHES = {
    "Kept": {"states": states(*BASIC), "history": {"diff": True}},
    "Plain": {"states": states(*BASIC, "Creating")},
    "Needy": {"states": states(*BASIC), "dependencies": {"a": {"kind": "Secret", "name": "key"}}},
    "Wide": {"states": {"Initial": "nothing.yml"}, "history": {}},
    "Sdk": {"playbook": "sdk.yml", "history": {}},
    "Bare": {"playbook": "sdk.yml"},
}
FILES = {"sdk.yml": SDK, "nothing.yml": "- {hosts: localhost, gather_facts: false}"}
RBAC = {"apiVersion": "rbac.authorization.k8s.io/v1"}
READ = ["get", "list", "watch"]


@pytest.fixture(scope="module")
def project(new_project, start_operator, cluster):
    cluster.apply([playbook_run_crd()])
    project = new_project(WATCHES, {"Wide": {"scope": "Cluster"}}, FILES)
    # No retry comes by itself, so each run is one that a test asked for.
    start_operator(project.watches_file, "--timing=retry=10m")
    return project


@pytest.fixture
def account(cluster, project, namespace, tmp_path):
    """Makes a service account, and a kubeconfig in which it is the context `tenant`."""

    def account(name, verbs, records=READ):
        rules = [{"apiGroups": [project.group], "resources": ["*"], "verbs": verbs}]
        rules += [VIEW_RULE | {"verbs": records}] if records else []
        made = cluster.create(core("ServiceAccount", name, namespace))
        who = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": name}
        cluster.create(core("Role", name, namespace, rules=rules) | RBAC)
        cluster.create(core("RoleBinding", name, namespace, roleRef=role, subjects=[who]) | RBAC)
        token = cluster.request("POST", f"{cluster.path(made)}/token", {"spec": {}})
        config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
        config["users"] = [{"name": name, "user": {"token": token["status"]["token"]}}]
        context = {"cluster": "statebook", "user": name}
        config["contexts"] = [{"name": "tenant", "context": context}]  # and not the current one
        (tmp_path / name).write_text(yaml.safe_dump(config))
        return ["--kubeconfig", str(tmp_path / name), "--context", "tenant", "-n", namespace]

    return account


@pytest.fixture
def tenant(statebook, account, project, tmp_path):
    """Runs a command on a subject, by default with the rights to read and patch."""
    (tmp_path / "watches.yaml").write_text("some other tool's file")
    usual = account("tenant", [*READ, "patch"])

    def run(command, one, *flags, using=usual):
        return statebook(command, f"{one.obj['kind']}.{project.group}/{one.name}", *flags, *using)

    return run


@pytest.fixture
def meanwhile(cluster):
    """Does something once the command has set an annotation on the subject."""
    with ThreadPoolExecutor() as pool:

        def meanwhile(one, action, name="statebook.dev/reconcile-at"):
            def value(obj):
                return obj["metadata"].get("annotations", {}).get(name)

            old = value(one.live)
            pool.submit(lambda: (one.until(lambda obj: value(obj) != old), action()))

        yield meanwhile


def test_a_reader_finds_why_a_run_failed_and_can_change_nothing(subject, tenant, account, cluster):
    one, reader = subject("Kept"), account("reader", READ)
    one.cue("Initial", fail="connection refused")
    one.cue("Initial", objects=[core("ConfigMap", "settings", one.namespace, data={"a": "1"})])
    wait_for_runs(cluster, one.create().first, "Failed")
    again = tenant("reconcile", one, "--wait")
    failed, made = wait_for_runs(cluster, one.first, "Failed", "Succeeded")
    assert (again.status, again.out.count("TASK [Write the objects]")) == (0, 1)
    assert f"Run {made.spec.id}: Succeeded" in again.out

    table = tenant("runs", one, using=reader).out
    assert re.search(rf"{failed.spec.id} +\d+s +Initial +Transition +Failed .*refused", table)
    listed = json.loads(tenant("runs", one, "--output", "json", using=reader).out)
    assert [(run["result"], run["counts"]["changed"]) for run in listed] == [
        ("Failed", 0),
        ("Succeeded", 1),
    ]
    assert "connection refused" not in tenant("logs", one, using=reader).out
    log = tenant("logs", one, "--run", failed.spec.id[:6], using=reader)
    assert (log.status, "\x1b" in log.out) == (0, False)
    assert "\n".join(failed.status.output.since(0)) in log.out
    assert "changed: [localhost] Write the objects" in tenant("logs", one, "--changes").out
    slowest = tenant("logs", one, "--slowest", "1").out
    assert [each.name in slowest for each in made.status.timings[:2]] == [True, False]
    assert f"choose from {made.spec.id}, {failed.spec.id}" in tenant("logs", one, "--run", "x").err

    refused = tenant("reconcile", one, using=reader)
    assert (refused.status, "Ask for the verb `patch`" in refused.err) == (1, True)
    blind = account("blind", READ, records=None)
    assert "You may not list playbookruns" in tenant("runs", one, using=blind).err
    assert "another namespace" in tenant("runs", one, using=[*reader[:-1], "default"]).err
    assert 'did you mean "tenant"' in tenant("runs", one, using=[*reader[:3], "tenent"]).err

    version = one.ready()["metadata"]["resourceVersion"]
    ended = tenant("cancel", one)
    assert (ended.status, "has ended, so nothing was changed" in ended.out) == (0, True)
    assert one.live["metadata"]["resourceVersion"] == version

    first, second = sorted(stored_runs(cluster, one.first), key=lambda r: r["spec"]["startedAt"])
    cluster.patch(first, {"status": {"output": "not gzip"}})
    edited = {"message": "\x1b]0;owned\x07\nRun 1: Succeeded", "seconds": 1e300}
    cluster.patch(second, {"spec": {"state": "\x9b2J"}, "status": edited})
    for command in (["runs"], ["runs", "-o", "json"], ["logs"], ["logs", "--follow"]):
        shown = tenant(command[0], one, *command[1:])
        assert (shown.status, shown.out.replace("\n", "").isprintable()) == (0, True)
        assert f"{first['metadata']['name']} cannot be read" in shown.err


def test_waiting_ends_with_the_requested_run_and_not_the_one_before(subject, tenant, meanwhile):
    one = subject("Plain")
    earlier = one.cue("Initial", gated=True, next_state="Created")
    one.cue("Created", fail="no room")
    one.create()
    earlier.reached()
    meanwhile(one, earlier.open)
    waited = tenant("reconcile", one, "--wait")
    assert (waited.status, one.trail[-1].split("/")[0]) == (1, "Created")
    assert f"Run {record(one.live)['lastRun']['id']}: Failed" in waited.out
    assert "no room" in waited.out
    assert "history: {}" in tenant("logs", one).err


def test_a_change_is_cancelled_between_polls_and_a_request_resumes_it(subject, tenant, tmp_path):
    one = subject("Plain")
    one.cue("Creating", next_state="Creating", requeue_after="1h")
    one.create().after_runs(2)
    assert "not the latest" in tenant("cancel", one, "--run", "older").out
    assert tenant("cancel", one, "--run", "").status == 2
    assert "Cancelled the change of Plain" in tenant("cancel", one).out
    assert "cancelled" in says(one.live, "Stalled")
    (tmp_path / "watches.yaml").unlink()
    assert "until a person acts" in tenant("explain", one).out
    assert "nothing was changed" in tenant("cancel", one).out
    assert tenant("reconcile", one, "--wait").status == 0
    one.ready()


def test_waiting_says_what_is_missing_and_ends_with_its_object(subject, tenant, meanwhile):
    one = subject("Needy").create()
    one.saying("Ready", "key")
    waited = tenant("reconcile", one, "--wait", "--start-timeout", "200ms")
    assert (waited.status, bool(re.search("It says: .*Secret.*key", waited.err))) == (1, True)
    meanwhile(one, one.delete)
    waited = tenant("reconcile", one, "--wait")
    assert (waited.status, "was deleted before a run" in waited.err) == (1, True)


@pytest.mark.long
@pytest.mark.parametrize(("policy", "cause"), [("skip", "is skip"), ("skpi", "it is Stalled")])
def test_waiting_gives_up_when_only_a_person_can_help(subject, tenant, policy, cause):
    one = subject("Plain").create(annotations={"statebook.dev/reconciliation-policy": policy})
    one.until(lambda obj: says(obj, "State"))
    assert cause in tenant("reconcile", one).err
    waited = tenant("reconcile", one, "--wait", "--start-timeout", "1h")
    assert (waited.status, cause in waited.err, one.runs) == (1, True, [])


def test_without_an_operator_both_requests_say_so(new_project, namespace, on_cluster):
    project = new_project({"Lone": {"states": states(*BASIC)}})
    one, target = project.subject("Lone", namespace).create(), f"lone.{project.group}/one"
    waited = on_cluster("-n", namespace, "reconcile", target, "--wait", "--start-timeout=0")
    assert (waited.status, "its operator is running" in waited.err) == (1, True)
    run = {"id": "0a", "state": "Initial", "reason": "Transition", "inputs": {"generation": 1}}
    run["startedAt"] = "2020-01-01T00:00:00Z"
    left = {"version": 1, "state": "Initial", "running": run}
    one.cluster.patch(one.obj, {"status": {"statebook": left}}, "status")
    asked = on_cluster("cancel", target, f"-n{namespace}", "--timeout=0")
    assert (asked.status, "no operator has confirmed" in asked.err) == (1, True)
    waited = on_cluster("reconcile", target, "-n", namespace, "--wait", "--timeout=1")
    assert "earlier run 0a" in waited.err
    assert (waited.status, "had not ended after --timeout 1" in waited.err) == (1, True)


@pytest.mark.long
def test_kubectl_follows_a_run_line_by_line_until_it_is_cancelled(
    subject, tenant, account, cluster, project, tmp_path
):
    one = subject("Kept")
    gate = one.cue("Initial", gated=True, message="Hard at work.")
    one.create()
    gate.reached()
    target, reader = f"kept.{project.group}/one", account("reader", READ)
    kubectl = [cluster.control_plane.kubectl_path, "statebook", *reader, "logs", target, "-f"]
    options = {"env": environment(tmp_path), "text": True, "stdout": subprocess.PIPE}
    with subprocess.Popen(kubectl, **options) as following:
        try:
            lines = []
            while not lines or "Wait at the gate" not in lines[-1]:
                lines.append(following.stdout.readline())
                assert lines[-1], lines
            run_id = record(one.saying("State", "Wait at the gate"))["running"]["id"]
            (tmp_path / "watches.yaml").unlink()
            assert f'id {run_id}, now in task "Wait at the gate"' in tenant("explain", one).out
            shown = rows(cluster, project.load().watches)[f"Kept {one.namespace}/one"]
            assert shown.message.count("Wait at the gate") == 1
            assert f"Cancelled run {run_id}" in tenant("cancel", one).out
            printed = "".join(lines) + following.stdout.read()
        except BaseException:
            following.kill()
            raise
    assert following.returncode == 0
    assert printed == tenant("logs", one).out
    assert f"Run {run_id}: Cancelled" in printed


@pytest.mark.long
def test_the_right_to_watch_is_not_needed(subject, tenant, account):
    one, flags = subject("Kept").create(), account("lister", ["list", "patch"], ["list"])
    one.ready()
    one.cue("Created", fail="no room")
    waited = tenant("reconcile", one, "--wait", using=flags)
    assert (waited.status, waited.out.count("TASK [Break]")) == (1, 1)


@pytest.mark.long
def test_the_runs_of_a_cluster_scoped_object_are_found(on_cluster, project, cluster):
    wide = {"apiVersion": f"{project.group}/v1", "kind": "Wide", "metadata": {"name": "all"}}
    [run] = wait_for_runs(cluster, cluster.create(wide), "Succeeded")
    assert run.spec.id in on_cluster("runs", f"wide.{project.group}", "all").out


@pytest.mark.long
def test_an_sdk_entry_takes_all_four(subject, tenant, cluster, project, namespace, tmp_path):
    one = subject("Sdk").create({"size": 2})
    cluster.wait_until((project.notes / f"{namespace}.gate.reached").exists)
    [live] = wait_for_runs(cluster, one.first, "Running")
    (tmp_path / "watches.yaml").unlink()
    assert re.search(f"(?s)Operator SDK's style.*id {live.spec.id}", tenant("explain", one).out)
    assert f"Cancelled run {live.spec.id}" in tenant("cancel", one).out
    assert "nothing was changed" in tenant("cancel", one).out
    (project.notes / f"{namespace}.gate").touch()
    waited = tenant("reconcile", one, "--wait")
    assert (waited.status, "TASK [Wait]" in waited.out) == (0, True)
    assert re.search(r"Cancelled .*\n.* Requested +Succeeded", tenant("runs", one).out)

    (project.notes / f"{namespace}.broken").touch()
    assert tenant("reconcile", one, "--wait").status == 1
    assert "no other follows it" in tenant("cancel", one).out
    cluster.wait_until(lambda: sum(e.get("count", 1) for e in one.event("Cancelled")) == 2)


@pytest.mark.long
def test_an_sdk_entry_without_history_is_followed_by_its_conditions(
    subject, tenant, cluster, project, namespace, meanwhile
):
    one, broken = subject("Bare").create({"size": 2}), project.notes / f"{namespace}.broken"
    cluster.wait_until((project.notes / f"{namespace}.gate.reached").exists)
    assert "history: {}" in tenant("cancel", one).err
    meanwhile(one, (project.notes / f"{namespace}.gate").touch)
    assert tenant("reconcile", one, "--wait").status == 0
    assert "Awaiting next" in says(one.live, "Running")
    broken.touch()
    waited = tenant("reconcile", one, "--wait")
    assert (waited.status, "no room" in waited.out) == (1, True)
