"""Guesses from a project's files what its runs will use. A miss costs time, and nothing else."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import yaml

MAX_FILES = 2000
MAX_FILE_SIZE = 256 * 1024

_SKIPPED = {"ansible_collections", "molecule", "node_modules", "tests", "crds", "__pycache__"}
_TASK_LISTS = ("tasks", "pre_tasks", "post_tasks", "handlers", "block", "rescue", "always")
_CONDITIONS = ("when", "changed_when", "failed_when", "until", "that")
_NAME = r"([a-z_]\w*(?:\.\w+)*)"
_USES = {
    "filter": re.compile(r"\|\s*(\w+\.\w+\.\w+)"),
    "lookup": re.compile(rf"""\b(?:lookup|query|q)\(\s*['"]{_NAME}"""),
}
_COLLECTION_ROLE = re.compile(r"\b(?:role|name):\s*(\w+\.\w+\.\w+)\s*[,}\n]")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass
class Survey:
    actions: set[str] = field(default_factory=set)
    """The keys of tasks, so keywords too."""
    plugins: set[tuple[str, str]] = field(default_factory=set)
    """Each as its type and name."""
    collection_roles: set[str] = field(default_factory=set)
    templates: set[str] = field(default_factory=set)
    conditions: set[str] = field(default_factory=set)
    own_modules: set[Path] = field(default_factory=set)

    def read(self, folder: Path) -> None:
        for path in islice(_files(folder), MAX_FILES):
            if path.suffix == ".py":
                self.own_modules.add(path)
                continue
            try:
                if path.stat().st_size <= MAX_FILE_SIZE:
                    self._read_text(path.read_text(encoding="utf-8"), path.suffix != ".j2")
            except (OSError, ValueError, RecursionError, yaml.YAMLError):
                continue  # the run that needs the file will say what is wrong with it

    def _read_text(self, text: str, is_yaml: bool) -> None:
        for kind, pattern in _USES.items():
            self.plugins.update((kind, name) for name in pattern.findall(text))
        self.collection_roles.update(_COLLECTION_ROLE.findall(text))
        if is_yaml:
            document = yaml.load(text, _Loader)
            self._read_tasks(document, set())
            self._read_strings(document, "", set())

    def _read_strings(self, value: object, key: str, seen: set[int]) -> None:
        if isinstance(value, str):
            if "{{" in value or "{%" in value:
                self.templates.add(value)
            elif key in _CONDITIONS:
                self.conditions.add(value.strip())
        elif isinstance(value, dict | list) and id(value) not in seen:
            seen.add(id(value))
            pairs = value.items() if isinstance(value, dict) else ((key, item) for item in value)
            for name, item in pairs:
                self._read_strings(item, name, seen)

    def _read_tasks(self, tasks: object, seen: set[int]) -> None:
        if not isinstance(tasks, list) or id(tasks) in seen:
            return
        seen.add(id(tasks))
        for task in tasks:
            if isinstance(task, dict):
                self.actions.update(key for key in task if re.fullmatch(_NAME, key))
                self.plugins.update(("lookup", key[5:]) for key in task if key.startswith("with_"))
                if "hosts" in task and task.get("gather_facts") not in ("false", "False", "no"):
                    self.actions.add("gather_facts")
                for key in _TASK_LISTS:
                    self._read_tasks(task.get(key), seen)


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        if "pyvenv.cfg" in names:
            folders.clear()
            continue
        folders[:] = sorted(n for n in folders if n not in _SKIPPED and not n.startswith("."))
        endings = (".py",) if Path(parent).name == "library" else (".yml", ".yaml", ".j2")
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(endings))
