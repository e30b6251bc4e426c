"""Runs git against one remote, with the Secret's credentials and none of the operator's."""

import base64
import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from .git_workspace import Exited, Workspace
from .sync_failure import Failure, Refusal
from .sync_http import checked_url
from .sync_proxy import in_exempt_network

_SCHEMES = ("https", "http", "git", "ssh")
_USER = r"[A-Za-z0-9_][A-Za-z0-9_.+-]*@"
_SCP_FORM = re.compile(rf"{_USER}[A-Za-z0-9][A-Za-z0-9_.-]*:(?!-)[^\x00-\x20\x7f@]+")
_INHERITED = re.compile(
    r"PATH|GIT_EXEC_PATH|GIT_SSL_CA(INFO|PATH)|(?i:(https?|all|no)_proxy)"
    r"|LD_(PRELOAD|LIBRARY_PATH)|NSS_WRAPPER_\w+"  # ssh does not start under a uid that has no name
)
_SSH = (
    # ssh finds its home in /etc/passwd and not in HOME, so each file there is ruled out by name.
    "ssh -F /dev/null -i identity -o IdentitiesOnly=yes -o IdentityAgent=none "
    "-o UserKnownHostsFile=known_hosts -o GlobalKnownHostsFile=/dev/null "
    "-o StrictHostKeyChecking=yes -o UpdateHostKeys=no -o CheckHostIP=no "
    "-o BatchMode=yes -o PreferredAuthentications=publickey"
)
_PLAIN_WORDS = {
    "could not read Username": "the server refused access. "
    "Check the Secret in credentialsSecretRef",
    "HOST IDENTIFICATION HAS CHANGED": "the server's host key differs from the one in the Secret's "
    "known_hosts",
    "Host key verification failed": "the Secret's known_hosts has no host key for this server. "
    "With a port other than 22, its line starts with [host]:port",
    'Load key "identity"': "the Secret's identity is not a private key in OpenSSH or PEM form",
    r"Permission denied \(": "the server refused the Secret's identity. Check the user in url, and "
    "that the key has no passphrase",
    "ssh: (command )?not found": "ssh is not installed where the operator runs",
}


def checked_remote(url: str) -> str:
    """An address for SSH may name a user, which is no secret."""
    if not _SCP_FORM.fullmatch(url):
        checked_url(re.sub(f"^ssh://{_USER}", "ssh://", url), "url", _SCHEMES)
    return url


class Git:
    def __init__(
        self, workspace: Workspace, url: str, credentials: Mapping[str, str] | None
    ) -> None:
        self.workspace, self.url = workspace, url
        self._environment = {k: v for k, v in os.environ.items() if _INHERITED.fullmatch(k)} | {
            "GIT_DIR": str(workspace.folder / "repository"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ALLOW_PROTOCOL": ":".join(_SCHEMES),
            "GIT_TERMINAL_PROMPT": "0",
        }
        # A fetch stays one file, which is what the limit on disk can stop.
        settings = {"maintenance.auto": "false", "fetch.unpackLimit": "1"}
        # Each object that is asked for is missing, whatever commits we have.
        settings |= {"fetch.negotiationAlgorithm": "noop", "remote.origin.url": url}
        if url.startswith("ssh://") or _SCP_FORM.fullmatch(url):
            self._use_ssh(credentials or {})
        else:
            settings |= self._use_http(credentials)
        self._environment["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (key, value) in enumerate(settings.items()):  # arguments would show in `ps`
            self._environment |= {f"GIT_CONFIG_KEY_{number}": key}
            self._environment |= {f"GIT_CONFIG_VALUE_{number}": value}

    def __call__(self, *arguments: str, lines: Iterable[str] = (), bounded: bool = True) -> bytes:
        given = os.fsencode("".join(f"{line}\n" for line in lines))
        try:
            return self.workspace.run(["git", *arguments], self._environment, given, bounded)
        except Exited as error:
            raise Exited(f"git {arguments[0]} failed: {_cause(str(error))}") from None

    def resolve(self, ref: str) -> tuple[str, str]:
        """What to fetch, and the commit that it stands for now."""
        if re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", ref):
            return ref, ref
        whole = ref == "HEAD" or ref.startswith("refs/")
        names = [ref] if whole else [f"refs/heads/{ref}", f"refs/tags/{ref}"]
        # This is all of an unchanged poll. It writes nothing, and a limit would cost a full fork.
        listed = self("ls-remote", "--", self.url, *names, f"{names[-1]}^{{}}", bounded=False)
        lines = (os.fsdecode(line).partition("\t") for line in listed.splitlines())
        found = {name: id for id, _, name in lines}
        for name in names:
            if name in found:
                return name, found.get(f"{name}^{{}}", found[name])
        raise Failure(f'the repository has no branch or tag "{ref}". A commit needs its whole id')

    def matching(self, patterns: Iterable[str], names: Iterable[str]) -> set[str]:
        """The names that a .gitignore with those lines would ignore."""
        folder = self.workspace.folder / "patterns"
        folder.mkdir()
        (folder / ".gitignore").write_text("\n".join(patterns), encoding="utf-8")
        command = ["git", "-C", str(folder), "check-ignore", "--no-index", "--stdin", "-z"]
        given = b"".join(os.fsencode(f"./{name}\0") for name in names)  # a first : would be magic
        try:
            found = self.workspace.run(command, self._environment | {"GIT_WORK_TREE": "."}, given)
        except Exited as error:
            if str(error):
                raise
            return set()  # it fails in silence when nothing matches
        return {os.fsdecode(name).removeprefix("./") for name in found.split(b"\0") if name}

    def _use_ssh(self, secret: Mapping[str, str]) -> None:
        files = {
            "identity": secret.get("identity") or secret.get("ssh-privatekey"),
            "known_hosts": secret.get("known_hosts"),
        }
        for name, text in files.items():
            if not text:
                raise Refusal(
                    "SSH needs a Secret in credentialsSecretRef with the keys identity "
                    f"(or ssh-privatekey) and known_hosts, and {name} is missing"
                )
            # ssh refuses a key that others may read, or that has lost its last line end.
            (file := self.workspace.folder / name).touch(0o600)
            file.write_text("\n".join([*text.strip().splitlines(), ""]), encoding="utf-8")
        self._environment |= {"GIT_SSH_COMMAND": _SSH, "GIT_SSH_VARIANT": "ssh"}

    def _use_http(self, credentials: Mapping[str, str] | None) -> dict[str, str]:
        secret, settings = credentials or {}, {}
        if password := (secret.get("password") or secret.get("token") or "").rstrip("\r\n"):
            login = base64.b64encode(f"{secret.get('username', 'git').strip()}:{password}".encode())
            settings["http.extraHeader"] = f"Authorization: Basic {login.decode()}"
            settings["http.followRedirects"] = "false"
        elif credentials is not None and secret.keys() != {"ca.crt"}:
            raise Refusal("the Secret needs the keys username and password, or the key token")
        if secret.get("ca.crt"):
            (file := self.workspace.folder / "ca.crt").write_text(secret["ca.crt"], "utf-8")
            self._environment["GIT_SSL_CAINFO"] = str(file)
        if in_exempt_network(self.url):  # curl reads a CIDR only since 7.86
            exempt = urlsplit(self.url).hostname or ""
            self._environment |= {"no_proxy": exempt, "NO_PROXY": exempt}
        return settings


def _cause(printed: str) -> str:
    for pattern, words in _PLAIN_WORDS.items():
        if re.search(pattern, printed):
            return words
    if re.search(r"returned error: 30\d", printed):
        printed += ". Credentials follow no redirect, so put the final address in url"
    return printed[-500:]
