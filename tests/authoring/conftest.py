import io
import shutil
import sys
from dataclasses import dataclass

import pytest

from statebook.cli import main


@dataclass
class Result:
    status: int
    out: str
    err: str


@pytest.fixture
def statebook(capsys, monkeypatch, tmp_path):
    """Runs the command line in this process, which is far cheaper, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "no-kubeconfig"))

    def run(*args, typed=""):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["statebook", *map(str, args)])
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        with pytest.raises(SystemExit) as end:
            main()
        return Result(end.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture
def on_cluster(statebook, control_plane, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(control_plane.kubeconfig))
    return statebook


@pytest.fixture(scope="session")
def first_site(tmp_path_factory):
    return tmp_path_factory.mktemp("site")


@pytest.fixture
def site(statebook, tmp_path, first_site):
    """The working folder, holding a new project. Copying one is cheaper than making one."""
    if not any(first_site.iterdir()):
        assert statebook("init", ".", "--group", "web.example.com", "--kind", "Site").status == 0
        shutil.copytree(tmp_path, first_site, dirs_exist_ok=True)
    return shutil.copytree(first_site, tmp_path, dirs_exist_ok=True)
