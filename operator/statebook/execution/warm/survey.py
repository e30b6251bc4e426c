"""Guesses from a project's files what its runs will use. A miss costs time, and nothing else."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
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
    "filter": re.compile(rf"\|\s*{_NAME}"),
    "lookup": re.compile(rf"""\b(?:lookup|query|q)\(\s*['"]{_NAME}"""),
}
_COLLECTION_ROLE = re.compile(r"\b(?:role|name):\s*(\w+\.\w+\.\w+)\s*[,}\n]")
_VARIABLES = {"defaults", "vars", "meta", "group_vars", "host_vars"}
_OPTION = r"(?:block|variable|comment)_(?:start|end)_string|(?:trim|lstrip)_blocks|newline_sequence"
_LOOKUP_OPTION = re.compile(rf"""\b({_OPTION})\s*=\s*(?:'([^']*)'|"([^"]*)"|(\w+))""")
_LOOKUP_FILE = re.compile(r"""template['"]\s*,\s*['"]([^'"]+)['"]\s*[,)]""")
_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass
class Survey:
    actions: set[str] = field(default_factory=set)
    """The keys of tasks, so keywords too."""
    plugins: set[tuple[str, str]] = field(default_factory=set)
    """Each as its type and name."""
    collection_roles: set[str] = field(default_factory=set)
    templates: set[str] = field(default_factory=set)
    free_form: set[str] = field(default_factory=set)
    """Text that may be a task's arguments in the form `key=value`."""
    conditions: set[str] = field(default_factory=set)
    expressions: set[str] = field(default_factory=set)
    own_modules: set[Path] = field(default_factory=set)
    jinja_plugins: list[Path] = field(default_factory=list)
    """Folders of filters and tests."""
    documents: list[Path] = field(default_factory=list)
    """Playbooks, and files of tasks or variables."""
    template_files: list[Path] = field(default_factory=list)
    has_remote_hosts: bool = False
    """Whether a watch has `hosts`, or a play is for some that the default inventory lacks."""
    _other_files: list[Path] = field(default_factory=list)
    _rendered: set[tuple[str, tuple[tuple[str, object], ...]]] = field(default_factory=set)
    """Each as a file's name, or "" if that is computed, and the options that change its syntax."""

    def read(self, folder: Path) -> None:
        for path in islice(_files(folder), MAX_FILES):
            if path.name in ("filter_plugins", "test_plugins"):
                self.jinja_plugins.append(path)
            elif path.parent.name == "library":
                self.own_modules.add(path)
            else:
                # The run that needs the file will say what is wrong with it.
                with suppress(OSError, ValueError, RecursionError, yaml.YAMLError):
                    if path.is_file() and path.stat().st_size <= MAX_FILE_SIZE:
                        self._read_file(path, set(path.relative_to(folder).parts[:-1]))

    def renderings(self) -> Iterator[tuple[Path, dict[str, object]]]:
        """Each template file, with each set of options under which it may be rendered."""
        for path in self.template_files:
            yield path, {}
        for name, options in self._rendered:
            named = [p for p in (*self.template_files, *self._other_files) if p.name == name]
            for path in named or (self.template_files if options else ()):
                yield path, dict(options)

    def _read_file(self, path: Path, folders: set[str]) -> None:
        text = path.read_text(encoding="utf-8")
        for kind, pattern in _USES.items():
            self.plugins.update((kind, name) for name in pattern.findall(text))
        self.collection_roles.update(_COLLECTION_ROLE.findall(text))
        is_template = path.suffix == ".j2" or "templates" in folders
        (self.template_files if is_template else self._other_files).append(path)
        if is_template:
            self._read_lookups(text)
        if path.suffix in (".yml", ".yaml") and (not is_template or "tasks" in folders):
            document = yaml.load(text, _Loader)
            if isinstance(document, list) or folders & _VARIABLES or "vars" in path.stem:
                self.documents.append(path)
            self._read_tasks(document, set())
            self._read_strings(document, "", set())

    def _read_strings(self, value: object, key: str, seen: set[int]) -> None:
        if isinstance(value, str):
            if "{{" in value or "{%" in value or "{#" in value:
                self.templates.add(value)
                self._read_lookups(value)
            elif key in _CONDITIONS:
                self.conditions.add(value)
            elif key in ("var", "loop_var"):
                self.expressions.add(value)
        elif isinstance(value, dict | list) and id(value) not in seen:
            seen.add(id(value))
            if isinstance(value, dict) and key.endswith("template"):
                self._note_rendering(str(value.get("src") or value.get("path")), value)
            pairs = value.items() if isinstance(value, dict) else ((key, item) for item in value)
            for name, item in pairs:
                self._read_strings(item, name, seen)

    def _read_lookups(self, text: str) -> None:
        options = {name: "".join(value) for name, *value in _LOOKUP_OPTION.findall(text)}
        for name in _LOOKUP_FILE.findall(text) or [""]:
            self._note_rendering(name, options)

    def _note_rendering(self, path: str, arguments: dict[str, str]) -> None:
        options: dict[str, object] = {}
        for name, value in arguments.items():
            if re.fullmatch(_OPTION, name) and isinstance(value, str):
                if name.endswith("_blocks"):
                    options[name] = value.lower() in ("true", "yes", "on", "1")
                elif name == "newline_sequence":
                    options[name] = value.replace("\\r", "\r").replace("\\n", "\n")
                else:
                    options[name] = value
        self._rendered.add((Path(path).name, tuple(sorted(options.items()))))

    def _read_tasks(self, tasks: object, seen: set[int]) -> None:
        if not isinstance(tasks, list) or id(tasks) in seen:
            return
        seen.add(id(tasks))
        for task in tasks:
            if isinstance(task, dict):
                self.actions.update(key for key in task if re.fullmatch(_NAME, key))
                self.free_form.update(
                    text for text in task.values() if isinstance(text, str) and "=" in text
                )
                self.plugins.update(("lookup", key[5:]) for key in task if key.startswith("with_"))
                self.has_remote_hosts |= task.get("hosts", "all") not in ("all", "localhost")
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
        endings: tuple[str, ...] = (".yml", ".yaml", ".j2")
        if Path(parent).name == "library":
            endings = (".py",)
        elif "templates" in Path(parent).relative_to(folder).parts:
            endings = ("",)
        elif Path(parent).name in ("filter_plugins", "test_plugins"):
            yield Path(parent)
        yield from (Path(parent, name) for name in sorted(names) if name.endswith(endings))
