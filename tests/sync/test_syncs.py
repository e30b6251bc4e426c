"""InfrahubSync and GitSync, from the source to the objects in the cluster."""

from pathlib import Path

import pytest

from statebook.testing import ApiError, condition, state
from tests.harness.objects import annotate, core
from tests.sync.infrahub import rest_error
from tests.sync.loopback import Reply
from tests.sync.project import ROOT, config_map, manifest, resource, wait_message

CLAIM = core(
    "PersistentVolumeClaim",
    "data",
    spec={"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}},
)


def one(name, text="one"):
    return manifest(config_map(name, text))


@pytest.fixture
def follow(cluster, tenant, infrahub):
    def follow(name="web", source=None, **spec):
        source = {"infrahubAPIURL": infrahub.url, "artefactName": "web"} | (source or {})
        sync = resource("InfrahubSync", name, source=source, **{"interval": "1h"} | spec)
        return cluster.apply(sync, tenant)

    return follow


@pytest.fixture
def track(cluster, tenant, git):
    def track(**source):
        source = {"url": git.repository, "path": "deploy"} | source
        return cluster.apply(resource("GitSync", "shop", source=source, interval="1h"), tenant)

    return track


@pytest.fixture
def children(cluster, tenant):
    """A sync's living children, by artifact."""

    def children(sync):
        return {
            child["metadata"]["annotations"]["sync.statebook.dev/artifact"]: child
            for child in cluster.list("VidraResource", tenant)
            for owner in child["metadata"].get("ownerReferences", ())
            if owner["uid"] == sync["metadata"]["uid"]
            and "deletionTimestamp" not in child["metadata"]
        }

    return children


def test_a_poll_downloads_and_rewrites_only_what_changed(
    cluster, infrahub, follow, children, run_again, wait_text
):
    checksums = {id: infrahub.publish(id, one(id)) for id in "ab"}
    infrahub.publish("c", one("c"), name="another")
    sync = cluster.wait_ready(follow())
    assert (sync["status"]["checksums"], infrahub.downloads) == (checksums, 2)
    before = {id: cluster.wait_ready(child) for id, child in children(sync).items()}

    cluster.wait_ready(follow(interval="1s"))
    polls = infrahub.listings
    cluster.wait_until(lambda: infrahub.listings >= polls + 2)
    cluster.wait_ready(follow())
    assert (children(sync), infrahub.downloads) == (before, 2)

    checksums["a"] = infrahub.publish("a", one("a", "{{ 6 * 7 }}"))
    assert run_again(sync)["status"]["checksums"] == checksums
    wait_text("a", "{{ 6 * 7 }}")
    assert (children(sync)["b"], infrahub.downloads) == (before["b"], 3)

    b = wait_text("b", "one")
    infrahub.withdraw("b")
    assert run_again(sync)["status"]["checksums"].keys() == children(sync).keys() == {"a"}
    cluster.wait_gone(b)
    cluster.delete(sync)
    cluster.wait_gone(before["a"])
    assert cluster.list("ConfigMap", sync["metadata"]["namespace"]) == []


def test_a_claim_outlives_a_new_artifact_id(cluster, tenant, infrahub, follow, run_again):
    infrahub.publish("old", manifest(CLAIM))
    sync = cluster.wait_ready(follow())
    [old] = map(cluster.wait_ready, cluster.list("VidraResource", tenant))
    [claim] = cluster.list("PersistentVolumeClaim", tenant)
    infrahub.publish("new", manifest(CLAIM), status="Error")
    infrahub.withdraw("old")
    assert "has the status Error" in condition(run_again(sync), "State")["message"]
    cluster.wait_gone(old)
    [new] = map(cluster.wait_ready, cluster.list("VidraResource", tenant))
    now = cluster.get(claim)["metadata"]
    assert (now["uid"], now.get("deletionTimestamp")) == (claim["metadata"]["uid"], None)
    assert [owner["uid"] for owner in now["ownerReferences"]] == [new["metadata"]["uid"]]


def test_an_edited_or_deleted_child_is_restored(cluster, infrahub, follow, children, run_again):
    infrahub.publish("a", one("a"))
    sync = cluster.wait_ready(follow())
    child = children(sync)["a"]
    edit = {"manifest": one("a", "edited"), "destination": {"serviceAccountName": "other"}}
    cluster.patch(child, {"spec": edit, "metadata": {"labels": None}})
    cluster.wait_for(child, lambda live: live["spec"] == child["spec"])
    cluster.delete(child)
    again = cluster.wait_for(
        child, lambda live: live["metadata"]["uid"] != child["metadata"]["uid"]
    )
    assert again["spec"] == child["spec"]

    infrahub.publish("b", None, status="Pending")  # in Syncing, only the polls see drift
    assert state(run_again(sync)) == "Syncing"
    cluster.patch(again, {"spec": edit})
    run_again(sync)
    cluster.wait_for(child, lambda live: live["spec"] == child["spec"])


def test_a_bad_artifact_prunes_nothing_and_holds_up_no_other(
    cluster, infrahub, follow, children, run_again, wait_text
):
    infrahub.publish("gone", one("gone"))
    checksums = {"corrupt": infrahub.publish("corrupt", one("corrupt"))}
    sync = cluster.wait_ready(follow())
    infrahub.withdraw("gone")
    infrahub.publish("corrupt", one("corrupt", "two"))
    infrahub.storage[infrahub.branches["main"]["corrupt"]["storage_id"]] += b"\n"
    infrahub.publish("pending", None, status="Pending")
    infrahub.publish("huge", "#" * (2**20 + 1))
    infrahub.publish("blank", "---\n# nothing\n---\nkind: List\nitems:\n")
    checksums["good"] = infrahub.publish("good", one("good"))
    sync = run_again(sync)
    ready = condition(sync, "Ready")
    assert ready["status"] == "False"
    for part in ("corrupt: the download has the checksum", "status Pending", "1048576", "is empty"):
        assert part in ready["message"]
    assert children(sync).keys() == {"gone", "corrupt", "good"}
    assert children(sync)["corrupt"]["spec"]["manifest"] == one("corrupt")
    assert checksums.items() < sync["status"]["checksums"].items()
    wait_text("good", "one")

    for id in ("corrupt", "pending", "huge", "blank"):
        infrahub.withdraw(id)
    downloads = infrahub.downloads
    assert condition(run_again(sync), "Ready")["status"] == "True"
    assert (children(sync).keys(), infrahub.downloads) == ({"good"}, downloads)


def test_errors_partial_replies_and_empty_listings_prune_nothing(
    cluster, infrahub, follow, children, run_again
):
    infrahub.publish("a", one("a"))
    sync = cluster.wait_ready(follow(allowEmpty=True))
    infrahub.withdraw("a")
    nothing = {"CoreArtifact": {"count": 0, "edges": []}}
    for reply, message in [
        (Reply(200, {"data": nothing, "errors": [{"message": "no rights"}]}), "partial: no rights"),
        (Reply(200, {"data": {"CoreArtifact": {"count": 1, "edges": []}}}), "but listed 0"),
        (rest_error(429, "busy", {"Retry-After": "90"}), "a pause of 90s"),
        (rest_error(503, "the database is down"), "HTTP 503: the database is down"),
    ]:
        infrahub.interfere = lambda _, reply=reply: reply
        assert message in condition(run_again(sync), "Ready")["message"]
        assert children(sync).keys() == {"a"}
    sync = follow()
    wait_message(cluster, sync, "HTTP 503")
    infrahub.interfere = lambda _: None
    wait_message(cluster, sync, 'no artifact named "web" on the branch main. If that is meant')
    assert children(sync).keys() == {"a"}
    assert "checksums" not in cluster.wait_ready(follow(allowEmpty=True))["status"]
    assert children(sync) == {}


def test_syncs_that_share_an_artifact_or_a_destination_prune_only_their_own(
    cluster, tenant, infrahub, follow, children, run_again, wait_text
):
    far = cluster.create(core("Namespace", f"{tenant}-far"))["metadata"]["name"]
    infrahub.publish("a", one("a"))
    infrahub.publish("b", one("b"), name="db")
    web, db = follow(allowEmpty=True), follow("db", {"artefactName": "db"})
    twin = follow("twin", destination={"namespace": far})
    mine, *theirs = wait_text("a", "one"), wait_text("b", "one"), wait_text("a", "one", far)
    infrahub.withdraw("a")
    run_again(web)
    cluster.wait_gone(mine)
    assert [list(children(sync)) for sync in (web, db, twin)] == [[], ["b"], ["a"]]
    assert [cluster.get(obj) for obj in theirs] == theirs

    downloads = infrahub.downloads
    follow("db", {"artefactName": "db"}, destination={"namespace": far})
    wait_text("b", "one", far)
    cluster.wait_gone(theirs[0])
    assert infrahub.downloads == downloads


def test_a_sync_of_the_same_name_takes_up_orphaned_children(cluster, infrahub, follow, children):
    infrahub.publish("a", one("a"))
    sync = cluster.wait_ready(follow())
    uid = children(sync)["a"]["metadata"]["uid"]
    cluster.delete(annotate(cluster, sync, "deletion-policy", "orphan"))
    cluster.wait_gone(sync)
    assert children(cluster.wait_ready(follow()))["a"]["metadata"]["uid"] == uid


def test_credentials_come_from_its_own_namespace_and_alter_no_manifest(
    operator, cluster, tenant, infrahub, follow, children
):
    infrahub.anonymous, infrahub.users = False, {"robot": "ConfigMap"}
    infrahub.publish("a", one("a"))
    secret = core("Secret", "login", stringData={"username": "robot", "password": "ConfigMap"})
    cluster.apply(secret, cluster.create(core("Namespace", f"{tenant}-other"))["metadata"]["name"])
    with pytest.raises(ApiError, match="namespace"):
        follow(source={"credentialsSecretRef": {"name": "login", "namespace": f"{tenant}-other"}})
    sync = follow(source={"credentialsSecretRef": {"name": "login"}})
    wait_message(cluster, sync, f'Waiting for the Secret "login" in {tenant}.')
    assert infrahub.requests == []
    cluster.apply(secret | {"stringData": {"user": "robot"}}, tenant)
    assert condition(wait_message(cluster, sync, "needs the key token"), "Stalled")
    cluster.apply(secret, tenant)
    assert children(cluster.wait_ready(sync))["a"]["spec"]["manifest"] == one("a")
    assert not any(token in operator.output for token in infrahub.tokens)


def test_an_unrelated_commit_changes_no_child(
    cluster, tenant, git, track, children, run_again, wait_text
):
    git.login = "robot:top-secret"
    login = {"username": "robot", "password": "top-secret"}
    cluster.apply(core("Secret", "git", stringData=login), tenant)
    reference = {"credentialsSecretRef": {"name": "git"}}
    commit = git.commit({"deploy/a.yaml": one("a"), "next/a.yaml": one("a", "next")})
    sync = cluster.wait_ready(track(**reference))
    assert sync["status"]["revision"] == f"{commit}:deploy"
    child, downloads = cluster.wait_ready(children(sync)["manifest"]), git.downloads
    run_again(sync)
    assert git.downloads == downloads > 0

    commit = git.commit({"README.md": "news", "deploy/notes.txt": "news"})
    status = run_again(sync)["status"]
    assert status["revision"] == f"{commit}:deploy"
    assert (status["checksums"], cluster.get(child)) == (sync["status"]["checksums"], child)

    git.commit({"deploy/a.yaml": one("a", "two")})
    run_again(sync)
    uid = wait_text("a", "two")["metadata"]["uid"]
    track(path="next", **reference)
    assert wait_text("a", "next")["metadata"]["uid"] == uid


def test_a_bad_commit_or_spec_leaves_the_child_as_it_is(
    cluster, git, track, children, run_again, tmp_path
):
    git.commit({"deploy/a.yaml": one("a")})
    sync = cluster.wait_ready(track())
    child = cluster.wait_ready(children(sync)["manifest"])
    (tmp_path / "private.yaml").write_text(one("private"))
    git.commit({"deploy/link.yaml": Path(tmp_path, "private.yaml")})
    assert "leads out of the repository" in condition(run_again(sync), "Ready")["message"]
    wait_message(cluster, track(path="typo"), 'no YAML or JSON file at "typo"')
    option = track(ref=f"--upload-pack=touch {tmp_path}/ran")
    assert condition(wait_message(cluster, option, "ref must be"), "Stalled")
    for url in (str(git.work), f"file://{git.work}", f"ext::touch {tmp_path}/ran", "--help"):
        with pytest.raises(ApiError, match="must be an https://"):
            track(url=url)
    assert cluster.get(child) == child
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("kind", ["infrahubsync", "gitsync"])
def test_a_sample_is_valid_and_waits_for_its_secret(cluster, tenant, kind):
    sync = cluster.apply(ROOT / f"samples/{kind}.yaml", tenant)
    assert sync["spec"]["interval"] == "1m"
    wait_message(cluster, sync, "Waiting for the Secret")
