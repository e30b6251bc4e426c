"""The Kubernetes objects in a project's files, each with the place where it stands."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from statebook.config.ansible.layout import entries, is_folder
from statebook.config.files.mistakes import Place
from statebook.config.files.trees import Document


def is_manifest(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml", ".json") and path.stem != "kustomization"


def manifest_files(folder: Path) -> Iterator[Path]:
    for path in entries(folder):
        if is_folder(path) and not path.is_symlink():
            yield from manifest_files(path)
        elif is_manifest(path):
            yield path


def objects_in(documents: Iterable[Document]) -> Iterator[tuple[Any, Place]]:
    """Lists are opened, as kubectl opens them."""
    for document in documents:
        value, place = document.value, document.place
        if isinstance(value, dict) and isinstance(value.get("items"), list):
            value, place = value["items"], place / "items"
        if isinstance(value, list):
            yield from ((item, place / n) for n, item in enumerate(value))
        else:
            yield value, place
