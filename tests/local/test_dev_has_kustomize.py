import shutil

from statebook.config.load import load_project
from statebook.local.kustomize import path_for
from tests.harness.project import REPOSITORY


def test_only_a_project_that_reads_git_is_given_kustomize(programs, tmp_path, monkeypatch):
    (tmp_path / "app.yml").write_text("- hosts: localhost\n  tasks: []\n")
    watch = "- {group: example.com, version: v1, kind: App, playbook: app.yml}"
    (tmp_path / "watches.yaml").write_text(watch)
    plain, bundled = (load_project(folder / "watches.yaml") for folder in (tmp_path, REPOSITORY))
    monkeypatch.setenv("PATH", str(tmp_path))
    assert path_for(plain) == str(tmp_path)
    assert shutil.which("kustomize", path=path_for(bundled))
