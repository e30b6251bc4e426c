"""Finds the files that playbooks use, by reading them. Nothing is run.

1. Read each file that is known so far, and note its tasks, variables and the names in it.
2. Match those names, as written and with the variables filled in. That gives more files to read.
3. When no more turn up, take out what the tasks write, which must not change the revision.

Where a name is computed, its literal parts become a pattern; where it has none, any variable's
value that names such a file or role counts.
"""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from statebook.config.ansible import references
from statebook.config.ansible.layout import Layout, files_under, is_folder
from statebook.config.ansible.packages import INDEXES, is_package, package_files
from statebook.config.ansible.plugins import Plugins
from statebook.config.ansible.references import ROLE_KEYS, TOOL_KEYS
from statebook.config.ansible.scope import Scope
from statebook.config.ansible.tasks import Task, is_task_list, read_tasks
from statebook.config.ansible.variables import PLAYBOOK_DIR, ROLE_PATH, Variables
from statebook.config.files.documents import read_text
from statebook.config.files.mistakes import Mistakes
from statebook.config.files.trees import parse_located
from statebook.config.watch import Playbook, Role
from statebook.errors import ConfigError

_ROLE_PARTS = ("tasks", "handlers", "defaults", "vars", "meta", "templates", "files")
_YAML = (".yml", ".yaml")
_OWN_FOLDER = re.compile(r"^\{\{\s*(?:playbook_dir|role_path)\s*\}\}/")
_PLAIN_NAME = re.compile(r"\w[\w./-]{0,200}")
_EXPRESSION = re.compile(r"\{\{.*?\}\}")


@dataclass(frozen=True)
class Reference:
    """The name of a file or role as it is written, with the key that it stands under."""

    key: str
    name: str
    scope: Scope
    task: Task | None


def find_sources(
    playbooks: Iterable[Playbook], variables: Mapping[str, Any], layout: Layout
) -> frozenset[Path]:
    return frozenset(Sources(playbooks, variables, layout).files)


class Sources:
    """The files, tasks and references that some playbooks lead to."""

    def __init__(
        self, playbooks: Iterable[Playbook], variables: Mapping[str, Any], layout: Layout
    ) -> None:
        self.files: set[Path] = set()
        self.written: set[Path] = set()
        self.tasks: list[tuple[Task, Scope]] = []
        self.references: list[Reference] = []
        self._layout, self._plugins = layout, Plugins(layout)
        self._variables = defaultdict[str, list[Any]](list)
        self._values: set[str] = set()
        self._unread: list[tuple[Path, Scope]] = []
        self._done: set[object] = set()
        self._certain: set[Path] = set()
        """Task files, and files named without a wildcard."""
        self._define(variables)
        for source in dict.fromkeys(playbook.source for playbook in playbooks):
            scope = self._enter(layout.root if isinstance(source, Role) else source.parent)
            if isinstance(source, Role):
                self._add_role(source.name, scope)
            else:
                self._add(source, scope)
            self._scan(dict(variables), scope, None)
        while self._unread:
            while self._unread:
                self._read(*self._unread.pop())
            for reference in self.references:  # all again, as more variables are known now
                self._follow(reference)
            for plugin in self._plugins.used():
                if self._is_new("plugin", plugin):
                    self._add(plugin, Scope(layout.root, layout.root))
        for task, scope in self.tasks:
            self.written.update(self._written_by(task, scope))
        self.files -= self.written

    def patterns(self, name: str, task: Task | None, key: str = "") -> set[str]:
        """What the name may be, with the variables filled in."""
        if "{{" not in name:
            return {name}
        variables = Variables(self._variables, task.loop if task else {})
        found = references.names(variables.values(name), key)
        return {each for one in found for each in variables.values(one) if isinstance(each, str)}

    def in_working_folder(self, pattern: str, task: Task | None, scope: Scope) -> Iterator[Path]:
        """Modules start in the playbook's folder, and lookups in the project's."""
        bases = [scope.playbook_folder, self._layout.root]
        if task and isinstance(chdir := task.args.get("chdir"), str):
            bases = [p for each in self.patterns(chdir, task) for p in scope.matches(each, bases)]
        return scope.matches(pattern, bases)

    def _is_new(self, *work: object) -> bool:
        """True once for the same arguments."""
        known = len(self._done)
        self._done.add(work)
        return len(self._done) > known

    def _add(self, path: Path, scope: Scope, certain: bool = True) -> None:
        for file in files_under(path):
            self._keep({file}, certain)
            if self._is_new(file, scope.playbook_folder, scope.role):
                self._unread.append((file, replace(scope, folder=file.parent)))

    def _keep(self, files: set[Path], certain: bool) -> None:
        self.files |= files
        if certain:
            self._certain |= files

    def _enter(self, playbook_folder: Path) -> Scope:
        """Adds what Ansible loads by itself beside a playbook."""
        scope = Scope(playbook_folder, playbook_folder)
        if not self._is_new(playbook_folder):
            return scope
        for base in {playbook_folder, self._layout.root}:
            self._plugins.look_beside(base)
            for name in ("group_vars", "host_vars"):
                self._add(base / name, scope)
        return scope

    def _add_role(self, name: str, scope: Scope) -> None:
        if not self._is_new(name, scope.playbook_folder, scope.role and scope.role.parent):
            return
        beside = [scope.playbook_folder / "roles", *([scope.role.parent] if scope.role else [])]
        if "/" in name:
            beside.append(scope.playbook_folder)
        name = name.replace(PLAYBOOK_DIR, str(scope.playbook_folder))
        is_pattern = "*" in name and name.strip("*/") and "\0" not in name
        for each in self._layout.roles_matching(name, *beside) if is_pattern else [name]:
            if role := self._layout.role_folder(each, *beside):
                self._plugins.look_beside(role)
                for part in _ROLE_PARTS:
                    self._add(role / part, replace(scope, role=role))

    def _read(self, path: Path, scope: Scope) -> None:
        if path.name in INDEXES:
            self._keep(package_files(path, scope.playbook_folder), certain=True)
        with suppress(ConfigError):  # It is hashed all the same. Ansible says if it is broken.
            text, below = read_text(path), os.path.relpath(path, scope.role or self._layout.root)
            is_yaml = path.suffix in _YAML and "templates" not in Path(below).parts
            if path.suffix == ".py":
                self._plugins.scan_python(text)
                return
            with suppress(ConfigError):  # A template may be named *.yml too.
                if is_yaml:
                    self._read_yaml(text, path, scope)
                    return
            self._scan_jinja(text, scope, None)

    def _read_yaml(self, text: str, path: Path, scope: Scope) -> None:
        for document in parse_located(text, Mistakes(path)):
            if not is_task_list(document.value):
                self._define(document.value)
                self._scan(document.value, scope, None)
                continue
            if any("hosts" in play for play in document.value):
                scope = self._enter(path.parent)
            self._certain.add(path)
            for task in read_tasks(document.value, document.place):
                self._read_task(task, scope)

    def _read_task(self, task: Task, scope: Scope) -> None:
        self.tasks.append((task, scope))
        self._define({**task.vars, **task.facts})
        if task.module in ("include_tasks", "include_role"):  # What they include sees the item.
            for name, over in task.loop.items():
                for item in Variables(self._variables, {}).values(over):
                    self._define({name: item})
        self._scan(task.keywords, scope, task)
        if task.args != task.keywords.get(task.action):
            self._scan({task.action: task.args}, scope, task)
        self.references += (Reference(*each, scope, task) for each in references.in_command(task))

    def _define(self, variables: Any) -> None:
        for name, value in variables.items() if isinstance(variables, Mapping) else ():
            if value not in self._variables[name]:
                self._variables[name].append(value)

    def _scan(self, value: Any, scope: Scope, task: Task | None) -> None:
        if isinstance(value, str):
            if _PLAIN_NAME.fullmatch(value):
                self._values.add(value)
            self._scan_jinja(value, scope, task)
        elif isinstance(value, dict):
            self._plugins.names.update(value, (key[5:] for key in value if key.startswith("with_")))
            self.references += (Reference(*f, scope, task) for f in references.in_mapping(value))
            self._scan(list(value.values()), scope, task)
        elif isinstance(value, list):
            for item in value:
                self._scan(item, scope, task)

    def _scan_jinja(self, text: str, scope: Scope, task: Task | None) -> None:
        self._plugins.scan_jinja(text)
        self.references += (Reference(*each, scope, task) for each in references.in_jinja(text))

    def _follow(self, reference: Reference) -> None:
        key, name, scope, task = reference.key, reference.name, reference.scope, reference.task
        patterns = self.patterns(name, task, key)
        if key in ROLE_KEYS:
            for role in patterns | (self._values if "{{" in name else set()):
                self._add_role(role.removeprefix("name="), scope)
        elif key in TOOL_KEYS or key == "package":
            for pattern in patterns:
                for path in self.in_working_folder(pattern, task, scope):
                    if key != "package" or is_package(path):
                        self._keep(package_files(path, scope.playbook_folder), "*" not in pattern)
        else:
            if key != "lookup":
                patterns.add(written := _EXPRESSION.sub("*", _OWN_FOLDER.sub("", name.strip())))
                if not written.strip("*"):
                    patterns |= {v for v in self._values if v.endswith((*_YAML, ".j2"))}
            for pattern in patterns:
                self._add_matches(pattern, scope)

    def _add_matches(self, pattern: str, scope: Scope) -> None:
        if pattern.startswith(("/", "*/")) or "\n" in pattern or not self._is_new(pattern, scope):
            return
        # A script has arguments, and a lookup may have options such as file=users.ini.
        parts = [part.split("=")[-1] for part in pattern.split()[:2]]
        for word in {pattern, *parts, *re.findall(r"\sfile=(\S+)", pattern)}:
            if word.removeprefix(PLAYBOOK_DIR).removeprefix(ROLE_PATH).strip("*./"):
                for path in scope.matches(word, scope.search_path):
                    self._add(path, scope, certain="*" not in word)
        if collection := self._layout.collection(pattern):
            for suffix in _YAML:
                self._add(collection / "playbooks" / (pattern.split(".", 2)[2] + suffix), scope)

    def _written_by(self, task: Task, scope: Scope) -> Iterator[Path]:
        patterns = [each for name in references.outputs(task) for each in self.patterns(name, task)]
        source = str(task.args.get("src") or task.args.get("url") or "")
        sources = self.patterns(source, task) if patterns else set()
        # The same relative name may be a source here and a destination on another host.
        own = {path for each in sources for path in scope.matches(each, scope.search_path)}
        for pattern in patterns:
            for path in self.in_working_folder(pattern, task, scope):
                targets = [path]
                if is_folder(path) and task.module in ("copy", "template", "get_url"):
                    targets = [path / each.rpartition("/")[2] for each in sources]
                for target in set(targets) - own:
                    if not scope.playbook_folder.is_relative_to(target):
                        # A name such as {{ x }}.yml must not take out all that it happens to fit.
                        is_loose = "*" in pattern and not pattern.endswith("/charts/*.tgz")
                        yield from set(files_under(target)) - (self._certain if is_loose else set())
