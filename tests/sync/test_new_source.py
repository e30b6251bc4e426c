"""The source in docs/writing-a-source.md, built from the page's own code blocks."""

import re
import shutil

import pytest

from statebook.config.crds import completed_crds
from statebook.config.load import load_project
from tests.sync.loopback import Loopback, Reply
from tests.sync.project import ROOT, config_map, manifest, resource


@pytest.fixture
def project(cluster, tmp_path):
    page = (ROOT / "docs/writing-a-source.md").read_text()
    module, playbook, watch = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)
    crd = (ROOT / "crds/gitsync.yaml").read_text()
    files = {
        "playbooks/filesync/library/file_artifacts.py": module,
        "playbooks/filesync/poll.yml": playbook,
        "watches.yaml": watch,
        "crds/filesync.yaml": crd.replace("GitSync", "FileSync").replace("gitsync", "filesync"),
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copytree(ROOT / "roles/sync", tmp_path / "roles/sync")
    cluster.apply(completed_crds(load_project(tmp_path / "watches.yaml")))
    if not cluster.get("CustomResourceDefinition", "vidraresources.sync.statebook.dev"):
        cluster.apply(ROOT / "crds/vidraresource.yaml")
    return tmp_path / "watches.yaml"


def test_one_module_and_one_playbook_make_a_source(
    cluster, namespace, start_operator, project, run_again
):
    start_operator(project, "--namespace", namespace)
    text = manifest(config_map("a"))
    with Loopback() as server:
        fresh = Reply(200, text.encode(), {"ETag": '"v1"'})
        server.interfere = lambda asked: Reply(304) if asked.headers["If-None-Match"] else fresh
        sync = resource("FileSync", "file", source={"url": server.url})
        sync = cluster.wait_ready(cluster.apply(sync, namespace))
        [child] = cluster.list("VidraResource", namespace)
        assert child["spec"]["manifest"] == text
        assert run_again(sync)["status"]["checksums"] == {"file": '"v1"'}
        assert (server.requests[-1].headers["If-None-Match"], cluster.get(child)) == ('"v1"', child)
    cluster.delete(sync)
    cluster.wait_gone(child)
