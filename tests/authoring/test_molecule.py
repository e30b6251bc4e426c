"""The repository's own Molecule scenarios."""

import re
import shutil

import psutil
import pytest

from tests.authoring.files import REPOSITORY
from tests.authoring.shell import attempt, environment, run


@pytest.mark.skipif(not shutil.which("git"), reason="GitSync needs git")
@pytest.mark.long
def test_the_default_scenario_passes_and_leaves_nothing_running(tmp_path, programs):
    env = environment(tmp_path)
    try:
        output = run("molecule", "test", cwd=REPOSITORY, env=env)
    except BaseException:
        attempt("molecule", "destroy", cwd=REPOSITORY, env=env)
        raise
    for step in ("converge", "idempotence", "verify"):
        assert re.search(rf"{step}\W+Executed: Successful", output)
    commands = (" ".join(p.info["cmdline"] or ()) for p in psutil.process_iter(["cmdline"]))
    assert [command for command in commands if str(tmp_path) in command] == []


def test_the_kind_scenario_has_valid_syntax(tmp_path, programs):
    """Running it takes a container engine."""
    env = environment(tmp_path)
    steps = run("molecule", "matrix", "--scenario-name", "kind", "test", cwd=REPOSITORY, env=env)
    assert re.search(r"create.*prepare.*converge.*idempotence.*verify.*destroy", steps, re.DOTALL)
    playbooks = [f"molecule/kind/{step}.yml" for step in ("create", "prepare", "destroy")]
    run("ansible-playbook", "--syntax-check", *playbooks, cwd=REPOSITORY, env=env)
