"""Finds the files and roles that watches.yaml names, where Ansible would find them."""

import configparser
import glob
import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from statebook.config.files.mistakes import Place, hint, nearest, quoted
from statebook.config.watch import Role

_DEFAULT_ROLES_PATH = "~/.ansible/roles:/usr/share/ansible/roles:/etc/ansible/roles"
_TASK_SUFFIXES = ("", ".yml", ".yaml", ".json")


def joined(folder: Path, written: str | Path) -> Path:
    """Links are kept: in a mounted ConfigMap their targets change with every update."""
    return Path(os.path.normpath(folder / written))


def is_file(path: Path) -> bool:
    """Unlike Path.is_file, False for a name that is too long or a folder that is closed."""
    return os.path.isfile(path)  # noqa: PTH113


def is_folder(path: Path) -> bool:
    return os.path.isdir(path)  # noqa: PTH112


def entries(folder: Path) -> list[Path]:
    """Without hidden files, bytecode, and what editors and merges leave behind."""
    leftovers = ("~", "#", ".swp", ".swo", ".bak", ".orig", ".rej", ".tmp", ".retry", ".pyc")
    try:
        return sorted(
            path
            for path in folder.iterdir()
            if not path.name.startswith(".")
            and not path.name.endswith((*leftovers, "__pycache__", "Thumbs.db"))
        )
    except OSError:
        return []


def files_under(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The file itself, or those in the folder at any depth. A loop of links is followed once."""
    if is_file(path):
        yield path
    elif is_folder(path) and (real := path.resolve()) not in above:
        for entry in entries(path):
            yield from files_under(entry, above | {real})


@dataclass(frozen=True)
class Layout:
    root: Path

    def file(self, written: str, what: str, place: Place) -> Path:
        path = joined(self.root, written)
        if is_folder(path):
            place.report(f"{what} {quoted(written)} is a folder; name a file in it")
        elif not is_file(path):
            place.report(f"{what} {quoted(written)} does not exist{self.near(path)}")
        elif not os.access(path, os.R_OK):
            place.report(f"{what} {quoted(written)} cannot be read; check its permissions")
        return path

    def near(self, missing: Path) -> str:
        """The end of a message about a missing path."""
        found = Path(missing.anchor)
        for part in missing.parts[1:]:
            if not os.path.lexists(found / part):
                part = nearest(part, (path.name for path in entries(found))) or part
            found /= part
        if found != missing and os.path.lexists(found):
            return f'; did you mean "{os.path.relpath(found, self.root)}"?'
        return "; paths are relative to the watches file, with / between folders"

    def role(self, written: str, tasks_from: str | None, place: Place) -> Role:
        folder = self.role_folder(written)
        if folder is None:
            if "/" in written:
                near = self.near(joined(self.root, written))
                (place / "role").report(f"role {quoted(written)} does not exist{near}")
            elif known := self._roles_like(written):
                (place / "role").report(f"unknown role {quoted(written)}{hint(written, known)}")
            elif written.count(".") < 2:
                (place / "role").report(f"unknown role {quoted(written)}; put it in roles/")
            return Role(written, tasks_from)
        tasks = folder / "tasks"
        if tasks_from and not any(is_file(tasks / f"{tasks_from}{s}") for s in _TASK_SUFFIXES):
            near = hint(tasks_from, (path.stem for path in entries(tasks)))
            (place / "tasksFrom").report(f"role {written} has no tasks {quoted(tasks_from)}{near}")
        elif not tasks_from and not any(
            is_file(folder / part / f"main{suffix}")
            for part in ("tasks", "meta")
            for suffix in _TASK_SUFFIXES
        ):
            (place / "role").report(f"role {written} has no tasks/main.yml; add it or `tasksFrom`")
        in_collection = folder.parent == self._collection_roles(written)
        return Role(written if in_collection else str(folder), tasks_from)

    def role_folder(self, name: str, *beside: Path) -> Path | None:
        """None too for a role of a collection that is installed outside the project."""
        folders = [joined(base, name) for base in (*beside, *self._roles_path)]
        if roles := self._collection_roles(name):
            folders.insert(0, roles / name.split(".", 2)[2])
        if "/" in name or is_folder(self.root / name / "tasks"):
            folders.append(joined(self.root, name))
        return next(filter(is_folder, folders), None)

    def roles_matching(self, pattern: str, *beside: Path) -> set[str]:
        """The names of the project's own roles that fit a glob such as `*/deploy`."""
        bases = [base for base in (*beside, *self._roles_path) if base.is_relative_to(self.root)]
        return {name for base in bases for name in glob.glob(pattern, root_dir=base)}  # noqa: PTH207

    def collection(self, name: str) -> Path | None:
        """The project's own collection that a name such as acme.db.user belongs to."""
        if name.count(".") < 2 or "/" in name:
            return None
        bases = [self.root / "collections", *self.configured("collections_path")]
        folders = (base.joinpath("ansible_collections", *name.split(".")[:2]) for base in bases)
        return next((f for f in folders if f.is_relative_to(self.root) and is_folder(f)), None)

    def setting(self, name: str) -> str | None:
        """One of Ansible's, from the environment or the project's ansible.cfg."""
        return os.environ.get(f"ANSIBLE_{name.upper()}") or self._sections.get("defaults", {}).get(
            name
        )

    def mentions(self, name: str) -> bool:
        """Whether the environment sets it, or any section of ansible.cfg."""
        sections = self._sections.values()
        return bool(self.setting(name)) or any(name in section for section in sections)

    def configured(self, setting: str, default: str = "") -> list[Path]:
        """A setting that is a search path."""
        value = self.setting(setting) or default
        parts = (os.path.expanduser(os.path.expandvars(part)) for part in value.split(":") if part)  # noqa: PTH111
        return [joined(self.root, part) for part in parts]

    @cached_property
    def _sections(self) -> dict[str, dict[str, str]]:
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=(";",))
        try:
            parser.read(self.root / os.environ.get("ANSIBLE_CONFIG", "ansible.cfg"), "utf-8-sig")
            return {name: dict(section) for name, section in parser.items()}
        except (configparser.Error, UnicodeError):
            return {}  # Ansible reports a broken file itself.

    @cached_property
    def _roles_path(self) -> list[Path]:
        return [self.root / "roles", *self.configured("roles_path", _DEFAULT_ROLES_PATH)]

    def _collection_roles(self, name: str) -> Path | None:
        collection = self.collection(name)
        return collection / "roles" if collection else None

    def _roles_like(self, name: str) -> list[str]:
        if name.count(".") < 2:
            return [p.name for base in self._roles_path for p in entries(base) if is_folder(p)]
        roles = self._collection_roles(name)
        prefix = ".".join(name.split(".")[:2])
        return [f"{prefix}.{path.name}" for path in entries(roles)] if roles else []
