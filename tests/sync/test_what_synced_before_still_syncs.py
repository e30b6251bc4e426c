"""Repositories and sources from before Kustomize and `wait`, which only look like those."""

import pytest

from tests.sync.plugins import Failure, plugin
from tests.sync.project import config_map, manifest
from tests.sync.test_a_sync_answers_for_its_children import (  # noqa: F401
    A,
    Artifact,
    children,
    kinds,
    poll,
    sync,
)
from tests.sync.test_git_source import fetch
from tests.sync.test_git_takes_what_people_keep import names

FLUX = "{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: flux}}"


def test_an_object_in_a_file_named_like_a_kustomization_is_a_manifest(git, kustomize):
    named = FLUX.replace("toolkit.fluxcd.io/v1", "config.k8s.io/v1beta1")[:-1]
    git.commit(
        {
            "apps/a.yaml": manifest(config_map("a")),
            "apps/kustomization.yaml": FLUX,
            "apps/web/b.yaml": manifest(config_map("b")),
            "apps/web/kustomization.yaml": named + ", namePrefix: web-, resources: [b.yaml]}",
        }
    )
    assert names(fetch(git, path="apps")) == ["a", "flux", "web-b"]
    assert names(fetch(git, path="apps/kustomization.yaml")) == ["flux"]


@pytest.mark.parametrize("own", [{"timeout": 30}, {"timeout": "30s"}, {"interval": 60}])
def test_the_fields_of_someones_own_source_keep_their_meaning(sync, own):  # noqa: F811
    assert poll(sync, Artifact("a", "1", A), **own)["complete"]
    assert children(sync)["a"]["spec"]["timeout"] == "5m"


def test_a_ref_that_moves_between_two_downloads_is_named(git, tmp_path):
    git.git("config", "uploadpack.allowFilter", "true")
    id = git.commit({"a.yaml": "n: 1", "b.yaml": "n: 2"})
    workspace = plugin("module_utils.git_workspace").Workspace(tmp_path, 30, 64)
    remote = plugin("module_utils.git_remote").Git(workspace, git.repository, None)
    commit = plugin("module_utils.git_commit").Commit(remote, "refs/heads/main", id)
    commit.read(["a.yaml"])
    git.commit({"a.yaml": "n: 3"})
    git.git("config", "uploadpack.allowFilter", "false")
    remote._environment["GIT_CONFIG_PARAMETERS"] = "'protocol.version=0'"
    with pytest.raises(Failure, match="the ref moved while it was read"):
        commit.read(["a.yaml", "b.yaml"])
