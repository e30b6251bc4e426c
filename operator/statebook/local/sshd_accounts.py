"""Gives a local sshd an account to log in to, without changing the machine's own accounts."""

import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from statebook.errors import StatebookError
from statebook.local.binaries import OPENSSH, installed

USER = "deploy"
UID = 48213
NAMELESS = ("unshare", "--user", f"--map-user={UID}", f"--map-group={UID}")
SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

Command = Sequence[str | Path]


class UnsupportedHere(StatebookError):
    """This machine does not allow such a server."""


class Account:
    """Whoever starts the server, under another name and with another home folder.

    nss_wrapper shows sshd and its sessions a passwd file of their own.
    """

    def __init__(self, password_hash: str) -> None:
        self._hash = password_hash
        # As root, sshd needs an account and a folder of the system's, so it is given another uid.
        self._within: Command = () if os.getuid() else NAMELESS
        self._uid, self._gid = (os.getuid(), os.getgid()) if os.getuid() else (UID, UID)
        if self._within:
            _require("as root, sshd needs a user namespace", [*NAMELESS, "true"])

    def prepare(self, folder: Path) -> dict[str, str]:
        """Write the account's files in a server's folder, and return settings for its sshd."""
        uid, gid = self._uid, self._gid
        # With no entry in /etc/shadow, sshd takes the hash from here.
        line = f"{USER}:{self._hash}:{uid}:{gid}::{folder}/home:/bin/sh\n"
        (folder / "passwd").write_text(line + Path("/etc/passwd").read_text())
        # Where there is a group `tty`, sshd gives it each terminal, and hangs up if it may not.
        groups = [
            g for g in Path("/etc/group").read_text().splitlines() if not g.startswith("tty:")
        ]
        (folder / "group").write_text("\n".join([f"{USER}:x:{gid}:", *groups, ""]))
        variables = [*self._variables(folder), f"PATH={_session_path()}"]
        return {"SetEnv": " ".join(f'"{variable}"' for variable in variables)}

    def wrap(self, folder: Path, sshd: Command) -> Command:
        return [*self._within, "env", *self._variables(folder), *sshd]

    def _variables(self, folder: Path) -> list[str]:
        return [
            f"LD_PRELOAD={installed(OPENSSH)}/lib/libnss_wrapper.so",
            f"NSS_WRAPPER_PASSWD={folder}/passwd",
            f"NSS_WRAPPER_GROUP={folder}/group",
        ]


class SudoAccount(Account):
    """A real account that may become root, on a private copy-on-write view of the machine.

    What the server writes in /etc, /var and the like lands in its folder `root`. That keeps a
    playbook's changes off the machine. It is no defence against a playbook that means harm.
    """

    def __init__(self, password_hash: str) -> None:
        self._hash = password_hash
        if os.getuid():
            raise UnsupportedHere("`become` needs a second uid, which only root can give a server")
        if not any(shutil.which(name, path=SYSTEM_PATH) for name in ("sudo", "su")):
            raise UnsupportedHere("`become` needs sudo or su, and this machine has neither")

    def prepare(self, folder: Path) -> dict[str, str]:
        home, login = folder / "home", f"{self._hash}:20000::::::"
        accounts = {
            "passwd": [
                f"{USER}:x:{UID}:{UID}::{home}:/bin/sh",
                f"sshd:x:{UID + 1}:{UID + 1}::/var/empty:/bin/false",
            ],
            "group": [f"{USER}:x:{UID}:"],
            "shadow": [f"root:{login}", f"{USER}:{login}"],
        }
        etc = folder / "root/etc"
        (etc / "sudoers.d").mkdir(parents=True)
        for name, lines in accounts.items():
            ours = tuple(line.split(":")[0] + ":" for line in lines)
            # The machine's own password hashes are not copied.
            theirs = [] if name == "shadow" else Path("/etc", name).read_text().splitlines()
            kept = [line for line in theirs if not line.startswith(ours)]
            (etc / name).write_text("".join(f"{line}\n" for line in kept + lines))
        (etc / "sudoers.d" / USER).write_text(f"{USER} ALL=(ALL:ALL) ALL\n")
        modes = {"passwd": 0o644, "group": 0o644, "shadow": 0o600, f"sudoers.d/{USER}": 0o440}
        for name, mode in {**modes, ".": 0o755}.items():
            (etc / name).chmod(mode)
        os.chown(home, UID, UID)
        for passage in (folder, folder.parent):
            passage.chmod(0o711)
        _require("`become` needs mount namespaces and overlayfs", self.wrap(folder, ["true"]))
        return {"SetEnv": f"PATH={SYSTEM_PATH}", "AllowUsers": USER}

    def wrap(self, folder: Path, sshd: Command) -> Command:
        namespaces = ["--mount", "--uts", "--ipc", "--pid", "--kill-child", "--mount-proc"]
        script = Path(__file__).with_name("sshd_overlay.sh")
        return ["unshare", *namespaces, "sh", script, folder, *sshd]


def _session_path() -> str:
    """Not the caller's whole PATH: Ansible would discover a pyenv shim there that does not work."""
    lacking = (name for name in ("python3", "git") if not shutil.which(name, path=SYSTEM_PATH))
    found = filter(None, map(shutil.which, lacking))
    return ":".join([SYSTEM_PATH, *(str(Path(program).parent) for program in found)])


def _require(need: str, command: Command) -> None:
    try:
        done = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        raise UnsupportedHere(f"{need}: {error}") from error
    if done.returncode:
        raise UnsupportedHere(f"{need}: {done.stderr.strip()}")
