"""`statebook explain` and `statebook release`, on objects that a real operator has handled."""

import asyncio
import re

import pytest

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from statebook.errors import StatebookError
from statebook.kube.client.api import connect
from statebook.testing import condition
from statebook.triage.release import plan_releases, release
from statebook.triage.targets import find_kind
from tests.authoring.files import open_crd, playbook, write

OURS, THEIRS = "statebook.dev/finalizer", "example.com/backup"
CHILD = (
    "{kubernetes.core.k8s: {definition: {apiVersion: v1, kind: ConfigMap, data: {a: b}, metadata:"
    " {name: '{{ item.key }}', namespace: '{{ statebook.namespace }}', annotations:"
    " {statebook.dev/retain: '{{ item.value }}'}}}}, with_dict: '{{ children }}'}"
)
PROJECT = {
    "watches.yaml": """
        - group: triage.test
          version: v1
          kind: Lamp
          states: {Initial: on.yml, Creating: warm.yml, Created: on.yml, DeletionRequested: on.yml}
          dependencies: {login: {kind: Secret, nameFrom: spec.login, optional: true}}
          vars: {children: "{{ statebook.spec.children | default({}) }}"}
          selector: {matchExpressions: [{key: other, operator: DoesNotExist}]}
          pollInterval: 1h
          reapplyPeriod: 2h
    """,
    "on.yml": playbook(
        "set_fact: {statebook_permanent_error: '{{ statebook.spec.broken is defined }}'}",
        "{name: Light it, fail: {msg: no bulb}, when: statebook.spec.broken is defined}",
        "set_fact: {statebook_external_id: 'lamp-{{ statebook.name }}'}",
        CHILD,
    ),
    "warm.yml": playbook(
        "{set_fact: {statebook_next_state: Creating}, when: statebook.spec.slow is defined}"
    ),
    "crds/lamp.yaml": open_crd("triage.test", "Lamp"),
    "crds/relic.yaml": open_crd("triage.test", "Relic"),
    "sdk.yaml": """
        - group: triage.test
          version: v1
          kind: Relic
          playbook: on.yml
          finalizer: {name: triage.test/finalizer, playbook: on.yml}
    """,
}
LAMPS = {
    "lit": {"login": "login", "children": {"shade": "false", "cable": "true"}},
    "broken": {"broken": True},
    "slow": {"slow": True},
    "waiting": {"login": "absent"},
}


def manifest(name, spec, kind="Lamp", **metadata):
    metadata |= {"name": name}
    return {"apiVersion": "triage.test/v1", "kind": kind, "metadata": metadata, "spec": spec}


@pytest.fixture(scope="module")
def root(cluster, start_operator, tmp_path_factory):
    """The project. Its operator has dealt with the lamps in two namespaces, and is gone."""
    root = write(tmp_path_factory.mktemp("lamps"), PROJECT)
    cluster.apply(completed_crds(load_project(root / "watches.yaml")))
    operator = start_operator(root / "watches.yaml")
    lamps = {}
    for namespace, names in {"hall": LAMPS, "doomed": ["lit", "slow"]}.items():
        cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"}}
        cluster.create(secret | {"stringData": {"password": "hunter2"}}, namespace)
        lamps |= {(namespace, n): cluster.create(manifest(n, LAMPS[n]), namespace) for n in names}
    done = {
        "lit": lambda live: condition(live, "Ready")["status"] == "True",
        "broken": lambda live: condition(live, "Stalled"),
        "slow": lambda live: live["status"]["statebook"]["nextRun"]["reason"] == "Poll",
        "waiting": lambda live: "absent" in condition(live, "Ready")["message"],
    }
    for (_, name), lamp in lamps.items():
        cluster.wait_for(lamp, lambda live, n=name: condition(live, "Ready") and done[n](live), 180)
    operator.stop()
    return root


@pytest.fixture
def explain(root, on_cluster):
    def run(name, *flags, namespace="hall"):
        flags = flags or ("--watches-file", root / "watches.yaml")
        result = on_cluster("explain", name, "-n", namespace, *flags)
        return " ".join((result.out + result.err).split())

    return run


def test_a_settled_object_shows_its_past_its_next_reapply_and_what_it_uses(explain):
    text = explain("lamp/lit")
    assert re.match(r"Lamp hall/lit State: Created, since \S+ \(\S+ ago\) Ready: True", text)
    assert re.search(r"Last run: Creating at .* because it entered that state", text)
    assert re.search(r"Next run: Created at \S+ \(in (2h|1h\d+m\S*)\) because its reapply", text)
    assert "External id: lamp-lit" in text
    assert "Dependencies: login: Secret login, found" in text
    assert "ConfigMap hall/shade, as the last run left it" in text
    assert re.search(r"Transitions: .* to Creating .* to Created$", text)
    assert "hunter2" not in text
    assert "try statebook explain Lamp/lit" in explain("cm/shade")


def test_a_failure_shows_its_task_file_and_line(explain):
    text = explain("Lamp/broken")
    assert 'task "Light it" (on.yml:5) failed: no bulb' in text
    assert "Next run: none until a person acts" in text


def test_a_poll_and_a_missing_dependency_say_what_they_wait_for(explain):
    assert re.search(r"Next run: Creating at .* because it is polling", explain("lamps/slow"))
    text = explain("lam.triage.test/waiting")
    assert 'Next run: held back: Waiting for the Secret "absent"' in text
    assert "login: Secret absent, missing" in text


def test_what_the_operator_has_not_seen_yet_is_due_now(explain, cluster):
    cluster.delete(cluster.get("ConfigMap", "shade", "hall"))
    text = explain("lamp/lit")
    assert "Next run: Created, due now because a child was changed or deleted" in text
    assert "Children: ConfigMap hall/shade, gone" in text
    cluster.patch(cluster.get("Secret", "login", "hall"), {"stringData": {"password": "new"}})
    assert "(DependencyChanged) If that does not happen, the operator is" in explain("lamp/lit")


def test_an_object_outside_the_selector_says_so(explain, cluster, namespace):
    cluster.create(manifest("foreign", {}, labels={"other": "yes"}), namespace)
    assert "do not match the selector !other" in explain("lamp/foreign", namespace=namespace)


def test_without_the_project_the_record_is_still_explained(root, on_cluster):
    text = " ".join(on_cluster("explain", "lamp", "slow", "-n", "hall").out.split())
    assert re.search(r"Next run: Creating at .* polling .* --watches-file", text)


@pytest.mark.parametrize(
    ("target", "namespace", "said"),
    [
        ("lamp", "hall", "name the object as KIND/NAME"),
        ("lmap/lit", "hall", 'has no kind "lmap"; did you mean "lamp"?'),
        ("lamp/litt", "hall", 'did you mean "lit"?'),
        ("lamp/broken", "default", "try --namespace hall"),
    ],
)
def test_a_wrong_name_gets_the_right_one(explain, target, namespace, said):
    assert said in explain(target, namespace=namespace)


def test_release_frees_a_namespace_that_took_its_operator_first(root, on_cluster, cluster):
    lit, slow = (cluster.get("Lamp", name, "doomed") for name in ("lit", "slow"))
    cluster.patch(slow, {"metadata": {"finalizers": [OURS, THEIRS]}})
    asked = on_cluster("release", "lamp/lit", "-n", "doomed", typed="n\n")
    assert asked.status == 1
    assert "orphaned: the upstream with the external id lamp-lit" in asked.out
    assert "orphaned: ConfigMap doomed/cable" in asked.out
    assert "deleted with it by Kubernetes: ConfigMap doomed/shade" in asked.out
    assert "nothing was changed" in on_cluster("release", "lamp", "--all", "-n", "doomed").out

    doomed = cluster.get("Namespace", "doomed")
    cluster.delete(doomed)
    for lamp in (lit, slow):
        before = cluster.wait_for(lamp, lambda live: live["metadata"]["deletionTimestamp"], 120)
    assert "--yes" in on_cluster("release", "lamp", "--all", "-n", "doomed").err
    assert cluster.get(lit)["metadata"]["finalizers"] == [OURS]

    assert on_cluster("release", "lamp", "--all", "-n", "doomed", typed="y\n").status == 0
    assert cluster.get(lit) is None
    after = cluster.get(slow)
    assert (after["metadata"]["finalizers"], after["status"]) == ([THEIRS], before["status"])
    assert cluster.get("Lamp", "lit", "hall")["metadata"]["finalizers"] == [OURS]
    cluster.patch(slow, {"metadata": {"finalizers": []}})
    cluster.wait_gone(doomed, 120)


def test_release_keeps_edits_made_while_it_asks_and_spares_a_namesake(root, cluster, namespace):
    async def released(lamp, meanwhile):
        async with connect(cluster.control_plane.kubeconfig) as api:
            (plan,) = await plan_releases(api, await find_kind(api, "lamp", None), [lamp])
            meanwhile()
            await release(api, plan)

    def replace():
        cluster.patch(lamp, {"metadata": {"finalizers": []}})
        cluster.delete(lamp)
        cluster.create(manifest("a", {}, finalizers=[OURS]), namespace)

    lamp = cluster.create(manifest("a", {}, finalizers=[OURS]), namespace)
    both = {"metadata": {"finalizers": [OURS, THEIRS]}}
    asyncio.run(released(lamp, lambda: cluster.patch(lamp, both)))
    assert cluster.get(lamp)["metadata"]["finalizers"] == [THEIRS]
    with pytest.raises(StatebookError, match="replaced meanwhile"):
        asyncio.run(released(lamp, replace))
    assert cluster.get(lamp)["metadata"]["finalizers"] == [OURS]


def test_an_operator_sdk_kind_is_explained_and_released_by_its_own_names(
    root, explain, on_cluster, cluster, namespace
):
    relic = manifest("old", {}, "Relic", finalizers=["triage.test/finalizer"])
    relic = cluster.create(relic, namespace)
    failure = {"type": "Failure", "status": "True", "reason": "Failed", "message": "\x1b[2Jboom"}
    cluster.patch(relic, {"status": {"conditions": [failure]}}, "status")
    cluster.delete(relic)
    project = ("--watches-file", root / "sdk.yaml")
    text = explain("relic/old", *project, namespace=namespace)
    assert "waiting for triage.test/finalizer Failure: True, Failed: [2Jboom" in text
    target = ("release", "relic/old", "-n", namespace, "--yes")
    assert "pass it with --watches-file" in on_cluster(*target).out
    assert "Released Relic" in on_cluster(*target, *project).out
    assert cluster.get(relic) is None
