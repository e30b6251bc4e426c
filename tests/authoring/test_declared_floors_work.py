"""The oldest version that pyproject.toml allows of each dependency, all at once."""

import re
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.authoring.files import REPOSITORY
from tests.authoring.shell import attempt, environment, run

UV = Path(sys.executable).with_name("uv")
EXTRAS = ("local", "postgres", "sdk", "test")


def floors():
    """Where an extra asks for more than the package does, the package's floor counts."""
    project = tomllib.loads((REPOSITORY / "pyproject.toml").read_text())["project"]
    extras = [line for name in EXTRAS for line in project["optional-dependencies"][name]]
    required = {each.name: each for each in map(Requirement, extras + project["dependencies"])}
    del required["statebook"]
    return {
        name: next((each.version for each in requirement.specifier if each.operator == ">="), None)
        for name, requirement in required.items()
    }


def test_every_dependency_has_a_floor():
    assert [name for name, floor in floors().items() if floor is None] == []


@pytest.mark.long
def test_an_operator_can_be_made_checked_and_tested_on_the_floors(tmp_path, programs):
    env = environment(tmp_path, programs=tmp_path / "venv/bin")
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling only what is used is far cheaper
    run(UV, "venv", "--python", sys.executable, "venv", cwd=tmp_path, env=env)
    # Not pins, because one dependency may raise another's floor.
    wanted = [f"{REPOSITORY}[postgres,test]", *(f"{name}>={v}" for name, v in floors().items())]
    install = (UV, "pip", "install", "--python", "venv", "--resolution", "lowest-direct")
    installed = run(*install, *wanted, cwd=tmp_path, env=env)
    for name in ("ansible-core", "kopf", "molecule", "pytest"):
        assert f"+ {name}=={floors()[name]}" in installed
    run("statebook", "init", "copy", "--from", "database", cwd=tmp_path, env=env)
    where = {"cwd": tmp_path / "copy", "env": env}
    assert "No mistakes" in run("statebook", "check", **where)
    assert "1 passed" in run("pytest", **where)
    try:
        output = run("molecule", "test", **where)
    except BaseException:
        attempt("molecule", "destroy", **where)
        raise
    assert re.search(r"TASK \[Check that the database was created", output)
