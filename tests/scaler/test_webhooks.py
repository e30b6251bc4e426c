"""The webhooks as `statebook run` serves them: from a standby, and for a kind with two versions."""

import pytest

from statebook.testing import condition
from tests.webhooks.project import Pools, version

FILES = {
    "up.j2": """
spec:
  pool:
    size: {{ spec.nodes }}
status:
  size: {{ status.nodes | default(omit) }}
""",
    "down.j2": """
spec:
  nodes: {{ spec.pool.size }}
status:
  nodes: {{ status.size | default(omit) }}
""",
    "report.yml": """
- hosts: localhost
  gather_facts: false
  tasks:
    - ansible.builtin.set_fact:
        statebook_status: {size: "{{ statebook.spec.pool.size }}"}
""",
}


@pytest.fixture
def pools(cluster, tmp_path):
    """Stored in the older version and watched in the newer, so every step needs conversion."""
    pools = Pools(
        tmp_path,
        versions=[version("v1", storage=False), version("v1alpha1", replicas=".spec.nodes")],
        files=FILES,
        states={"Initial": "report.yml", "Created": "report.yml"},
        guards=[{"fields": ["spec.pool.size"], "lockedIn": ["Updating"]}],
        conversions=[
            {"from": "v1alpha1", "to": "v1", "template": "up.j2"},
            {"from": "v1", "to": "v1alpha1", "template": "down.j2"},
        ],
    ).install(cluster)
    yield pools
    pools.remove()


def test_a_standby_answers_reviews_and_as_leader_reconciles_through_conversion(
    pools, start_operator, cluster, namespace
):
    lease = cluster.create(
        {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {"name": pools.name, "namespace": "default"},
            "spec": {"holderIdentity": "another", "leaseDurationSeconds": 3600},
        }
    )
    old = pools.create({"nodes": 2}, version="v1alpha1", namespace=namespace)
    new = old | {"apiVersion": f"{pools.group}/v1"}
    locked = pools.create({"nodes": 1}, "Updating", version="v1alpha1", namespace=namespace)
    flags = ("--leader-elect", "--leader-election-id", pools.name)
    operator = start_operator(pools.watches_file, *flags)
    operator.wait_output("Standing by: another holds the Lease")
    denial = "spec.pool.size is locked while the Pool is in state Updating"
    cluster.wait_until(lambda: denial in pools.refusal(locked, {"spec": {"nodes": 3}}))
    assert cluster.get(new)["spec"] == {"pool": {"size": 2}}
    pools.move(locked, "Updated")
    assert pools.refusal(locked, {"spec": {"nodes": 3}}) == ""
    assert "Leading" not in operator.output

    cluster.delete(locked)
    cluster.delete(lease)
    assert cluster.wait_ready(old)["status"]["nodes"] == 2
    cluster.patch(new, {"spec": {"pool": {"size": 3}}})
    as_old, as_new = cluster.wait_ready(old), cluster.get(new)
    assert (as_old["spec"], as_old["status"]["nodes"]) == ({"nodes": 3}, 3)
    assert (as_new["spec"], as_new["status"]["size"]) == ({"pool": {"size": 3}}, 3)
    assert as_old["status"]["statebook"] == as_new["status"]["statebook"]
    assert condition(as_old, "Ready") == condition(as_new, "Ready")
