"""Kustomize, SSH and ChildrenReady together, through a running operator."""

import pytest

from statebook.local.sshd import new_key
from statebook.testing import condition
from tests.harness.objects import core
from tests.sync.project import manifest, resource, wait_message
from tests.sync.test_syncs import CLAIM

pytestmark = pytest.mark.usefixtures("kustomize")


def wait_children(cluster, sync, status):
    def shown(live):
        return (condition(live, "ChildrenReady") or {}).get("status") == status

    return condition(cluster.wait_for(sync, shown), "ChildrenReady")


@pytest.mark.long
def test_a_kustomize_folder_arrives_over_ssh_and_its_troubles_show(
    cluster, tenant, git, run_again, start_sshd
):
    git.commit({"kustomization.yaml": "{namePrefix: shop-, resources: [a.yaml]}"})
    git.commit({"a.yaml": manifest(CLAIM)})
    sshd = start_sshd(AcceptEnv="GIT_PROTOCOL")
    keys = {"identity": sshd.key.private, "known_hosts": sshd.known_hosts}
    cluster.apply(core("Secret", "ssh", stringData=keys), tenant)
    url = f"ssh://{sshd.user}@{sshd[0].address}:{sshd[0].port}{git.work}"
    source = {"url": url, "credentialsSecretRef": {"name": "ssh"}}
    sync = cluster.apply(resource("GitSync", "shop", source=source, interval="1h"), tenant)
    cluster.wait_ready(sync)
    wait_children(cluster, sync, "True")
    claim = cluster.get("PersistentVolumeClaim", "shop-data", tenant)

    git.commit({"a.yaml": None})
    assert "names a.yaml" in condition(run_again(sync), "Ready")["message"]
    git.commit({"a.yaml": manifest(CLAIM, core("Nonsense", "b"))})
    run_again(sync)
    assert "has no kind Nonsense" in wait_children(cluster, sync, "False")["message"]
    keys["known_hosts"] = f"[{sshd[0].address}]:{sshd[0].port} {new_key().public}"
    cluster.apply(core("Secret", "ssh", stringData=keys), tenant)
    wait_message(cluster, sync, "host key differs")
    assert cluster.get(claim)["metadata"]["uid"] == claim["metadata"]["uid"]
