"""A real sshd on loopback, which lets one key in."""

import contextlib
import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from statebook.local.binaries import Bundle, installed
from statebook.local.sandbox import Sandbox
from tests.production.replicas import why_not

OPENSSH = Bundle("OpenSSH", ("openssh==10.5p1", "nss_wrapper==1.1.16"))
UID = 48213
NAMELESS = ("unshare", "--user", f"--map-user={UID}")


class SshServer:
    """Log in as `user` with `identity`. Keywords are settings for sshd."""

    user = "git"

    def __init__(self, **settings):
        self._settings = settings

    def __enter__(self):
        # As root, sshd needs an account and a folder of the system's, so it is given another uid.
        within, uid = ((), os.getuid()) if os.getuid() else (NAMELESS, UID)
        if within and (reason := why_not(*within, "true")):
            pytest.skip(f"cannot change the uid here: {reason}")
        self.nss_wrapper = installed(OPENSSH) / "lib/libnss_wrapper.so"
        self._programs, self._sandbox = installed(OPENSSH) / "bin", Sandbox("sshd")
        folder, self.port = self._sandbox.folder, self._sandbox.reserve_port()
        self.identity = self.new_key("client")[0]
        self.known_hosts = f"[127.0.0.1]:{self.port} {self.new_key('host')[1]}"
        (folder / "passwd").write_text(f"{self.user}:x:{uid}:{os.getgid()}::{folder}:/bin/sh\n")
        accounts = {"LD_PRELOAD": self.nss_wrapper, "NSS_WRAPPER_PASSWD": folder / "passwd"}
        accounts |= {"NSS_WRAPPER_GROUP": "/etc/group"}
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "HostKey": folder / "host",
            "AuthorizedKeysFile": folder / "client.pub",
            "PidFile": "none",
            "StrictModes": "no",
            "PerSourcePenalties": "no",
            "AcceptEnv": "GIT_PROTOCOL",
            "SetEnv": f"PATH={Path(shutil.which('git')).parent}:/usr/bin:/bin",
        } | self._settings
        (folder / "config").write_text("".join(f"{k} {v}\n" for k, v in settings.items()))
        command = [*within, "env", *(f"{name}={value}" for name, value in accounts.items())]
        command += [self._programs / "sshd", "-D", "-e", "-f", folder / "config"]
        self._sandbox.start("sshd", command).wait_until(self._listens)
        return self

    def __exit__(self, *_):
        self._sandbox.close()

    def new_key(self, name):
        """The private and the public key."""
        file = self._sandbox.folder / name
        command = [self._programs / "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", file]
        subprocess.run(command, check=True)
        return file.read_text(), file.with_suffix(".pub").read_text()

    def _listens(self):
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
