"""The manifests under one path of a git repository."""

import hashlib
import json
import posixpath
import re
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from ..module_utils.git_commit import Commit, Found, Unusable
from ..module_utils.git_kustomize import Kustomize, kustomizations
from ..module_utils.git_remote import Git, checked_remote
from ..module_utils.git_workspace import Workspace
from ..module_utils.sync_failure import Failure, Refusal
from ..module_utils.sync_listing import (
    LARGEST_MANIFEST,
    TOO_LARGE,
    Artifact,
    Listing,
    as_text,
    run_source,
)

DOCUMENTATION = """
module: git_artifacts
short_description: Read the manifests under one path of a git repository, as one artifact
description:
  - Fetches only if the ref has moved. The checksum is the SHA-256 of the joined files.
  - A folder with a kustomization is built, without remote bases or plugins.
author: The Statebook authors
requirements: [git 2.32 or later, ssh for SSH, kustomize for a Kustomize folder]
options:
  source:
    description: Has C(url), C(ref), C(path) and C(exclude).
    type: dict
    required: true
  credentials:
    description:
      - Has C(username) and C(password), or C(token), and optionally C(ca.crt).
      - For SSH, has C(identity) or C(ssh-privatekey), and C(known_hosts).
    type: dict
  checksums:
    description: What the last poll found.
    type: dict
    default: {}
  revision:
    description: The C(commit:path) that O(checksums) is of.
    type: str
  timeout:
    description: Seconds for each git or kustomize command.
    type: float
    default: 30
  disk_limit_mib:
    description: The most that the download and the files for kustomize may take on disk.
    type: int
    default: 64
"""

EXAMPLES = """
- name: Read the manifests, if the ref has moved
  statebook.core.git_artifacts:
    source: {url: "https://git.example.com/shop.git", ref: main, path: deploy}
    checksums: "{{ statebook.checksums }}"
    revision: "{{ statebook.status.revision | default(omit) }}"
  register: fetched
"""

RETURN = """
listing:
  description: The input of the role C(sync).
  type: dict
  returned: success
"""

ARTIFACT = "manifest"
"""Not the path, or moving a folder would delete its objects and create them again."""
DISK_LIMIT_MIB = 64
SUFFIXES = (".yaml", ".yml", ".json")
REF = re.compile(r"(?![-+/])(?!.*(\.\.|@\{))[^\x00-\x20\x7f~^:?*\[\\]+")


def fetch(
    source: Mapping[str, Any],
    credentials: Mapping[str, str] | None,
    checksums: Mapping[str, str],
    timeout: float,
    revision: str | None = None,
    disk_limit_mib: int = DISK_LIMIT_MIB,
) -> Listing:
    url, ref = checked_remote(source["url"]), source.get("ref") or "HEAD"
    path = "/".join(part for part in source.get("path", "").split("/") if part not in ("", "."))
    exclude = source.get("exclude") or []
    if not REF.fullmatch(ref):
        raise Refusal("ref must be the name of a branch or tag, or a commit's whole id")
    if ".." in path.split("/") or not path.isprintable():
        raise Refusal("path must lead from the repository's root to a file or folder, without ..")
    if not isinstance(exclude, list) or not all(str(line).isprintable() for line in exclude):
        raise Refusal("exclude must be a list of patterns, each of one line")
    # The patterns are part of the revision, or editing them would wait for the next commit.
    selection = f"{path} without {_sha256(json.dumps(exclude))[:12]}" if exclude else path
    known = checksums.get(ARTIFACT)
    with tempfile.TemporaryDirectory() as folder:
        git = Git(Workspace(Path(folder), timeout, disk_limit_mib), url, credentials)
        name, id = git.resolve(ref)
        if known and revision == f"{id}:{selection}":
            return Listing([Artifact(ARTIFACT, known)], revision=revision)
        commit = Commit(git, name, id)
        listing, short = Listing(revision=f"{commit.id}:{selection}"), commit.id[:12]
        listing.why_empty = f'The commit {short} has no YAML or JSON file at "{path or "."}"'
        try:
            manifest, files = _joined(_parts(git, commit, path, exclude))
        except Unusable as error:
            listing.problems.append(f"The commit {short} cannot be used: {error}")
            return listing
    if manifest:
        checksum = _sha256(manifest)
        content = None if checksum == known else manifest
        listing.artifacts = [Artifact(ARTIFACT, checksum, content, files)]
    return listing


def _parts(
    git: Git, commit: Commit, path: str, exclude: Sequence[str]
) -> Iterator[tuple[str, bytes]]:
    """The name and content of each plain file, and of what each Kustomize folder builds."""
    top, name = commit.find(path), posixpath.basename(path)
    if top.kind == "missing":
        return
    if top.kind == "file" and kustomizations(commit, "", [path]):
        top = commit.find(posixpath.dirname(path))
    if top.kind != "folder":
        yield from _read(commit, {name: top})
        return
    entries = commit.under(top.path)
    excluded = git.matching(map(str, exclude), entries) if exclude else set()
    names = [name for name in entries if name not in excluded and "/." not in f"/{name}"]
    builds = {PurePosixPath(name).parent: name for name in kustomizations(commit, top.path, names)}
    plain = {}
    for name in names:
        is_manifest = name.lower().endswith(SUFFIXES)
        if (is_manifest or entries[name] == "link") and not _within(name, builds):
            found = commit.find(posixpath.join(top.path, name))
            if is_manifest or found.kind == "folder":
                plain[name] = found
    yield from _read(commit, plain)
    left_out = {posixpath.join(top.path, name) for name in excluded}
    kustomize = Kustomize(commit, git.workspace, left_out)
    for folder, name in builds.items():
        if not _within(folder, builds):  # an inner one is for the outer one to name
            built = kustomize.build(posixpath.dirname(posixpath.join(top.path, name)))
            yield f"the build of {name}", built


def _within(path: str | PurePosixPath, folders: Mapping[PurePosixPath, str]) -> bool:
    return any(parent in folders for parent in PurePosixPath(path).parents)


def _read(commit: Commit, files: Mapping[str, Found]) -> Iterator[tuple[str, bytes]]:
    for name, found in files.items():
        if found.kind != "file":
            ends = {"outside": "out of the repository", "folder": "to a folder"}
            raise Unusable(f"{name} is a link that leads {ends.get(found.kind, 'nowhere')}")
    paths = [found.path for found in files.values()]
    if commit.size(paths) > LARGEST_MANIFEST:
        raise Unusable(TOO_LARGE)
    contents = commit.read(paths)
    return ((name, contents[found.path]) for name, found in files.items())


def _joined(parts: Iterator[tuple[str, bytes]]) -> tuple[str, dict[str, int]]:
    """The manifest, and the line on which each part begins in it."""
    pieces, files, lines = [], {}, 0
    for name, content in parts:
        if not name.isprintable():
            raise Unusable(f"the file name {name!r} is not printable text")
        try:
            text = as_text(content)
        except Failure as error:
            raise Unusable(f"{name}: {error}") from None
        end = "" if text.endswith("\n") else "\n"
        pieces.append(f"---\n# Source: {name}\n{text}{end}")
        files[name] = lines + 3
        lines += len(re.findall(r"\r\n?|\n", pieces[-1]))
    return "".join(pieces), files


def _sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


if __name__ == "__main__":
    run_source(
        fetch, revision={"type": "str"}, disk_limit_mib={"type": "int", "default": DISK_LIMIT_MIB}
    )
