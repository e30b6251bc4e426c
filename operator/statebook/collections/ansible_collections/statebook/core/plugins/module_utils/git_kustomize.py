"""Builds a folder of a commit with the real kustomize.

Guarantees
- Only the files that the kustomizations name are downloaded and written to disk.
- Nothing outside the repository is read. kustomize has no switch for that, so each name is looked
  up in the commit first. As a second line, it runs with no git to clone with, and with its default
  restriction of files to their kustomization's folder.
- No plugin runs, and no Helm: both are off unless a flag turns them on.
"""

import posixpath
import re
import shutil
from collections.abc import Container, Iterable, Iterator
from typing import Any

from .git_commit import Commit, Found, Unusable
from .git_workspace import Exited, Workspace
from .manifest_documents import Unreadable, open_lists, read_documents
from .manifest_objects import read_objects
from .sync_failure import Failure
from .sync_listing import as_text

KUSTOMIZATIONS = ("kustomization.yaml", "kustomization.yml", "Kustomization")
_GROUP = "kustomize.config.k8s.io/"

# The fields that name a file or folder. kustomize reads keys in any case. Lists are walked through.
_FIELDS = (
    *("resources", "bases", "components", "crds", "configurations", "openapi.path"),
    *("patches.path", "patchesjson6902.path", "patchesstrategicmerge", "replacements.path"),
    *(f"{kind}generator.{key}" for kind in ("configmap", "secret") for key in ("envs", "env")),
    *("configmapgenerator.files", "secretgenerator.files"),
)
_CONFIGURED = ("generators", "transformers", "validators")
"""These hold or name the configurations of built-in steps, which have fields of their own."""
_STEP_FIELDS = ("path", "paths", "files", "envs", "env", "replacements.path", "targetfilepath")
_MAY_BE_INLINE = ("patchesstrategicmerge", "paths", *_CONFIGURED)
_REMOTE = re.compile(r"(?i)git::|https?:|github\.com[/:]|[^/]*@[^/]*:|.*://")


def kustomizations(commit: Commit, folder: str, names: Iterable[str]) -> list[str]:
    """Those of a folder's files that ask for a build.

    The name is not enough: Flux's Kustomization, an ordinary object, is often in such a file.
    """
    named = {
        name: commit.find(posixpath.join(folder, name))
        for name in names
        if posixpath.basename(name) in KUSTOMIZATIONS
    }
    files = [found.path for found in named.values() if found.kind == "file"]
    contents = commit.read(files) if files else {}
    return [name for name, found in named.items() if not _is_manifest(contents.get(found.path))]


def _is_manifest(content: bytes | None) -> bool:
    try:
        objects = [written.object for written in read_objects(as_text(content or b""))]
    except Failure:
        return False
    return bool(objects) and not any(obj["apiVersion"].startswith(_GROUP) for obj in objects)


class Kustomize:
    def __init__(self, commit: Commit, workspace: Workspace, excluded: Container[str]) -> None:
        self._commit, self._workspace, self._excluded = commit, workspace, excluded
        self._root = workspace.folder.resolve() / "tree"
        self._preparing: list[str] = []
        self._written: set[str] = set()

    def build(self, folder: str) -> bytes:
        if folder in self._preparing:
            raise Unusable(f'"{folder or "."}" is among its own generators or transformers')
        self._preparing.append(folder)
        self._prepare([folder])
        self._preparing.pop()
        if not (program := shutil.which("kustomize")):
            raise Unusable(
                f'"{folder or "."}" is a Kustomize folder, '
                "and kustomize is not installed where the operator runs"
            )
        try:
            return self._workspace.run([program, "build", str(self._root / folder)], {"PATH": ""})
        except Exited as error:
            cause = str(error).replace(f"{self._root}/", "").replace(str(self._root), ".")
            cause = cause.partition("Error: ")[2] or cause  # warnings come before it
            cause = cause if len(cause) <= 900 else f"{cause[:300]} ... {cause[-600:]}"
            raise Unusable(f'kustomize cannot build "{folder or "."}": {cause}') from None

    def _prepare(self, folders: list[str]) -> None:
        """Writes all that they need. Each level of bases takes two requests, however wide it is."""
        visited: set[str] = set()
        while folders := [f for f in dict.fromkeys(folders) if f not in visited]:
            visited.update(folders)
            own = {
                (folder, file): self._find(file, folder, name)
                for folder in folders
                for name in KUSTOMIZATIONS
                if self._commit.find(file := posixpath.join(folder, name)).kind != "missing"
            }
            self._write([*own.values(), *(Found("folder", folder) for folder in folders)])
            named: list[Found] = []
            for (folder, file), found in own.items():
                for value in self._documents(file, found):
                    named += self._named(file, folder, value, _FIELDS)
                    for step in self._steps(file, folder, value):
                        named += self._named(file, folder, step, _STEP_FIELDS)
            self._write(named)
            folders = [found.path for found in named if found.kind == "folder"]

    def _named(self, file: str, folder: str, value: Any, fields: tuple[str, ...]) -> list[Found]:
        return [
            # A generator's file may be given a key, as in key=path.
            self._find(file, folder, text.split("=", 1)[-1] if field.endswith("files") else text)
            for field in fields
            for text in _texts(value, field.split("."))
            if not (field in _MAY_BE_INLINE and self._is_inline(folder, text))
        ]

    def _steps(self, file: str, folder: str, kustomization: Any) -> Iterator[Any]:
        for field in _CONFIGURED:
            for text in _texts(kustomization, [field]):
                if self._is_inline(folder, text):
                    yield from _values(file, text.encode())
                    continue
                self._write([found := self._find(file, folder, text)])
                yield from self._documents(found.path, found)

    def _documents(self, file: str, found: Found) -> list[Any]:
        """A folder of steps is built first, since its patches may change what they name."""
        if found.kind == "folder":
            return _values(file, self.build(found.path))
        return _values(file, (self._root / found.path).read_bytes())

    def _is_inline(self, folder: str, text: str) -> bool:
        """An object written out in place. kustomize may try it as a name too, which must fail."""
        if not ("\n" in text or text.startswith("{")) or text.lower().startswith("http"):
            return False
        return self._look_up(folder, text).kind == "missing"

    def _look_up(self, folder: str, name: str) -> Found:
        path = posixpath.normpath(posixpath.join(folder, name))
        return Found("outside") if path.startswith("/") else self._commit.find(path)

    def _find(self, file: str, folder: str, name: str) -> Found:
        if _REMOTE.match(name):
            shown = re.sub(r"//[^/]*@", "//", name).partition("?")[0]  # either may be a token
            raise Unusable(f"{file} names {shown}, and remote bases and files are not fetched")
        found = self._look_up(folder, name)
        if found.kind == "outside":
            raise Unusable(f"{file} names {name}, which leads out of the repository")
        if found.kind not in ("file", "folder"):
            raise Unusable(f"{file} names {name}, which is not in the repository")
        if found.path in self._excluded:
            raise Unusable(f"{file} names {name}, which exclude leaves out")
        return found

    def _write(self, wanted: list[Found]) -> None:
        files = {found.path for found in wanted if found.kind == "file"} - self._written
        self._workspace.room(needed=self._commit.size(files))
        try:
            for path, content in self._commit.read(files).items() if files else ():
                (self._root / path).parent.mkdir(parents=True, exist_ok=True)
                (self._root / path).write_bytes(content)
            self._written |= files
            for found in wanted:
                if found.kind == "folder":
                    (self._root / found.path).mkdir(parents=True, exist_ok=True)
                for path, target in found.links:
                    (link := self._root / path).parent.mkdir(parents=True, exist_ok=True)
                    if not link.is_symlink():
                        link.symlink_to(target)
        except OSError as error:
            raise Failure(f"cannot write the files for kustomize: {error.strerror}") from None


def _values(file: str, content: bytes) -> list[Any]:
    try:
        documents = read_documents(content.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Unusable(f"{file} is not UTF-8 text") from None
    except Unreadable as error:
        raise Unusable(f"{file}, line {error.mistake.line}: {error.mistake}") from None
    # With `items`, a document may be read as itself or as a List, so both are looked through.
    whole = [document.value for document in documents]
    return whole + [item for item, steps in open_lists(whole) if len(steps) > 1]


def _texts(value: Any, keys: list[str]) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _texts(item, keys)
    elif keys and isinstance(value, dict):
        for key, inner in value.items():
            if str(key).casefold() == keys[0]:
                yield from _texts(inner, keys[1:])
    elif not keys and isinstance(value, str) and value:
        yield value
