"""Which files of a project are manifests."""

from collections.abc import Iterator
from pathlib import Path

from statebook.config.ansible.layout import entries, is_folder


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json") and path.stem != "kustomization"


def manifest_files(folder: Path) -> Iterator[Path]:
    for path in entries(folder):
        if is_folder(path) and not path.is_symlink():
            yield from manifest_files(path)
        elif is_manifest(path):
            yield path
