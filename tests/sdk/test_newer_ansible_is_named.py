"""Roles for Operator SDK are written for the ansible-core of its image."""

import tomllib
from importlib.metadata import version

import pytest
from packaging.requirements import Requirement

from statebook.config.load import load_project
from statebook.review.project import review
from statebook.styles.sdk import ansible_version
from statebook.styles.sdk.ansible_version import SDK_ANSIBLE, version_warnings
from tests.authoring.files import REPOSITORY, write

PLAY = "- {hosts: localhost, gather_facts: false, tasks: []}"
SDK = "playbook: play.yml"
STATES = "states: {Initial: play.yml, DeletionRequested: play.yml}"
MOVED = STATES + ", formerly: {finalizer: {name: example.com/old, playbook: play.yml}}"


def load(folder, keys):
    entry = f"- {{group: example.com, version: v1, kind: Cache, {keys}}}"
    return load_project(write(folder, {"watches.yaml": entry, "play.yml": PLAY}) / "watches.yaml")


@pytest.mark.parametrize(
    ("keys", "installed", "warns"),
    [
        (SDK, "2.18.12", False),
        (SDK, "2.19.0b1", True),
        (SDK, "2.100.0", True),
        (MOVED, "2.19.0", True),
        (STATES, "2.19.0", False),
    ],
)
def test_only_old_roles_on_a_newer_ansible_are_warned_of(
    tmp_path, monkeypatch, keys, installed, warns
):
    monkeypatch.setattr(ansible_version, "version", lambda _: installed)
    said = list(version_warnings(load(tmp_path, keys)))
    assert [f"Cache: this is ansible-core {installed}" in line for line in said] == [True] * warns


def test_the_extra_pins_the_version_that_the_warning_names():
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extra = map(Requirement, project["optional-dependencies"]["sdk"])
    pin = next(each.specifier for each in extra if each.name == "ansible-core")
    major, minor = SDK_ANSIBLE
    assert f"{major}.{minor}.99" in pin and f"{major}.{minor + 1}.0" not in pin


@pytest.mark.skipif(version("ansible-core").startswith("2.18."), reason="needs a newer Ansible")
def test_check_and_start_up_both_warn(new_project, start_operator):
    project = new_project({"Cache": {"playbook": "play.yml"}}, files={"play.yml": PLAY})
    [finding] = (each for each in review(project.load()) if "the extra `sdk`" in each.message)
    assert finding.warning
    operator = start_operator(project.watches_file, "--osdk-metric-port=0")
    assert operator.output.count(finding.message) == 1
