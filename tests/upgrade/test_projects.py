"""Projects that the release's `statebook init` made, on the present code."""

import sys

import pytest

from tests.authoring.shell import environment, run

pytestmark = pytest.mark.long

NEW = ("--group", "web.example.com", "--kind", "Site")


@pytest.mark.parametrize("copy_of", [None, "database", "sync", "scaler"])
def test_it_has_no_mistakes_and_passes_its_own_test(release, tmp_path, copy_of):
    release.statebook("init", "project", *(("--from", copy_of) if copy_of else NEW), cwd=tmp_path)
    here = {"cwd": tmp_path / "project", "env": environment(tmp_path)}
    assert "No mistakes" in run(sys.executable, "-m", "statebook", "check", **here)
    assert "1 passed" in run(sys.executable, "-m", "pytest", **here)
