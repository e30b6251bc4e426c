"""Gives a local operator the kustomize that the image has."""

import os
import shutil
from pathlib import Path

from statebook.config.watch import Project
from statebook.local.binaries import KUSTOMIZE, installed

_MODULE = b"git_artifacts"


def path_for(project: Project) -> str:
    """PATH, with kustomize added if a playbook reads git and the machine has none."""
    path = os.environ.get("PATH", os.defpath)
    sources = {playbook.source for entry in project.entries for playbook in entry.all_playbooks}
    needed = any(isinstance(file, Path) and _MODULE in file.read_bytes() for file in sources)
    if needed and not shutil.which("kustomize"):
        return f"{path}{os.pathsep}{installed(KUSTOMIZE) / 'bin'}"
    return path
