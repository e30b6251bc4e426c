"""The files of a Helm chart or a kustomization, with those that it takes from other folders."""

from contextlib import suppress
from pathlib import Path

from statebook.config.ansible.layout import files_under, is_file, joined
from statebook.config.ansible.tasks import texts
from statebook.config.files.documents import read_located
from statebook.config.files.mistakes import Mistakes
from statebook.errors import ConfigError

INDEXES = ("Chart.yaml", "kustomization.yaml", "kustomization.yml", "Kustomization")
_CHART_PARTS = ("values.yaml", "templates", "charts", "crds")


def is_package(folder: Path) -> bool:
    return any(is_file(folder / name) for name in INDEXES)


def package_files(start: Path, playbook_folder: Path) -> set[Path]:
    found, waiting = set[Path](), [start]
    while waiting:
        path = waiting.pop()
        parts = [path]
        if playbook_folder.is_relative_to(path):  # It holds much else, so it is not taken whole.
            names = (*INDEXES, *_CHART_PARTS) if is_file(path / "Chart.yaml") else INDEXES
            parts = [path / name for name in names]
        for file in {file for part in parts for file in files_under(part)} - found:
            found.add(file)
            if file.name in INDEXES:
                waiting += (joined(file.parent, name) for name in _named_in(file))
    return found


def _named_in(index: Path) -> list[str]:
    values: list[str] = []
    with suppress(ConfigError):  # Helm or Kustomize will say what is wrong with it.
        values = list(texts([document.value for document in read_located(Mistakes(index))]))
    if index.name == "Chart.yaml":
        values = [each.removeprefix("file://") for each in values if each.startswith("file://")]
    # Many of a kustomization's fields hold paths, some as `key=path`, so any value may be one.
    return [name for each in values if not (name := each.rpartition("=")[2]).startswith("/")]
