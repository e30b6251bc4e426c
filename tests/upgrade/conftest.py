import contextlib
import subprocess
import sys
from pathlib import Path

import pytest

from tests.authoring.shell import environment, run
from tests.harness.history import archive_release
from tests.production.replicas import Replica

UV = Path(sys.executable).with_name("uv")


class Release:
    def __init__(self, home):
        self.python = home / "venv/bin/python"
        self.env = environment(home, programs=self.python.parent)
        self.env.pop("PYTHONDONTWRITEBYTECODE", None)  # compiling only what is used is far cheaper

    def statebook(self, *arguments, cwd):
        return run(self.python, "-m", "statebook", *arguments, cwd=cwd, env=self.env)


@pytest.fixture(scope="session")
def release(tmp_path_factory, programs):
    """The release, installed from this repository's history into an environment of its own."""
    home = tmp_path_factory.mktemp("release")
    source = archive_release(home / "statebook.tar.gz", "--prefix=statebook/")
    release = Release(home)

    def uv(*arguments):
        return run(UV, "--quiet", *arguments, cwd=home, env=release.env)

    # With the libraries that this environment has, Statebook alone differs, and uv has them cached.
    frozen = ("pip", "freeze", "--python", sys.executable, "--exclude", "statebook")
    pins = subprocess.run([UV, *frozen], check=True, capture_output=True, text=True).stdout
    (home / "constraints.txt").write_text(pins)
    uv("venv", "--python", sys.executable, "venv")
    wanted = f"statebook[postgres] @ {source.as_uri()}"
    uv("pip", "install", "--python", "venv", "--constraints", "constraints.txt", wanted)
    return release


@pytest.fixture(scope="module")
def start_release(release, cluster):
    """Starts the release's `statebook run`, which lasts as long as the module at most."""

    def start(watches_file, *flags):
        kubeconfig = cluster.control_plane.kubeconfig
        old = stack.enter_context(Replica(watches_file, kubeconfig, flags, python=release.python))
        old.start()
        cluster.operators.append(old)
        stack.callback(cluster.operators.remove, old)
        return old

    with contextlib.ExitStack() as stack:
        yield start
