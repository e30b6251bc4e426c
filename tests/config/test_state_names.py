"""watches.yaml, the test kit and Kubernetes agree on what may name a state."""

import pytest

from statebook.config.crds import completed_crd
from statebook.config.files.documents import read_documents
from statebook.testing import check_conditions, state
from tests.authoring.files import open_crd

NAMES = ["ScalingUp", "scaling_up", "SCALING_UP", "x", "step2", "a" * 63]
CONDITION_REASON = "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"
"""The pattern of `reason` in Kubernetes' own Condition type."""


def keys(name):
    machine = f"{{initial: '{name}', states: {{'{name}': {{settled: true}}}}}}"
    return f"machine: {machine}\nstates: {{'{name}': a.yml}}"


def status(name):
    shared = {"status": "True", "observedGeneration": 1}
    shared["lastTransitionTime"] = "2030-01-01T00:00:00Z"
    reasons = {"State": name, "Ready": "Settled"}
    conditions = [shared | {"type": type, "reason": reason} for type, reason in reasons.items()]
    return {"status": {"observedGeneration": 1, "conditions": conditions}}


def in_state(name):
    return {"kind": "Pool", "metadata": {"name": "p", "generation": 1}, **status(name)}


@pytest.mark.parametrize("name", NAMES)
def test_a_name_that_loads_passes_the_invariants(folder, name):
    assert folder.watch(keys(name)).rules.machine.initial == name
    check_conditions(in_state(name))


@pytest.mark.parametrize("name", ["scaling-up", "2nd", "up_", "Größe", "a" * 64])
def test_any_other_is_refused_by_both(folder, name):
    assert "cannot name a state" in folder.mistakes(keys(name))[0]
    with pytest.raises(AssertionError, match="not a state's name"):
        check_conditions(in_state(name))


def test_the_api_server_takes_each_as_the_reason_of_a_condition_and_an_event(
    folder, cluster, namespace
):
    folder.write({"crd.yaml": open_crd("names.test", "Pool")})
    crd = completed_crd(*read_documents(folder.root / "crd.yaml"))
    fields = crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["status"]
    fields["properties"]["conditions"]["items"]["properties"]["reason"] |= {
        "pattern": CONDITION_REASON
    }
    cluster.apply(crd)
    pool = {"apiVersion": "names.test/v1", "kind": "Pool", "metadata": {"name": "p"}}
    pool = cluster.apply(pool, namespace)
    for n, name in enumerate(NAMES):
        assert state(cluster.patch(pool, status(name), "status")) == name
        event = {"apiVersion": "v1", "kind": "Event", "metadata": {"name": f"p.{n}"}}
        event |= {"involvedObject": {"namespace": namespace}, "reason": name}
        assert cluster.create(event, namespace)["reason"] == name
