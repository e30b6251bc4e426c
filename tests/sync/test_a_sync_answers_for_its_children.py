"""The module sync_children against the API server, with no operator to run the children."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.sync.plugins import plugin
from tests.sync.project import config_map, install, manifest, resource
from tests.sync.test_git_source import fetch

Artifact = plugin("module_utils.sync_listing").Artifact
Listing = plugin("module_utils.sync_listing").Listing
Family = plugin("module_utils.sync_family").Family
own_cluster = plugin("module_utils.cluster_access").own_cluster
A = manifest(config_map("a"))


@pytest.fixture(scope="module")
def kinds(cluster, tmp_path_factory):
    install(cluster, tmp_path_factory.mktemp("project"))


@pytest.fixture
def sync(kinds, cluster, namespace, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(cluster.control_plane.kubeconfig))
    spec = {"source": {"url": "git@127.0.0.1:shop.git"}, "interval": "1h"}
    yield (made := cluster.apply(resource("GitSync", "shop", **spec), namespace))
    # An operator that a later test starts must find nothing to do.
    for obj in (made, *cluster.list("VidraResource", namespace)):
        cluster.delete(obj)


def poll(sync, *artifacts, listing=None, **spec):
    sync = sync | {"spec": sync["spec"] | spec}
    return plugin("modules.sync_children").Poll(sync, listing or Listing(list(artifacts))).run()


def children(sync):
    return {key: child.live for key, child in Family(own_cluster(), sync).children().items()}


def report(cluster, child, reason, message=""):
    ready = {"type": "Ready", "status": str(reason == "Settled"), "reason": reason}
    ready |= {"message": message, "observedGeneration": child["metadata"]["generation"]}
    ready |= {"lastTransitionTime": "2030-01-01T00:00:00Z"}
    cluster.patch(child, {"status": {"conditions": [ready]}}, "status")


def test_an_artifact_stays_while_its_successor_does_not_parse(sync):
    poll(sync, Artifact("old", "1", A))
    result = poll(sync, Artifact("new", "2", f"{A}---\n["))
    assert "Artifact new: the manifest does not parse" in result["msg"]
    assert (result["complete"], children(sync).keys()) == (False, {"old"})
    assert poll(sync, Artifact("new", "3", A))["complete"]
    assert children(sync).keys() == {"new"}


def test_what_an_earlier_release_delivered_unparsed_is_read_again(cluster, sync):
    poll(sync, Artifact("old", "1", A))
    family = Family(own_cluster(), sync)
    family.write(family.find("new"), "new", "2", "resources: [a.yaml]")
    for artifact in (Artifact("new", "2"), Artifact("new", "2", "resources: [a.yaml]")):
        result = poll(sync, artifact)
        assert (result["checksums"].keys(), children(sync).keys()) == ({"old"}, {"old", "new"})
    report(cluster, children(sync)["new"], "Error")
    assert poll(sync, Artifact("old", "1"), Artifact("new", "2"))["checksums"].keys() == {"old"}


def test_errors_name_the_file_and_show_on_the_sync(cluster, sync, git):
    rendered = f"---\n# Source: chart/a.yaml\n{A}"
    git.commit({"a.yaml": rendered.replace("\n", "\r\n"), "x/values.yaml": "# Helm\nreplicas: 2"})
    result = poll(sync, listing=fetch(git))
    assert "x/values.yaml, line 2: apiVersion is missing" in result["msg"]
    assert children(sync) == {}

    git.commit({"x/values.yaml": manifest(config_map("b"))})
    [artifact] = fetch(git).artifacts
    poll(sync, artifact)
    child = children(sync)["manifest"]
    report(cluster, child, "Error", f"b (document 2, line {artifact.files['x/values.yaml']}): no")
    result = poll(sync, Artifact("manifest", artifact.checksum))
    [shown] = result["conditions"]
    assert (result["complete"], shown["type"], shown["status"]) == (True, "ChildrenReady", "False")
    assert shown["message"].endswith(f"{child['metadata']['name']}: b (x/values.yaml, line 1): no.")


def test_a_sync_looks_again_early_until_its_children_are_ready(cluster, sync):
    def outlook(sync, artifact):
        result = poll(sync, artifact)
        return result["conditions"][0]["status"], result["next_poll"]

    def unknown_for(**span):
        since = (datetime.now(UTC) - timedelta(**span)).isoformat()
        before = {"type": "ChildrenReady", "status": "Unknown", "lastTransitionTime": since}
        return sync | {"status": {"conditions": [before]}}

    assert outlook(sync, Artifact("a", "1", A)) == ("Unknown", "5s")
    assert 100 <= int(outlook(unknown_for(seconds=100), Artifact("a", "1"))[1][:-1]) < 200
    assert outlook(unknown_for(hours=2), Artifact("a", "1")) == ("Unknown", "1h")
    report(cluster, children(sync)["a"], "Settled")
    assert outlook(sync, Artifact("a", "1")) == ("True", "1h")
    assert outlook(sync, Artifact("a", "2", f"{A}\n")) == ("Unknown", "5s")


def test_wait_and_timeout_are_passed_on_while_the_sync_states_them(cluster, sync):
    def settings(**spec):
        poll(sync, Artifact("a", "1"), **spec)
        return tuple(children(sync)["a"]["spec"][key] for key in ("wait", "timeout"))

    poll(sync, Artifact("a", "1", A))
    stated = cluster.patch(sync, {"spec": {"wait": True, "timeout": "90s"}})["spec"]
    assert settings(**stated) == (True, "90s")
    assert settings() == (False, "5m")
    edited = cluster.patch(children(sync)["a"], {"spec": {"wait": True}})
    assert (settings(), children(sync)["a"]) == ((True, "5m"), edited)
