"""Objects whose playbooks hang, or that all wake at once, keep no other object waiting."""

import pytest

from tests.control.neighbours import FLAGS, beside, neighbours, served
from tests.harness.objects import core
from tests.production.replicas import metric


@pytest.fixture(scope="module")
def project(new_project):
    return neighbours(new_project)


@pytest.fixture
def start(project, start_operator, cluster, namespace):
    """An operator for the test's namespace and for the one that is returned with it."""

    def start(*flags, patience="1s"):
        other = beside(cluster, namespace)
        flags = (*FLAGS, *flags, "--namespace", f"{namespace},{other}")
        env = {"STATEBOOK_TIMING": f"patience={patience}"}
        return start_operator(project.watches_file, *flags, env=env), other

    return start


def hang(objects, state="Initial"):
    return [one.cue(state, gated=True, always=True) for one in objects]


@pytest.mark.long
@pytest.mark.parametrize(("crowd", "kind"), [("App", "Role"), ("Role", "App")])
def test_on_the_default_slots_nobody_waits(start, subject, project, crowd, kind):
    _, other = start(patience="1h")
    hanging = [subject(crowd, f"h{n}") for n in range(8)]
    gates = hang(hanging)
    for one in hanging:
        one.create()
    for gate in gates:
        gate.reached()
    for one in (project.subject(kind, other), subject(crowd, "same")):
        served(one.create())
    assert {len(one.runs) for one in hanging} == {1}


@pytest.mark.parametrize("crowd", ["App", pytest.param("Role", marks=pytest.mark.long)])
def test_an_explicit_cap_holds_and_its_next_free_slot_goes_to_a_neighbour(
    start, subject, project, crowd
):
    operator, other = start("--max-concurrent-reconciles", "2", patience="1ms")
    hanging = [subject(crowd, f"h{n}") for n in range(3)]
    gates = hang(hanging)
    for one, gate in zip(hanging[:2], gates, strict=False):
        one.create()
        gate.reached()
    hanging[2].create()
    new = project.subject(crowd, other)
    [its_gate] = hang([new])
    new.create()
    project.cluster.wait_until(lambda: metric(operator, "statebook_queue_depth") == 2)
    assert metric(operator, "statebook_runs_in_progress") == 2
    gates[0].open()
    its_gate.reached()
    assert hanging[2].runs == []
    for gate in (its_gate, *gates):
        gate.open()
    for one in (new, *hanging):
        served(one)
    assert [len(one.runs) for one in hanging] == [1, 1, 1]


def test_behind_one_slot_an_orphan_goes_at_once_and_a_new_object_before_a_rotation(
    start, subject, cluster, namespace
):
    operator, _ = start("--max-concurrent-reconciles", "1")
    secret = cluster.create(core("Secret", "shared", namespace, stringData={"key": "old-key"}))
    users = [subject("App", f"u{n}").create({"login": "shared"}) for n in range(3)]
    orphan = subject("App", "orphan").create()
    for one in (*users, orphan):
        one.ready()
    gates = hang(users, "Created")
    cluster.patch(secret, {"stringData": {"key": "new-key"}})
    cluster.wait_until(lambda: any(len(one.runs) == 2 for one in users))
    new = subject("App", "new").create()
    orphan.annotate("deletion-policy", "orphan")
    orphan.delete()
    orphan.gone()
    cluster.wait_until(lambda: metric(operator, "statebook_queue_depth", priority="urgent") == 3)
    for gate in gates:
        gate.open()
    new.ready()
    for one in users:
        one.after_runs(2)
    assert sum(one.runs[1]["at"] < new.runs[0]["at"] for one in users) == 1
