"""The client, the waits and the checker of invariants that authors test with."""

import subprocess
import sys

import pytest

from statebook.errors import StatebookError
from statebook.testing import ApiError, check_conditions, state

CRD = """
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: probes.GROUP}
spec:
  group: GROUP
  scope: Namespaced
  names: {kind: Probe, plural: probes}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}
"""


def entry(type, status, reason, **more):
    given = {"type": type, "status": status, "reason": reason, "observedGeneration": 1}
    return {**given, "lastTransitionTime": "2030-01-01T00:00:00Z", **more}


CREATED = entry("State", "True", "Created")
SETTLED = entry("Ready", "True", "Settled")
PENDING = entry("Ready", "False", "Pending")
ERROR = entry("Ready", "False", "Error", message="no route to host")
STALLED = entry("Stalled", "True", "PermanentError", message="fix it")


def status(*conditions):
    return {"status": {"observedGeneration": 1, "conditions": list(conditions)}}


def with_conditions(*conditions):
    return {"kind": "Probe", "metadata": {"name": "p", "generation": 1}, **status(*conditions)}


@pytest.fixture(scope="module")
def probe_crds(cluster):
    cluster.apply("---".join(CRD.replace("GROUP", f"{group}.kit.test") for group in "ab"))


@pytest.fixture
def probe(cluster, namespace, probe_crds):
    text = "apiVersion: a.kit.test/v1\nkind: Probe\nmetadata: {name: p}\nspec: {day: 2030-01-01}"
    return cluster.apply(text, namespace)


@pytest.mark.parametrize(
    ("conditions", "broken"),
    [
        ([CREATED, SETTLED, SETTLED], "appears twice"),
        ([CREATED], "both be present"),
        ([CREATED | {"reason": "not a state"}, SETTLED], "not a state's name"),
        ([CREATED, SETTLED | {"reason": "Pending"}], "Ready is none of"),
        ([CREATED | {"status": "False"}, PENDING], "not False/Error"),
        ([CREATED, SETTLED, STALLED], "Ready is not False"),
        ([CREATED, SETTLED | {"observedGeneration": 0}], "another generation"),
        ([CREATED, ERROR, STALLED | {"status": "False"}], "without status True"),
        ([CREATED, ERROR, STALLED | {"message": ""}], "and a message"),
        ([CREATED | {"observedGeneration": 2}, PENDING], "ahead of"),
        ([CREATED, ERROR | {"message": ""}], "Error has no message"),
        ([CREATED | {"lastTransitionTime": None}, SETTLED], "no lastTransitionTime"),
    ],
)
def test_each_broken_invariant_is_named(conditions, broken):
    check_conditions(with_conditions(CREATED, SETTLED))
    check_conditions(with_conditions(CREATED | {"status": "False"}, ERROR, STALLED))
    with pytest.raises(AssertionError, match=broken):
        check_conditions(with_conditions(*conditions))


def test_a_wait_checks_the_invariants(cluster, probe):
    cluster.patch(probe, status(CREATED, SETTLED, STALLED), "status")
    with pytest.raises(AssertionError, match="Stalled is present"):
        cluster.wait_ready(probe)


def test_ready_for_an_earlier_generation_is_not_ready(cluster, probe):
    cluster.patch(probe, status(CREATED, SETTLED), "status")
    cluster.wait_ready(probe)
    cluster.patch(probe, {"spec": {"day": "later"}})
    with pytest.raises(AssertionError, match=r"(?s)was not Ready.*generation 2.*Ready=True"):
        cluster.wait_ready(probe, timeout=0)


def test_history_misses_no_state_and_ends_with_the_object(cluster, probe):
    for name in ("Initial", "Creating"):
        cluster.patch(probe, status(CREATED | {"reason": name}, PENDING), "status")
    assert list(map(state, cluster.history(probe))) == [None, "Initial", "Creating"]
    cluster.delete(probe)
    assert len(cluster.history(probe)) == 3
    assert cluster.get(probe) is None


def test_a_kind_in_two_groups_needs_its_group(cluster, probe, namespace):
    with pytest.raises(StatebookError, match=r"say Probe\.a\.kit\.test or Probe\.b"):
        cluster.get("Probe", "p", namespace)
    assert cluster.get("Probe.a.kit.test", "p", namespace)["spec"] == {"day": "2030-01-01"}
    assert cluster.list("Probe.b.kit.test") == []


def test_refusals_say_why(cluster, probe):
    with pytest.raises(ApiError, match="already exists"):
        cluster.create(probe)
    with pytest.raises(StatebookError, match="apply its CRD first"):
        cluster.list("Nothing")
    with pytest.raises(StatebookError, match="needs an apiVersion"):
        cluster.apply({"kind": "ConfigMap"})


def test_the_plugin_imports_nothing_heavy(programs):
    code = "import sys, statebook.testing.plugin; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"yaml", "urllib3", "cryptography", "kubernetes", "ansible"} & set(loaded)


def test_a_failed_wait_shows_the_playbook_and_the_operator_ends_with_the_test(
    cluster, start_operator, request, tmp_path, probe, namespace
):
    (tmp_path / "watches.yaml").write_text(
        "- {group: a.kit.test, version: v1, kind: Probe, states: {Initial: fail.yml}}"
    )
    (tmp_path / "fail.yml").write_text(
        "- {hosts: localhost, gather_facts: false, tasks: [{name: Jam, fail: {msg: jammed}}]}"
    )

    def has_ended():
        assert operator.exit_status is not None
        assert operator not in cluster.operators
        assert "jammed" in operator.output

    request.node.addfinalizer(has_ended)  # added first, so it runs last
    operator = start_operator(tmp_path / "watches.yaml", "--namespace", namespace)
    cluster.wait_for(probe, lambda live: "jammed" in str(live["status"]))
    with pytest.raises(AssertionError, match=r"(?s)False Error.*The operator for.*TASK \[Jam"):
        cluster.wait_ready(probe, timeout=0)
