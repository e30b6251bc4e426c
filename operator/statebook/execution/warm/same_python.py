"""Tells whether a command starts the Python that we run on, under whatever name."""

import filecmp
import os
import shutil
import sys
from pathlib import Path


def is_ours(command: str, search_path: str | None) -> bool:
    """It must be the same program in the same virtual environment, and have no options."""
    if command == sys.executable:
        return True
    words = command.split()
    if words[:1] in (["/usr/bin/env"], ["/bin/env"], ["env"]):
        del words[0]
    found = shutil.which(words[0], path=search_path) if len(words) == 1 else None
    if not found or not Path(found).is_absolute():
        return False
    environment = _virtual_environment(found)
    if environment != _virtual_environment(sys.executable):
        return False
    # A virtual environment may hold copies. Elsewhere, a copy would find another library.
    return Path(found).samefile(sys.executable) or bool(
        environment and filecmp.cmp(found, sys.executable, shallow=False)
    )


def _virtual_environment(program: str) -> Path | None:
    """As Python finds it: from the name by which it was started, and not where that link leads."""
    folders = Path(os.path.normpath(program)).parents[:2]
    return next((one.resolve() for one in folders if (one / "pyvenv.cfg").is_file()), None)
