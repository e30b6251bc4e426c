"""The manifests under one path of a git repository.

Nothing is checked out: files are read from git's objects, so no link can reach the operator's own
files and no filter or hook runs. Git gets none of the operator's settings or credentials.
"""

import base64
import hashlib
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath

from ..module_utils.sync_failure import Failure, Refusal
from ..module_utils.sync_http import checked_url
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
author: The Statebook authors
requirements: [git 2.32 or later]
options:
  source:
    description: Has C(url), C(ref) and C(path).
    type: dict
    required: true
  credentials:
    description: Has C(username) and C(password), or C(token), and optionally C(ca.crt).
    type: dict
  checksums:
    description: What the last poll found.
    type: dict
    default: {}
  revision:
    description: The C(commit:path) that O(checksums) is of.
    type: str
  timeout:
    description: Seconds for each git command.
    type: float
    default: 30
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
SCHEMES = ("https", "http", "git")
SUFFIXES = (".yaml", ".yml", ".json")
REF = re.compile(r"(?![-+/])(?!.*(\.\.|@\{))[^\x00-\x20\x7f~^:?*\[\\]+")
INHERITED = re.compile(r"PATH|GIT_EXEC_PATH|GIT_SSL_CA(INFO|PATH)|(?i:(https?|all|no)_proxy)")


class Git:
    def __init__(self, home: Path, credentials: Mapping[str, str] | None, timeout: float) -> None:
        self._home, self._timeout = home, timeout
        self._environment = {k: v for k, v in os.environ.items() if INHERITED.fullmatch(k)} | {
            "HOME": str(home),
            "LC_ALL": "C",
            "GIT_DIR": str(home / "repository"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": ":".join(SCHEMES),
            "GIT_TERMINAL_PROMPT": "0",
        }
        settings = {"maintenance.auto": "false", "fetch.unpackLimit": "1"}
        secret = credentials or {}
        if password := (secret.get("password") or secret.get("token") or "").rstrip("\r\n"):
            login = f"{secret.get('username', 'git').strip()}:{password}".encode()
            settings["http.extraHeader"] = (
                f"Authorization: Basic {base64.b64encode(login).decode()}"
            )
            settings["http.followRedirects"] = "false"
        elif credentials is not None and secret.keys() != {"ca.crt"}:
            raise Refusal("the Secret needs the keys username and password, or the key token")
        if secret.get("ca.crt"):
            (home / "ca.crt").write_text(secret["ca.crt"], encoding="utf-8")
            self._environment["GIT_SSL_CAINFO"] = str(home / "ca.crt")
        self._environment["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (key, value) in enumerate(settings.items()):  # arguments would show in `ps`
            self._environment |= {f"GIT_CONFIG_KEY_{number}": key}
            self._environment |= {f"GIT_CONFIG_VALUE_{number}": value}

    def __call__(self, *arguments: str, given: str = "") -> bytes:
        try:
            done = subprocess.run(
                ["git", *arguments],
                input=os.fsencode(given),
                capture_output=True,
                cwd=self._home,
                env=self._environment,
                timeout=self._timeout,
            )
        except FileNotFoundError:
            raise Failure("git is not installed where the operator runs") from None
        except subprocess.TimeoutExpired:
            raise Failure(f"git {arguments[0]} took longer than {self._timeout:g}s") from None
        if done.returncode:
            cause = " ".join(done.stderr.decode(errors="replace").split())[-500:]
            if "could not read Username" in cause:
                cause = "the server refused access. Check the Secret in credentialsSecretRef"
            elif re.search(r"returned error: 30\d", cause):
                cause += ". Credentials follow no redirect, so put the final address in url"
            raise Failure(f"git {arguments[0]} failed: {cause}")
        return done.stdout


def fetch(
    source: Mapping[str, str],
    credentials: Mapping[str, str] | None,
    checksums: Mapping[str, str],
    timeout: float,
    revision: str | None = None,
) -> Listing:
    url, ref = checked_url(source["url"], "url", SCHEMES), source.get("ref") or "HEAD"
    path = "/".join(part for part in source.get("path", "").split("/") if part not in ("", "."))
    if not REF.fullmatch(ref):
        raise Refusal("ref must be the name of a branch or tag, or a commit's whole id")
    if ".." in path.split("/") or not path.isprintable():
        raise Refusal("path must lead from the repository's root to a file or folder, without ..")
    known = checksums.get(ARTIFACT)
    with tempfile.TemporaryDirectory() as home:
        git = Git(Path(home), credentials, timeout)
        name, commit = _resolve(git, url, ref)
        if known and revision == f"{commit}:{path}":
            return Listing([Artifact(ARTIFACT, known)], revision=revision)
        hashes = "sha256" if len(commit) == 64 else "sha1"
        git("init", "--quiet", "--bare", "--template=", f"--object-format={hashes}")
        git("fetch", "--quiet", "--depth=1", "--no-tags", "--", url, name)
        commit = git("rev-parse", "FETCH_HEAD^{commit}").decode().strip()  # it may have moved
        listing = Listing(revision=f"{commit}:{path}")
        listing.why_empty = f'The commit {commit[:12]} has no YAML or JSON file at "{path or "."}"'
        try:
            manifest = "".join(_documents(git, commit, path))
        except Failure as error:
            listing.problems.append(f"The commit {commit[:12]} cannot be used: {error}")
            return listing
    if manifest:
        checksum = hashlib.sha256(manifest.encode()).hexdigest()
        listing.artifacts = [Artifact(ARTIFACT, checksum, None if checksum == known else manifest)]
    return listing


def _resolve(git: Git, url: str, ref: str) -> tuple[str, str]:
    """What to fetch, and the commit that it stands for now."""
    if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
        return ref, ref
    whole = ref == "HEAD" or ref.startswith("refs/")
    names = [ref] if whole else [f"refs/heads/{ref}", f"refs/tags/{ref}"]
    lines = git("ls-remote", "--", url, *names, f"{names[-1]}^{{}}").splitlines()
    found = {name: id for id, _, name in (os.fsdecode(line).partition("\t") for line in lines)}
    for name in names:
        if name in found:
            return name, found.get(f"{name}^{{}}", found[name])
    raise Failure(f'the repository has no branch or tag "{ref}". A commit needs its whole id')


def _documents(git: Git, commit: str, path: str) -> Iterator[str]:
    [(kind, id, size)] = _look_up(git, commit, [path])
    if kind in ("missing", "notdir"):
        return
    files = {PurePosixPath(path).name: (kind, id, size)}
    if kind == "tree":
        names = _candidates(git, id)
        found = _look_up(git, commit, [str(PurePosixPath(path, name)) for name in names])
        files = {
            name: target
            for name, target in zip(names, found, strict=True)
            if name.lower().endswith(SUFFIXES) or target[0] == "tree"
        }
    for name, (kind, _, _) in files.items():
        if kind != "blob":
            where = {"symlink": "out of the repository", "tree": "to a folder"}.get(kind, "nowhere")
            raise Failure(f"{name} is a link that leads {where}")
    if sum(size for _, _, size in files.values()) > LARGEST_MANIFEST:
        raise Failure(TOO_LARGE)
    rest = git("cat-file", "--batch", given="".join(f"{id}\n" for _, id, _ in files.values()))
    for name, (_, _, size) in files.items():
        rest = rest.partition(b"\n")[2]
        try:
            text, rest = as_text(rest[:size]), rest[size + 1 :]
        except Failure as error:
            raise Failure(f"{name}: {error}") from None
        end = "" if text.endswith("\n") else "\n"
        yield f"---\n# Source: {name}\n{text}{end}"


def _candidates(git: Git, tree: str) -> list[str]:
    """Manifests and links, in git's order, without what is hidden."""
    names = []
    for line in filter(None, git("ls-tree", "-r", "-z", tree).split(b"\0")):
        details, _, name = os.fsdecode(line).partition("\t")
        manifest = " blob " in details and name.lower().endswith(SUFFIXES)
        if (manifest or details.startswith("120000")) and "/." not in f"/{name}":
            if not name.isprintable():
                raise Failure(f"the file name {name!r} is not printable text")
            names.append(name)
    return names


def _look_up(git: Git, commit: str, paths: list[str]) -> list[tuple[str, str, int]]:
    """The kind, id and size of each. Git follows links, but only within the commit."""
    questions = "".join(f"{commit}:{path}\n" for path in paths)
    rest, found = git("cat-file", "--batch-check", "--follow-symlinks", given=questions), []
    for _ in paths:
        line, _separator, rest = rest.partition(b"\n")
        match os.fsdecode(line).split(" "):
            case [*_, "missing" | "submodule"]:  # older git says the first for both
                found.append(("missing", "", 0))
            case [id, kind, size]:
                found.append((kind, id, int(size)))
            case [trouble, length]:
                found.append((trouble, "", 0))
                rest = rest[int(length) + 1 :]
    return found


if __name__ == "__main__":
    run_source(fetch, revision={"type": "str"})
