"""Hand-over and waiting from end to end, with the playbooks, the proxy and real polls."""

import pytest

from statebook.testing import condition, state
from tests.sync.applying import MANAGED_BY, finish, job
from tests.sync.project import config_map, manifest, resource, wait_message

pytestmark = pytest.mark.long


@pytest.mark.parametrize("first", ["old", "new"])
def test_an_object_moves_between_two_syncs_whichever_polls_first(
    cluster, tenant, git, run_again, wait_text, first
):
    moving, withdrawn, stays = (config_map(name) for name in ("moving", "withdrawn", "stays"))
    old, new = manifest(stays, moving, withdrawn), manifest(config_map("other"))
    git.commit({"old/all.yaml": old, "new/all.yaml": new})
    syncs = {}
    for name in ("old", "new"):
        source = {"url": git.repository, "path": name}
        syncs[name] = cluster.apply(resource("GitSync", name, source=source, interval="1h"), tenant)
    before, gone = wait_text("moving", "one"), wait_text("withdrawn", "one")
    wait_text("other", "one")

    new = manifest(config_map("other"), config_map("moving", "two"))
    git.commit({"old/all.yaml": manifest(stays), "new/all.yaml": new})
    run_again(syncs[first])
    if first == "new":  # in the other order, the old holder has to ask for the second poll itself
        run_again(syncs["old"])
    cluster.wait_gone(gone)
    after = wait_text("moving", "two")["metadata"]
    assert after["uid"] == before["metadata"]["uid"]
    [owner] = after["ownerReferences"]
    assert after["annotations"][MANAGED_BY] == f"{tenant}/{owner['name']}"
    assert owner["name"].startswith("new-")


def test_ready_waits_for_a_job_which_then_runs_no_more(cluster, tenant, run_again):
    text = manifest(job(ttlSecondsAfterFinished=0))
    app = resource("VidraResource", "app", manifest=text, wait=True, timeout="4s")
    app = cluster.apply(app, tenant)
    wait_message(cluster, app, "Timed out after 4s waiting for Job")
    said = [condition(version, "Ready") or {} for version in cluster.history(app)]
    assert not [ready for ready in said if ready.get("status") == "True"]
    pending = " ".join(ready["message"] for ready in said if ready.get("reason") == "Pending")
    assert "Waiting for Job" in pending

    done = finish(cluster, cluster.get("Job.batch", "migrate", tenant))
    assert state(cluster.wait_ready(app)) == "Managing"
    cluster.delete(done)
    cluster.wait_gone(done)
    assert condition(run_again(app), "Ready")["status"] == "True"
    assert cluster.get(done) is None


def test_an_artifact_that_comes_back_under_a_new_id_keeps_its_objects(
    cluster, tenant, infrahub, run_again, wait_text
):
    infrahub.publish("old", manifest(config_map("data")))
    source = {"infrahubAPIURL": infrahub.url, "artefactName": "web"}
    sync = cluster.apply(resource("InfrahubSync", "web", source=source, interval="1h"), tenant)
    before = wait_text("data", "one")
    [old] = cluster.list("VidraResource", tenant)
    infrahub.publish("new", manifest(config_map("data")))
    infrahub.withdraw("old")
    run_again(sync)
    cluster.wait_gone(old)
    [new] = cluster.list("VidraResource", tenant)
    assert cluster.wait_ready(new)["status"]["objects"] == 1
    assert cluster.get(before)["metadata"]["uid"] == before["metadata"]["uid"]
