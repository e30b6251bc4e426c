"""The webhooks as `statebook run` serves them: from a standby, and for a kind with two versions."""

import pytest

from statebook.testing import condition
from tests.webhooks.project import Pools, reserved_port, version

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
        conversions=[
            {"from": "v1alpha1", "to": "v1", "template": "up.j2"},
            {"from": "v1", "to": "v1alpha1", "template": "down.j2"},
        ],
    ).install(cluster)
    yield pools
    pools.remove()


def test_a_kind_with_two_versions_is_reconciled_through_conversion(
    pools, start_operator, cluster, namespace, tmp_path
):
    old = pools.create({"nodes": 2}, version="v1alpha1", namespace=namespace)
    new = old | {"apiVersion": f"{pools.group}/v1"}
    start_operator(tmp_path / "watches.yaml")
    assert cluster.wait_ready(old)["status"]["nodes"] == 2
    cluster.patch(new, {"spec": {"pool": {"size": 3}}})
    as_old, as_new = cluster.wait_ready(old), cluster.get(new)
    assert (as_old["spec"], as_old["status"]["nodes"]) == ({"nodes": 3}, 3)
    assert (as_new["spec"], as_new["status"]["size"]) == ({"pool": {"size": 3}}, 3)
    assert as_old["status"]["statebook"] == as_new["status"]["statebook"]
    assert condition(as_old, "Ready") == condition(as_new, "Ready")


def test_a_standby_answers_reviews(project, start_operator, scaler, cluster):
    with reserved_port() as port:
        # The leader has a port of its own, and registers the standby's.
        flags = ("--leader-elect", "--webhook-url", f"https://127.0.0.1:{port}")
        leader = start_operator(project.watches_file, *flags, "--webhook-bind-address=127.0.0.1:0")
        leader.wait_output("Leading")
        one = scaler(1).hold_in("PreScaling").create(2)
        one.held_in("PreScaling")
        assert "failed calling webhook" in one.refusal(replicas=3)
        standby = start_operator(
            project.watches_file, *flags, f"--webhook-bind-address=127.0.0.1:{port}"
        )
    assert "locked while the StackableScaler is in state PreScaling" in one.refusal(replicas=3)
    one.release("PreScaling")
    one.ready()
    assert one.refusal(replicas=3) == ""
    assert "Leading" not in standby.output
