"""What `statebook init --from` makes of each folder in examples/."""

import os
import re

import pytest

from statebook.config.load import load_project
from statebook.scaffold import examples
from statebook.scaffold.examples import example_names
from tests.authoring.files import REPOSITORY, write
from tests.authoring.shell import environment, run


@pytest.mark.parametrize("name", example_names())
def test_a_copy_is_the_same_operator(statebook, tmp_path, name):
    assert statebook("init", ".", "--from", name).status == 0
    copy, original = (
        load_project(root / "watches.yaml").watches
        for root in (tmp_path, REPOSITORY / "examples" / name)
    )
    assert [watch.kind for watch in copy] == [watch.kind for watch in original]
    assert [set(watch.playbooks) for watch in copy] == [set(watch.playbooks) for watch in original]


@pytest.mark.long
@pytest.mark.parametrize("name", example_names())
def test_a_copy_has_no_mistakes_and_passes_its_own_tests(statebook, tmp_path, servers, name):
    """All of them in `make test-examples`. Otherwise only the first, as each takes a while."""
    assert statebook("init", name, "--from", name).status == 0
    where = {"cwd": tmp_path / name, "env": environment(tmp_path)}
    assert re.fullmatch(r"No mistakes in .*\n", run("statebook", "check", **where))
    tests = []
    if os.environ.get("EXAMPLES") != "whole":
        tests = re.findall(r"^tests/.*::.*", run("pytest", "-q", "--collect-only", **where), re.M)
    assert " passed" in run("pytest", *tests[:1], **where)


def test_any_folder_is_an_example_and_its_own_files_win(statebook, tmp_path, monkeypatch):
    own = {"watches.yaml": "[]\n", "ansible.cfg": "mine", "README.md": "statebook dev --sshd 2\n"}
    litter = {"tests/__pycache__/a.pyc": "", ".pytest_cache/v": ""}
    write(tmp_path / "examples/new", own | litter)
    monkeypatch.setattr(examples, "bundled_root", lambda: tmp_path)
    assert statebook("init", "copy", "--from", "new").out.endswith("  statebook dev --sshd 2\n")
    assert (tmp_path / "copy/ansible.cfg").read_text() == "mine"
    assert "## Deploy" in (tmp_path / "copy/README.md").read_text()
    assert (tmp_path / "copy/Containerfile").exists()
    assert not any((tmp_path / "copy" / name).exists() for name in litter)


@pytest.mark.parametrize("name", ["databse", "../examples", ""])
def test_an_unknown_name_is_refused_with_the_known_ones(statebook, tmp_path, name):
    result = statebook("init", "new", "--from", name)
    assert result.status == 2
    assert all(known in result.err for known in ("database", *example_names()))
    assert list(tmp_path.iterdir()) == []
