"""The files of one commit, each downloaded only when it is needed.

The first fetch is a partial clone, which brings the names and no content. A server that cannot
filter sends the whole commit instead. Nothing is checked out, so no filter or hook runs, and links
are followed here, within the commit, where they cannot reach the operator's own files.
"""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from .git_remote import Git
from .git_workspace import Exited
from .sync_failure import Failure

Kind = Literal["file", "folder", "link", "missing", "dangling", "outside"]

_KINDS: dict[str, Kind] = {"04": "folder", "10": "file", "12": "link"}
"""By the start of the mode. A submodule is left out."""
_FETCH = ("fetch", "--quiet", "--no-tags", "--recurse-submodules=no")
_PARTIAL = "--filter=blob:none"
_MOST_LINKS = 40


class Unusable(Failure):
    """The commit was read, and only another commit or spec can help."""


@dataclass(frozen=True)
class Found:
    kind: Kind
    path: str = ""
    """From the root, through no link."""
    links: tuple[tuple[str, str], ...] = ()
    """The path and target of each link on the way."""


class Commit:
    def __init__(self, git: Git, ref: str, expected: str) -> None:
        self._git = git
        self._hashes = "sha256" if len(expected) == 64 else "sha1"
        self._ref = ref
        self._clone(_PARTIAL)
        self.id = git("rev-parse", "FETCH_HEAD^{commit}").decode().strip()  # it may have moved
        self._entries: dict[str, tuple[Kind, str]] = {"": ("folder", "")}
        for line in filter(None, git("ls-tree", "-r", "-t", "-z", self.id).split(b"\0")):
            details, _, path = os.fsdecode(line).partition("\t")
            if kind := _KINDS.get(details[:2]):
                self._entries[path] = kind, details.rpartition(" ")[2]
        self._targets: dict[str, str] = {}

    def under(self, folder: str) -> dict[str, Kind]:
        """The files and links at any depth, in git's order, by their names within the folder."""
        start = f"{folder}/" if folder else ""
        return {
            path.removeprefix(start): kind
            for path, (kind, _) in self._entries.items()
            if path.startswith(start) and kind != "folder"
        }

    def find(self, path: str) -> Found:
        ahead, here = path.split("/"), list[str]()
        links: list[tuple[str, str]] = []
        kind: Kind = "folder"
        while ahead:
            name = ahead.pop(0)
            if kind != "folder":
                return Found("missing")
            if name == "..":
                if not here:
                    return Found("outside")
                here.pop()
            elif name not in ("", "."):
                step = "/".join([*here, name])
                if step not in self._entries or len(links) > _MOST_LINKS:
                    return Found("dangling" if links else "missing")
                if self._entries[step][0] != "link":
                    kind, here = self._entries[step][0], [*here, name]
                elif (target := self._target(step)).startswith("/"):
                    return Found("outside")
                else:
                    links.append((step, target))
                    ahead = target.split("/") + ahead
        return Found(kind, "/".join(here), tuple(links))

    def size(self, paths: Iterable[str]) -> int:
        """Of these files together. It downloads them, in one request."""
        ids = [self._entries[path][1] for path in paths]
        if missing := set(ids) - self._sizes.keys():
            # With git's first protocol, a server may filter and yet refuse a request by id.
            with suppress(Exited):
                self._git(
                    *_FETCH, _PARTIAL, "--no-write-fetch-head", "--stdin", "origin", lines=missing
                )
                self._take_stock()
        if missing - self._sizes.keys():
            shutil.rmtree(self._git.workspace.folder / "repository")
            self._clone()
        if set(ids) - self._sizes.keys():  # a new clone may also lack what the first one had
            raise Failure("the ref moved while it was read")
        return sum(self._sizes[id] for id in ids)

    def read(self, paths: Iterable[str]) -> dict[str, bytes]:
        ids = {path: self._entries[path][1] for path in paths}
        self.size(ids)
        output, contents, end = self._git("cat-file", "--batch", lines=ids.values()), {}, -1
        for path, id in ids.items():
            start = output.index(b"\n", end + 1) + 1
            end = start + self._sizes[id]
            contents[path] = output[start:end]
        return contents

    def _clone(self, *options: str) -> None:
        self._git("init", "--quiet", "--bare", "--template=", f"--object-format={self._hashes}")
        self._git(*_FETCH, "--depth=1", *options, "--", "origin", self._ref)
        self._take_stock()

    def _take_stock(self) -> None:
        """Asked about one object that is missing, git would fetch it, with a request for each."""
        listed = self._git("cat-file", "--batch-all-objects", "--batch-check").decode()
        self._sizes = {id: int(size) for id, _, size in map(str.split, listed.splitlines())}

    def _target(self, link: str) -> str:
        if not self._targets:  # links are tiny, so one request brings them all
            links = self.read(path for path, (kind, _) in self._entries.items() if kind == "link")
            self._targets = {path: os.fsdecode(target) for path, target in links.items()}
        return self._targets[link]
