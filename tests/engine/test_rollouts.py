"""A new revision on a real API server: who gets it, in what order, and what stops it."""

import pytest

from tests.changes.explaining import explain
from tests.harness.objects import is_true, message, record, refusal
from tests.harness.project import QUICK_RETRIES
from tests.harness.scripted import BASIC, states
from tests.production.replicas import leads, metric

CANARY = {"ring": "canary"}
IN_LINE, HALTED = "Waiting for its turn in the rollout", "Waiting for the halted rollout"


def kind(release, **rollout):
    paced = {"states": states(*BASIC, "Updating"), "rollout": rollout}
    return {"Paced": paced | {"vars": {"release": release}}}


def settled(project, namespace, names, canaries=()):
    subjects = [project.subject("Paced", namespace, name) for name in names]
    for one in subjects:
        one.create(labels=CANARY if one.name in canaries else {})
    for one in subjects:
        one.cluster.wait_ready(one.obj, timeout=300)
    return subjects


def reached(subjects):
    return [one for one in subjects if len(one.runs) > 1]


def at_revision(project, one):
    revision = project.load().watches[0].revision
    return one.until(lambda obj: record(obj)["tracker"]["revision"] == revision)


def test_a_revision_goes_to_the_canary_and_halts_until_a_failure_is_over(
    new_project, start_operator, namespace
):
    rollout = {"first": {"matchLabels": CANARY}, "atOnce": "10%"}
    project = new_project(kind(1, **rollout))
    operator = start_operator(project.watches_file, QUICK_RETRIES)
    *rest, canary = settled(project, namespace, "abz", canaries="z")
    gate = canary.cue("Updating", gated=True, fail="no such package")
    canary.cue("Updating", fail="no such package", permanent_error=True)
    project.declare(kind(2, **rollout))
    operator.restart()

    gate.reached()
    for one in rest:
        assert is_true(one.saying("State", IN_LINE), "Ready")
    gate.open()
    canary.saying("Stalled", "no such package")
    for one in rest:
        assert is_true(one.saying("State", HALTED), "Ready")
    assert metric(operator, "statebook_rollout_halted") == 1
    assert metric(operator, "statebook_rollout_objects", standing="Waiting") == 2
    assert f"is halted. Failing: {namespace}/z" in operator.output
    told = explain(project, rest[0])
    assert f"held back: {HALTED}" in told
    assert "of 3 objects, 0 done and 2 to go" in told
    assert f"Failing: {namespace}/z" in told
    assert reached(rest) == []

    canary.annotate("reconcile-at", "again")
    for one in rest:
        assert message(at_revision(project, one), "State") == ""
    first, second = sorted(rest, key=lambda one: one.runs[1]["at"])
    assert first.trail[1:] == ["Created/OperatorChanged", "Updating/Transition"]
    assert canary.runs[-1]["at"] < first.runs[1]["at"] < first.runs[2]["at"] < second.runs[1]["at"]
    assert metric(operator, "statebook_rollout_halted") == 0


@pytest.mark.long
def test_a_bad_revision_over_100_objects_reaches_only_those_already_started(
    new_project, start_operator, cluster, namespace
):
    rollout = {"atOnce": "5%", "haltAfter": 2}
    project = new_project(kind(1, **rollout))
    operator = start_operator(project.watches_file)
    subjects = settled(project, namespace, [f"o{n}" for n in range(100)])
    for one in subjects:
        one.cue("Created", fail="broken", always=True)
    project.declare(kind(2, **rollout))

    def listed():
        return cluster.request("GET", cluster.path(subjects[0].obj).rpartition("/")[0])["items"]

    def all_have_had_their_step():
        counts = (("Failing", len(reached(subjects))), ("Waiting", 100 - len(reached(subjects))))
        told = sum(HALTED in message(obj, "State") for obj in listed())
        return told == counts[1][1] and all(
            metric(operator, "statebook_rollout_objects", standing=name) == n for name, n in counts
        )

    operator.restart()
    cluster.wait_until(all_have_had_their_step)
    harmed = reached(subjects)
    spared = {one: one.live for one in subjects if one not in harmed}
    assert 2 <= len(harmed) <= 6  # five at once, and the turn of the first to fail is passed on
    assert all(is_true(obj, "Ready") for obj in spared.values())

    operator.kill()
    operator.start()
    cluster.wait_until(all_have_had_their_step)
    harmed[0].after_runs(len(harmed[0].runs) + 1)
    assert {one: one.live for one in spared} == spared  # not even a note was rewritten

    for one in subjects:
        one.drop_cues()
    project.declare(kind(1, **rollout))
    operator.restart()
    for one in subjects:
        assert is_true(at_revision(project, one), "Ready")
        one.until(lambda obj: message(obj, "State") == "")
    assert reached(subjects) == harmed


@pytest.mark.long
def test_a_new_leader_knows_whose_turn_it_is(new_project, start_operator, cluster, namespace):
    project = new_project(kind(1))
    old = start_operator(project.watches_file)
    subjects = settled(project, namespace, "abc")
    old.stop()
    gates = {one: [one.cue("Updating", gated=True) for _ in range(2)] for one in subjects}
    project.declare(kind(2))
    flags = ("--leader-elect", "--timing=lease=5s")
    leader = start_operator(project.watches_file, *flags)
    (going,) = cluster.wait_until(lambda: reached(subjects))
    gates[going][0].reached()
    standby = start_operator(project.watches_file, *flags)
    leader.kill()

    gates[going][1].reached()
    cluster.wait_until(
        lambda: metric(standby, "statebook_rollout_objects", standing="Waiting") == 2
    )
    assert leads(standby)
    assert reached(subjects) == [going]
    for gate in (each for pair in gates.values() for each in pair):
        gate.open()
    for one in subjects:
        at_revision(project, one)


@pytest.mark.long
def test_an_object_whose_status_is_refused_keeps_no_turn(
    new_project, start_operator, cluster, namespace
):
    project = new_project(kind(1))
    operator = start_operator(project.watches_file)
    refused, other = settled(project, namespace, "ab")
    rule = {"apiGroups": [project.group], "apiVersions": ["*"], "resources": ["paceds/status"]}
    policy = {
        "matchConstraints": {"resourceRules": [rule | {"operations": ["UPDATE"]}]},
        "validations": [{"expression": "object.metadata.name != 'a'"}],
    }
    binding = {"policyName": project.name, "validationActions": ["Deny"]}
    head = {"apiVersion": "admissionregistration.k8s.io/v1", "metadata": {"name": project.name}}
    cluster.create(head | {"kind": "ValidatingAdmissionPolicy", "spec": policy})
    cluster.create(head | {"kind": "ValidatingAdmissionPolicyBinding", "spec": binding})
    cluster.wait_until(lambda: refusal(cluster, refused.obj, {"status": {"a": 1}}, "status"))
    project.declare(kind(2))
    operator.restart()

    at_revision(project, other)
    assert reached([refused]) == []
