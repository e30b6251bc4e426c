"""Runs programs as a user of a given Python environment would."""

import os
import subprocess
import sys
from pathlib import Path


def environment(home, programs=Path(sys.executable).parent):
    """What the programs keep between commands stays under `home`."""
    foreign = ("PYTEST_", "ANSIBLE_", "MOLECULE_", "KUBECONFIG", "VIRTUAL_ENV", "PYTHONPATH")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)} | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "XDG_STATE_HOME": str(home / "state"),
        "ANSIBLE_HOME": str(home / "ansible"),
        "KUBECACHEDIR": str(home / "kube"),
        "MOLECULE_EPHEMERAL_DIRECTORY": str(home / "molecule"),
        "PYTEST_ADDOPTS": "-p no:pytest-infrahub -p no:asyncio",
        "NO_COLOR": "1",
    }


def attempt(*command, cwd, env):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "stdin": subprocess.DEVNULL}
    return subprocess.run(command, cwd=cwd, env=env, text=True, timeout=900, **options)


def run(*command, cwd, env):
    result = attempt(*command, cwd=cwd, env=env)
    assert result.returncode == 0, f"{command} printed:\n{result.stdout[-6000:]}"
    return result.stdout
