"""Puts a project's files in a folder, and never in the place of one that is there."""

import os
from collections.abc import Mapping
from pathlib import Path

from statebook.errors import ConfigError, StatebookError

OPTIONAL = ("README.md", ".gitignore", "ansible.cfg")
"""A new repository often has these already, and the project works without ours."""


def write_files(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    """Writes nothing unless every file has room. Returns the optional ones that were left."""
    taken = [name for name in files if os.path.lexists(folder / name)]
    above = {parent for name in files for parent in (folder / name).parents}
    in_the_way = [folder / name for name in taken if name not in OPTIONAL]
    in_the_way += sorted(path for path in above if os.path.lexists(path) and not path.is_dir())
    if in_the_way:
        more = f" and {len(in_the_way) - 3} more" if len(in_the_way) > 3 else ""
        raise ConfigError(
            f"nothing was written, so as not to overwrite {', '.join(map(str, in_the_way[:3]))}"
            f"{more}; choose another folder, or move them away"
        )
    written: list[Path] = []
    try:
        for name in files.keys() - taken:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("xb") as file:
                written.append(folder / name)
                file.write(files[name])
    except OSError as error:
        for path in written:
            path.unlink()
        raise StatebookError(
            f"cannot write {error.filename or folder}: {error.strerror}; choose another folder"
        ) from None
    return taken
