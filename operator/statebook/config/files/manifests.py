"""Reads manifests as kubectl does, with the reader that a VidraResource uses."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from statebook.collections.ansible_collections.statebook.core.plugins.module_utils import (
    manifest_documents,
)
from statebook.config.files.documents import read_text
from statebook.config.files.mistakes import Mistakes, Place
from statebook.config.files.trees import Document


def read_manifests(mistakes: Mistakes, keys_as_written: bool = False) -> list[Document]:
    """Those in `mistakes.file`."""
    return parse_manifests(read_text(mistakes.file), mistakes, keys_as_written)


def parse_manifests(
    text: str, mistakes: Mistakes, keys_as_written: bool = False, last_key_wins: bool = False
) -> list[Document]:
    """To kubectl, the key `y` is "true".

    CRDs and conversion templates keep their keys as written. Those are the names of fields, and
    the API server would drop the stored values of a field that had changed its name.
    """
    try:
        found = manifest_documents.read_documents(text, keys_as_written, last_key_wins)
    except manifest_documents.Unreadable as error:
        mistakes.add(error.mistake.line, str(error.mistake))
        raise mistakes.error() from None
    return [Document(each.value, Place(mistakes, each.lines)) for each in found]


def objects_in(documents: Iterable[Document]) -> Iterator[tuple[Any, Place]]:
    """Lists are opened, as kubectl opens them."""
    for document in documents:
        for obj, steps in manifest_documents.open_lists(document.value):
            yield obj, replace(document.place, steps=steps)
