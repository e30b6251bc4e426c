"""The generated Deployment's operator, in as much of a pod as namespaces can give it.

It is PID 1, its root is read-only, its cgroup is small, and it has only its service account.
"""

import base64
import secrets
import signal
from contextlib import suppress
from urllib.parse import urlsplit

import psutil
import pytest
import yaml

from statebook.testing import ApiError
from tests.harness.objects import core, record
from tests.harness.scripted import BASIC, states
from tests.production.installing import arguments, manifests, token
from tests.production.replicas import UNSHARE, fetch, leads, metric, why_not

KINDS = ("Red", "Green", "Blue")
POD = """
mount -t tmpfs none /var/run
mkdir -p /var/run/secrets/kubernetes.io/serviceaccount
mount --bind "$ACCOUNT" /var/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs none /sys/fs/cgroup
mkdir /sys/fs/cgroup/memory
echo $((450 << 20)) | tee /sys/fs/cgroup/memory.max > /sys/fs/cgroup/memory/memory.limit_in_bytes
mount -t tmpfs none "$TMPDIR"
mount --bind "$NOTES" "$NOTES"
mount -o remount,bind,ro /
(sleep 2 &)  # an orphan, as `kubectl exec` may leave one
exec "$@"
"""
WITHIN = (*UNSHARE, "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-ec", POD, "sh")
ASYNC = """
- hosts: localhost
  gather_facts: false
  tasks:
    - {ansible.builtin.command: "true", async: 30, poll: 0}
    - {ansible.builtin.command: sleep 600, async: 900, poll: 0}
"""


@pytest.fixture(scope="module")
def project(new_project):
    writes = [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["create"]}]
    watches = {kind: {"states": states(*BASIC), "permissions": writes} for kind in KINDS}
    watches["Async"] = {"states": {"Initial": "async.yml"}}
    return new_project(watches, files={"async.yml": ASYNC})


class Account:
    """The files that a kubelet mounts. Each token is bound to a Secret, so it can be revoked."""

    def __init__(self, cluster, objects, folder):
        self.cluster, self.objects, self.folder = cluster, objects, folder
        self.home = objects[0]["metadata"]["name"]
        config = yaml.safe_load(cluster.control_plane.kubeconfig.read_text())
        authority = config["clusters"][0]["cluster"]["certificate-authority-data"]
        (folder / "ca.crt").write_bytes(base64.b64decode(authority))
        (folder / "namespace").write_text(self.home)
        self.rotate()

    def rotate(self):
        self.anchor = self.cluster.create(core("Secret", secrets.token_hex(4), self.home))
        bound = (
            "--bound-object-kind=Secret",
            "--bound-object-name",
            self.anchor["metadata"]["name"],
        )
        self.token = token(self.cluster, self.objects, *bound)
        (self.folder / "new").write_text(self.token)
        (self.folder / "new").rename(self.folder / "token")


@pytest.fixture(scope="module")
def account(cluster, project, tmp_path_factory):
    objects = cluster.apply(manifests(project.watches_file))
    return Account(cluster, objects, tmp_path_factory.mktemp("account"))


@pytest.fixture(scope="module")
def pod(cluster, project, account, start_replica):
    folders = {"ACCOUNT": str(account.folder), "NOTES": str(project.notes)}
    trial = [f"{name}={path}" for name, path in (folders | {"TMPDIR": project.root}).items()]
    if reason := why_not("env", *trial, *WITHIN, "true"):
        pytest.skip(f"cannot make user, mount and PID namespaces here: {reason}")
    server = urlsplit(cluster.control_plane.url)
    env = {"KUBERNETES_SERVICE_HOST": server.hostname, "KUBERNETES_SERVICE_PORT": str(server.port)}
    flags = (*arguments(account.objects), "--graceful-shutdown-timeout=10s")
    pod = start_replica(
        project.watches_file, *flags, kubeconfig="", env=env | folders, within=WITHIN
    )
    [pod.init] = psutil.Process(pod.pid).children()
    cluster.wait_until(lambda: leads(pod))
    yield pod
    with suppress(psutil.NoSuchProcess):
        pod.init.kill()


def test_one_cap_from_the_cgroup_holds_for_all_kinds(pod, subject, cluster):
    objects = [subject(kind, f"{kind.lower()}{n}") for kind in KINDS for n in range(2)]
    gates = [one.cue("Initial", gated=True) for one in objects]
    for one in objects:
        one.create()
    cluster.wait_until(lambda: sum(len(one.runs) for one in objects) >= 2)
    cluster.wait_until(lambda: metric(pod, "statebook_queue_depth") == 4)
    assert metric(pod, "statebook_run_slots") == metric(pod, "statebook_runs_in_progress") == 2
    for gate in gates:
        gate.open()
    for one in objects:
        one.ready()


def test_async_tasks_leave_pid_1_no_zombie_and_no_process(pod, subject, cluster):
    subject("Async").create().ready()

    def only_the_operator_and_its_launcher():
        with suppress(psutil.NoSuchProcess):
            statuses = [each.status() for each in pod.init.children(recursive=True)]
            return len(statuses) == 2 and psutil.STATUS_ZOMBIE not in statuses

    assert cluster.wait_until(only_the_operator_and_its_launcher)


def test_the_declared_permissions_are_enough_for_drift_and_orphaning(
    pod, subject, cluster, namespace
):
    one, child = subject("Red"), core("ConfigMap", "child", namespace, data={"a": "1"})
    for state in ("Initial", "Created"):
        one.cue(state, objects=[child])
    one.create().ready()
    cluster.delete(child)
    one.after_runs(2)
    assert one.trail[1] == "Created/Drift"
    assert cluster.get(child)["metadata"]["ownerReferences"]
    one.annotate("deletion-policy", "orphan")
    one.delete()
    one.gone()
    assert "ownerReferences" not in cluster.get(child)["metadata"]
    assert "forbidden" not in pod.output


def test_a_rotated_token_is_picked_up_when_the_old_one_is_refused(pod, account, subject, cluster):
    old, anchor = account.token, account.anchor
    account.rotate()
    cluster.delete(anchor)

    def refused():
        try:
            cluster.request("GET", "/api", headers={"Authorization": f"Bearer {old}"})
        except ApiError as error:
            return error.status == 401

    cluster.wait_until(refused)
    subject("Green").create().ready()
    assert "Unauthorized" not in pod.output and "Lost the Lease" not in pod.output


def test_sigterm_starts_nothing_lets_runs_finish_and_then_kills_them(
    pod, account, subject, cluster
):
    quick, endless = subject("Red", "quick"), subject("Blue", "endless")
    gates = [one.cue("Initial", gated=True) for one in (quick, endless)]
    for one, gate in zip((quick, endless), gates, strict=True):
        one.create()
        gate.reached()
    pod.init.send_signal(signal.SIGTERM)
    pod.wait_output("Stopping")
    assert fetch(pod.health_port, "/readyz") == (503, "stopping\n")
    late = subject("Green", "late").create()
    gates[0].open()
    quick.ready()
    cluster.wait_until(lambda: pod.exit_status is not None)
    assert (pod.exit_status, late.runs) == (0, [])
    assert "running" in record(endless.live)
    assert [lease["spec"]["holderIdentity"] for lease in cluster.list("Lease", account.home)] == [
        ""
    ]
