"""Real SSH servers on loopback, which stand in for the machines that playbooks manage."""

import contextlib
import ipaddress
import itertools
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, Self

import psutil
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
)

from statebook.errors import StatebookError
from statebook.local.binaries import OPENSSH, installed
from statebook.local.sandbox import Program, Sandbox
from statebook.local.sshd_accounts import USER, Account, SudoAccount

SETTINGS = {
    "PidFile": "none",
    "StrictModes": "no",  # the home folders are below /tmp, which anyone can write to
    "PerSourcePenalties": "no",  # or one test's refused login would lock the next test out
    "MaxStartups": "1000",  # a jump host gets all of a run's logins at once
    "Subsystem": "sftp internal-sftp",
}
_ADDRESSES = (str(ipaddress.ip_address("127.0.2.1") + n) for n in itertools.count())


class KeyPair(NamedTuple):
    private: str
    public: str


def new_key() -> KeyPair:
    key = Ed25519PrivateKey.generate()
    return KeyPair(
        key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode(),
        key.public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode(),
    )


class SshServer:
    """One sshd, with its own address, host key and home folder."""

    def __init__(
        self,
        name: str,
        port: int,
        sandbox: Sandbox,
        account: Account,
        settings: Mapping[str, object],
    ) -> None:
        self.name, self.user = name, USER
        self.address, self.port = _own_address(), port
        _require_free(self.address, port)
        self._sandbox, self._account = sandbox, account
        self._folder = sandbox.folder / name
        self._program: Program | None = None
        self.home, self.root = self._folder / "home", self._folder / "root"
        self.home.mkdir(parents=True)
        own = {
            "ListenAddress": f"{self.address}:{self.port}",
            "HostKey": self._folder / "host_key",
            "AuthorizedKeysFile": self._folder / "authorized_keys",
        }
        lines = {**SETTINGS, **own, **account.prepare(self._folder), **settings}
        (self._folder / "config").write_text("".join(f"{k} {v}\n" for k, v in lines.items()))
        self.change_host_key()

    @property
    def entry(self) -> dict[str, Any]:
        """The server as an item of an object's list of hosts."""
        return {"name": self.name, "address": self.address, "port": self.port, "user": self.user}

    @property
    def known_hosts(self) -> str:
        return f"[{self.address}]:{self.port} {self.host_key}\n"

    @property
    def output(self) -> str:
        """All that sshd has logged, across restarts."""
        return (self._sandbox.folder / f"{self.name}.log").read_text(errors="replace")

    @property
    def logins(self) -> int:
        """How many logins it has ever accepted."""
        return sum(line.startswith("Accepted ") for line in self.output.splitlines())

    @property
    def connections(self) -> int:
        """How many connections are open now."""
        ours = ((self.address, self.port), psutil.CONN_ESTABLISHED)
        return sum((one.laddr, one.status) == ours for one in psutil.net_connections("tcp4"))

    def start(self, wait: bool = True) -> None:
        """Bring it back, with the same address, port, keys and files."""
        if self._program is None:
            sshd = [f"{installed(OPENSSH)}/bin/sshd", "-D", "-e", "-f", f"{self._folder}/config"]
            self._program = self._sandbox.start(self.name, self._account.wrap(self._folder, sshd))
        if wait:
            self._program.wait_until(self._listens)

    def stop(self) -> None:
        """Cut its connections too, as a machine does that goes down."""
        if self._program is None:
            return
        with contextlib.suppress(psutil.NoSuchProcess):
            listener = psutil.Process(self._program.process.pid)
            listener.suspend()  # so that it accepts nobody while its sessions are listed
            for session in listener.children(recursive=True):
                with contextlib.suppress(psutil.NoSuchProcess):
                    session.kill()
        self._program.stop()
        self._program = None
        while self._listens():  # in namespaces, sshd is a child that outlives its wrapper a little
            time.sleep(0.01)

    def authorize(self, *public_keys: str) -> None:
        """From now on, only these keys open it. Open connections stay."""
        file = self._folder / "authorized_keys"
        file.write_text("".join(f"{key}\n" for key in public_keys))
        file.chmod(0o644)

    def change_host_key(self) -> None:
        """As if the machine had been installed anew, except that its files stay."""
        was_running = self._program is not None
        self.stop()
        private, self.host_key = new_key()
        _write_private(self._folder / "host_key", private)
        if was_running:
            self.start()

    def _listens(self) -> bool:
        with contextlib.suppress(OSError), socket.create_connection((self.address, self.port)):
            return True
        return False


class SshServers:
    """Servers that one key and one password open.

    `port` is the first of consecutive ones, in place of free ones. Other keywords go to sshd.
    They run within a `with` block, and leave nothing after it or after their owner dies.
    """

    user = USER

    def __init__(
        self, count: int = 1, *, become: bool = False, port: int = 0, **settings: object
    ) -> None:
        self._first_port = port
        self._count, self._become, self._settings = count, become, settings
        self._servers: list[SshServer] = []
        self.password = secrets.token_urlsafe(18)

    def __enter__(self) -> Self:
        account = (SudoAccount if self._become else Account)(_hashed(self.password))
        with contextlib.ExitStack() as stack:
            self._sandbox = Sandbox("sshd")
            stack.push(self)
            self.key_file = self._sandbox.folder / "key"
            for n in range(self._count):
                port = self._first_port + n if self._first_port else self._sandbox.reserve_port()
                server = SshServer(f"host{n + 1}", port, self._sandbox, account, self._settings)
                self._servers.append(server)
            self.rotate_key()
            for wait in (False, True):
                for server in self:
                    server.start(wait)
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        for server in self:
            server.stop()
        self._sandbox.close()

    def __iter__(self) -> Iterator[SshServer]:
        return iter(self._servers)

    def __len__(self) -> int:
        return len(self._servers)

    def __getitem__(self, index: int) -> SshServer:
        return self._servers[index]

    @property
    def entries(self) -> list[dict[str, Any]]:
        return [server.entry for server in self]

    @property
    def known_hosts(self) -> str:
        return "".join(server.known_hosts for server in self)

    def rotate_key(self) -> None:
        """Replace `key`. The old one opens none of the servers any more."""
        self.key = new_key()
        _write_private(self.key_file, self.key.private)
        for server in self:
            server.authorize(self.key.public)

    def secret(self, name: str = "ssh", *, password: bool = False) -> dict[str, Any]:
        """A Secret with the present host keys, and the private key or else the password."""
        data = {"password": self.password} if password else {"ssh-privatekey": self.key.private}
        data["known_hosts"] = self.known_hosts
        if self._become:
            data["become-password"] = self.password
        metadata = {"name": name}
        return {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}


def _own_address() -> str:
    """Linux routes all of 127.0.0.0/8 to loopback. Elsewhere the servers differ by port alone."""
    address = next(_ADDRESSES)
    with contextlib.suppress(OSError), socket.socket() as probe:
        probe.bind((address, 0))
        return address
    return "127.0.0.1"


def _require_free(address: str, port: int) -> None:
    """Or whoever listens there would be taken for our server."""
    try:
        socket.create_server((address, port)).close()
    except OSError as error:
        raise StatebookError(
            f"cannot start an SSH server on {address}, port {port}: {os.strerror(error.errno or 0)}"
        ) from error


def _hashed(password: str) -> str:
    command = [str(installed(OPENSSH) / "bin/openssl"), "passwd", "-6", "-stdin"]
    return subprocess.check_output(command, input=password, text=True).strip()


def _write_private(file: Path, text: str) -> None:
    file.touch(mode=0o600)
    file.write_text(text)
