"""Installs Statebook outside the checkout, as a user would, and makes an operator with it."""

import shutil
import sys
import tarfile
import zipfile
from importlib.metadata import version
from pathlib import Path

import pytest

from statebook.config.load import load_project
from statebook.scaffold.bundled import GROUPS
from statebook.scaffold.examples import example_files, example_names
from tests.authoring.files import REPOSITORY
from tests.authoring.shell import environment, run

pytestmark = pytest.mark.long

UV = Path(sys.executable).with_name("uv")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Holds dist/, whose wheel is built from the sdist, and an empty environment."""
    home = tmp_path_factory.mktemp("user")
    env = environment(home)
    run(
        UV, "build", "--python", sys.executable, "--out-dir", home / "dist", cwd=REPOSITORY, env=env
    )
    run(UV, "venv", "--python", sys.executable, home / "venv", cwd=home, env=env)
    return home


def install_and_author(home, requirement, folder):
    env = environment(home, programs=home / "venv/bin")
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling only what is used is far cheaper
    run(UV, "pip", "uninstall", "--python", "venv", "statebook", cwd=home, env=env)
    run(UV, "pip", "install", "--python", "venv", requirement, cwd=home, env=env)
    statebook = home / "venv/bin/statebook"
    assert run(statebook, "--version", cwd=home, env=env) == f"statebook {version('statebook')}\n"
    run(statebook, "init", folder, "--group", "example.com", "--kind", "Site", cwd=home, env=env)
    assert run(statebook, "check", cwd=home / folder, env=env) == "No mistakes in Site.\n"
    # The generated test applies the sample and waits until it is Ready.
    assert "1 passed" in run(home / "venv/bin/pytest", cwd=home / folder, env=env)
    return env


def test_the_wheel_holds_every_file_of_the_package_and_the_licence(home):
    (wheel,) = (home / "dist").glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        packed = set(archive.namelist())
    source = REPOSITORY / "operator"
    files = (path for path in source.rglob("*") if path.is_file() and path.suffix != ".pyc")
    assert {path.relative_to(source).as_posix() for path in files} - packed == set()
    assert f"statebook-{version('statebook')}.dist-info/licenses/LICENSE" in packed


def test_an_operator_can_be_made_and_tested_from_the_wheel(home):
    (wheel,) = (home / "dist").glob("*.whl")
    env = install_and_author(home, f"statebook[test] @ {wheel.as_uri()}", "from-wheel")
    for name in GROUPS:
        run("statebook", "init", name, "--from", name, cwd=home, env=env)
        assert load_project(home / name / "watches.yaml").watches[0].group == GROUPS[name]
    for name in example_names():
        run("statebook", "init", name, "--from", name, cwd=home, env=env)
        assert [path for path in example_files(name) if not (home / name / path).exists()] == []


@pytest.mark.skipif(not shutil.which("git"), reason="a git URL needs git")
def test_an_operator_can_be_made_and_tested_from_a_git_url(home):
    (sdist,) = (home / "dist").glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        archive.extractall(home / "source", filter="data")
    (clone,) = (home / "source").iterdir()
    (clone / "PKG-INFO").unlink()
    git = ("git", "-c", "user.name=test", "-c", "user.email=test@example.com")
    env = environment(home) | {"GIT_CONFIG_GLOBAL": "/dev/null"}
    for step in (["init"], ["add", "."], ["commit", "--message", "Source"]):
        run(*git, *step, cwd=clone, env=env)
    install_and_author(home, f"statebook[test] @ git+{clone.as_uri()}", "from-git")
