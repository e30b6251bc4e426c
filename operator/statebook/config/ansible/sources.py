"""Finds the files that playbooks pull in, by reading them. Nothing is evaluated.

Only words that name an input are followed, never `dest` or `path`: a file that a playbook writes
must not change its revision. Where a name is computed, its literal parts become a pattern; where
it has none, any variable's value that names such a file or role counts.
"""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from statebook.config.ansible.layout import Layout, entries, is_file, is_folder, joined
from statebook.config.files.documents import read_located, read_text
from statebook.config.files.mistakes import Mistakes
from statebook.config.watch import Playbook, Role
from statebook.errors import ConfigError

_FILE_KEYS = {"import_playbook", "include_tasks", "import_tasks", "include_vars", "vars_files"}
_FILE_KEYS |= {"src", "template", "script", "with_file", "with_fileglob", "with_first_found"}
_FILE_ARGUMENTS = ("file", "files", "dir", "path", "cmd")
_ROLE_KEYS = {"roles", "include_role", "import_role", "dependencies"}
_ROLE_PARTS = ("tasks", "handlers", "defaults", "vars", "meta", "templates", "files")
_PLUGINS = ("action", "filter", "lookup", "test")
_YAML = (".yml", ".yaml")

_LOOKUP = re.compile(
    r"""\b(?:lookup|query|q)\(\s*['"][\w.]*(?:file|template|fileglob|first_found)['"]([^)]*)"""
)
_JINJA_INCLUDE = re.compile(r"""\{%[-+]?\s*(?:include|import|from|extends)\s+['"]([^'"]+)""")
_PLUGIN_USE = re.compile(r"""(?:\||\bis (?:not )?|\(\s*['"])\s*([\w.]+)""")
_IMPORT = re.compile(r"^ *(?:from|import) (?:[^(\n]*\([^)]*|.*)", re.MULTILINE)
_QUOTED = re.compile(r"""['"]([^'"]+)['"]""")
_OWN_FOLDER = re.compile(r"^\{\{\s*(?:playbook_dir|role_path)\s*\}\}/")
_EXPRESSION = re.compile(r"\{\{.*?\}\}")


@dataclass(frozen=True)
class _Scope:
    """Where relative names are looked up."""

    playbook_folder: Path
    role: Path | None = None


def find_sources(
    playbooks: Iterable[Playbook], variables: Mapping[str, Any], layout: Layout
) -> frozenset[Path]:
    search = _Search(layout)
    for playbook in playbooks:
        if isinstance(playbook.source, Role):
            search.add_playbook_folder(scope := _Scope(layout.root))
            search.add_role(playbook.source.name, scope)
        else:
            search.add_playbook_folder(scope := _Scope(playbook.source.parent))
            search.add_file(playbook.source, scope)
        search.scan(dict(variables), scope.playbook_folder, scope)
    return search.finish()


class _Search:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._files: set[Path] = set()
        self._unread: list[tuple[Path, _Scope]] = []
        self._roles: set[Path] = set()
        self._plugins: dict[Path, _Scope] = {}
        self._values: set[str] = set()
        self._words: set[str] = set()
        self._computed_files: set[tuple[Path, _Scope]] = set()
        self._computed_roles: set[_Scope] = set()

    def finish(self) -> frozenset[Path]:
        while self._unread:
            while self._unread:
                self._read(*self._unread.pop())
            self._follow_computed_names()
            self._follow_plugins()
        return frozenset(self._files)

    def add_file(self, path: Path, scope: _Scope) -> None:
        for file in _files_under(path):
            if file not in self._files:
                self._files.add(file)
                self._unread.append((file, scope))

    def add_playbook_folder(self, scope: _Scope) -> None:
        for base in {scope.playbook_folder, self._layout.root}:
            for name in ("group_vars", "host_vars"):
                self.add_file(base / name, scope)
            self._offer_plugins(base, scope)

    def add_role(self, name: str, scope: _Scope) -> None:
        beside = [scope.playbook_folder / "roles", *([scope.role.parent] if scope.role else [])]
        if "/" in name:
            beside.append(scope.playbook_folder)
        if "{{" in name:
            self._computed_roles.add(scope)
        elif (role := self._layout.role_folder(name, *beside)) and role not in self._roles:
            self._roles.add(role)
            for part in _ROLE_PARTS:
                self.add_file(role / part, replace(scope, role=role))
            self._offer_plugins(role, scope)

    def scan(self, value: Any, folder: Path, scope: _Scope) -> None:
        if isinstance(value, str):
            self._values.add(value)
            self._scan_jinja(value, folder, scope)
        for item in value if isinstance(value, list) else ():
            self.scan(item, folder, scope)
        for key, item in value.items() if isinstance(value, dict) else ():
            self._words.add(key)
            action = key.removeprefix("ansible.builtin.").removeprefix("ansible.legacy.")
            if action in _FILE_KEYS:
                for name in _names(item, _FILE_ARGUMENTS):
                    self._add_named(name, folder, scope)
            elif action in _ROLE_KEYS:
                for name in _names(item, ("role", "name")):
                    self.add_role(name.removeprefix("name="), scope)
            self.scan(item, folder, scope)

    def _read(self, path: Path, scope: _Scope) -> None:
        try:
            if path.suffix == ".py":
                lines = _IMPORT.findall(read_text(path))
                self._words.update(re.findall(r"\w+", " ".join(lines)))
                return
            below = os.path.relpath(path, scope.role or self._layout.root)
            if path.suffix not in _YAML or "templates" in Path(below).parts:
                self._scan_jinja(read_text(path), path.parent, scope)
                return
            for document in read_located(Mistakes(path)):
                plays = document.value if isinstance(document.value, list) else ()
                if any(isinstance(play, dict) and "hosts" in play for play in plays):
                    self.add_playbook_folder(scope := _Scope(path.parent))
                self.scan(document.value, path.parent, scope)
        except ConfigError:
            pass  # It is hashed all the same. If it is broken, Ansible says so when it runs.

    def _scan_jinja(self, text: str, folder: Path, scope: _Scope) -> None:
        self._words.update(_PLUGIN_USE.findall(text))
        for name in _JINJA_INCLUDE.findall(text):
            self._add_named(name, folder, scope)
        for arguments in _LOOKUP.findall(text):
            for name in _QUOTED.findall(arguments) or ["{{ computed }}"]:
                self._add_named(name.lstrip("/") if "_dir" in arguments else name, folder, scope)

    def _add_named(self, name: str, folder: Path, scope: _Scope) -> None:
        pattern = _EXPRESSION.sub("*", _OWN_FOLDER.sub("", name.strip()))
        if not pattern.strip("*"):
            self._computed_files.add((folder, scope))
        elif not pattern.startswith(("/", "*/")) and "\n" not in pattern and "\0" not in pattern:
            for word in {pattern, *(part.split("=")[-1] for part in pattern.split()[:2])}:
                self._add_matches(word, folder, scope)

    def _add_matches(self, pattern: str, folder: Path, scope: _Scope) -> None:
        if not pattern.strip("*./") or pattern.startswith("/"):
            return
        for base in {folder, scope.playbook_folder, scope.role or folder}:
            for part in ("", "tasks", "templates", "files", "vars"):
                for match in glob.glob(pattern.replace("[", "[[]"), root_dir=base / part):  # noqa: PTH207
                    path = joined(base / part, match)
                    if "*" not in pattern or path in entries(path.parent):
                        self.add_file(path, scope)

    def _follow_computed_names(self) -> None:
        literal = [value for value in self._values if re.fullmatch(r"\w[\w./-]{0,200}", value)]
        for value in literal:
            for scope in list(self._computed_roles):
                self.add_role(value, scope)
            if value.endswith((*_YAML, ".j2")):
                for folder, scope in self._computed_files:
                    self._add_matches(value, folder, scope)

    def _offer_plugins(self, base: Path, scope: _Scope) -> None:
        kinds = ("library", "module_utils", *(f"{kind}_plugins" for kind in _PLUGINS))
        folders = [base / kind for kind in kinds]
        if base == self._layout.root:
            configured = (path for kind in kinds for path in self._layout.configured(kind))
            folders += [path for path in configured if path.is_relative_to(base)]
        for folder in folders:
            self._plugins.update(dict.fromkeys(_files_under(folder), scope))

    def _follow_plugins(self) -> None:
        """A plugin counts once something names it: a task, a filter or another plugin's import."""
        for collection in set(filter(None, map(self._layout.collection, self._words))):
            scope = _Scope(self._layout.root)
            self._plugins.update(dict.fromkeys(_files_under(collection / "plugins"), scope))
        used = {word.rpartition(".")[2] for word in self._words}
        for path, scope in self._plugins.items():
            if path not in self._files and not used.isdisjoint(_provided(path)):
                self.add_file(path, scope)


def _provided(plugin: Path) -> set[str]:
    """Filters and tests go by the keys of a table in their file, not by the file's name."""
    names = {plugin.parent.name if plugin.stem == "__init__" else plugin.stem}
    if plugin.parent.name.removesuffix("_plugins") in ("filter", "test"):
        with suppress(ConfigError):
            names.update(re.findall(r"""['"](\w+)['"]\s*:""", read_text(plugin)))
    return names


def _names(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for item in value if isinstance(value, list) else map(value.get, keys):
            yield from _names(item, keys)


def _files_under(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    if is_file(path):
        yield path
    elif is_folder(path) and (real := path.resolve()) not in above:
        for entry in entries(path):
            yield from _files_under(entry, above | {real})
