"""A rolling update from ansible-operator, or to states, never has two operators at work."""

import asyncio
import logging
from datetime import datetime

import pytest

from statebook.kube.client import lease as leases
from statebook.kube.client.api import connect
from statebook.kube.client.lease import Lease
from statebook.kube.resources import LEASES

PLAYBOOK, STATES = "playbook: a.yml", "states: {Initial: a.yml}"
DURATION = 3
LONG_AGO = "2020-01-01T00:00:00.000000Z"
THEIRS = {
    "holderIdentity": "cache-operator-6d5f_0b0e7c1e-52a1-4c0b-9d53-7f1e2a9c4d10",
    "leaseDurationSeconds": 3600,
    "acquireTime": LONG_AGO,
    "renewTime": LONG_AGO,
    "leaseTransitions": 4,
}
"""As client-go writes it, with no labels. Its clock need not agree with ours."""


@pytest.fixture
async def api(control_plane):
    async with connect(control_plane.kubeconfig) as api:
        yield api


@pytest.mark.parametrize("last_holder", ["", THEIRS["holderIdentity"]], ids=["released", "died"])
async def test_client_gos_lease_is_waited_for_and_then_taken_over(
    api, cluster, namespace, caplog, last_holder
):
    caplog.set_level(logging.INFO, leases.log.name)
    metadata = {"name": "cache-operator", "namespace": namespace}
    theirs = await api.create(LEASES, {"metadata": metadata, "spec": THEIRS})
    lease = Lease(api, namespace, "cache-operator", 0, 1, DURATION)
    acquiring = asyncio.create_task(lease.acquire())
    standing_by = f"{THEIRS['holderIdentity']} holds the Lease"
    await asyncio.to_thread(cluster.wait_until, lambda: standing_by in caplog.text)
    assert (acquiring.done(), await api.get(lease.ref)) == (False, theirs)

    last = THEIRS | {"holderIdentity": last_holder, "leaseDurationSeconds": 1}
    await api.replace(lease.ref, theirs | {"spec": last})
    await asyncio.wait_for(acquiring, 60)
    ours = (await api.get(lease.ref))["spec"]
    assert ours["holderIdentity"] not in ("", THEIRS["holderIdentity"])
    assert (ours["leaseTransitions"], ours["leaseDurationSeconds"]) == (5, DURATION)
    assert datetime.fromisoformat(ours["renewTime"]) > datetime.fromisoformat(LONG_AGO)


@pytest.mark.parametrize("first", [PLAYBOOK, STATES])
@pytest.mark.parametrize("second", [PLAYBOOK, STATES])
def test_moving_a_kind_to_states_keeps_the_leases_name(options_for, monkeypatch, first, second):
    def name_with(*flags):
        return options_for({"A": first, "B": second}, *flags).name

    assert name_with("--leader-elect") == "a.example.com"
    monkeypatch.setenv("OPERATOR_NAME", "theirs")
    assert name_with("--leader-elect") == name_with("--shard=0/2") == "theirs"
    assert name_with("--leader-elect", "--leader-election-id=given") == "given"
    assert name_with() == "a.example.com"
