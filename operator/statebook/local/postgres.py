"""A real PostgreSQL server on loopback that checks passwords."""

import contextlib
import os
import pwd
import re
import secrets
import shutil
import signal
import stat
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from statebook.errors import StatebookError
from statebook.local.binaries import POSTGRES, Bundle, installed
from statebook.local.sandbox import Sandbox

if TYPE_CHECKING:
    import psycopg

SETTINGS = (
    "unix_socket_directories=",
    # The data is thrown away, so spend nothing on keeping it.
    "fsync=off",
    "full_page_writes=off",
    "wal_level=minimal",
    "max_wal_senders=0",
    "autovacuum=off",
    "shared_buffers=32MB",
)


class Postgres:
    """It runs within a `with` block, and leaves nothing after it or after its owner dies.

    PostgreSQL refuses to run as root, so root runs it as `nobody`.
    """

    host = "127.0.0.1"
    user = "postgres"

    def __init__(self, bundle: Bundle = POSTGRES) -> None:
        self._bundle = bundle
        self.major_version = int(re.findall(r"\d+", bundle.packages[0])[0])

    def __enter__(self) -> Self:
        self._prefix = installed(self._bundle)
        self.password = secrets.token_urlsafe(18)
        as_root = os.geteuid() == 0
        # SIGQUIT is the quickest stop that still frees the server's shared memory.
        self._sandbox = Sandbox("postgres", signal.SIGQUIT, _public_temp() if as_root else None)
        with contextlib.ExitStack() as stack:
            stack.callback(self._sandbox.close)
            self.port = self._sandbox.reserve_port()
            self._options: dict[str, Any] = {"env": {"PATH": os.defpath, "TZ": "GMT"}}
            password_file = self._sandbox.folder / "password"
            password_file.write_text(self.password)
            password_file.chmod(0o644)  # its folder is private
            if as_root:
                self._hand_to_nobody()
            self._initialise(password_file)
            self._serve()
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.close()

    def connect(self, **overrides: Any) -> "psycopg.Connection[Any]":
        """An autocommit connection as the superuser, unless `user` and `password` say otherwise."""
        try:
            import psycopg
        except ImportError:
            raise StatebookError(
                "connecting to PostgreSQL needs psycopg: run `pip install 'psycopg[binary]'`"
            ) from None
        login = {"user": self.user, "password": self.password, "dbname": "postgres"}
        return psycopg.connect(
            host=self.host, port=self.port, autocommit=True, **{**login, **overrides}
        )

    def query(self, statement: Any, *params: object) -> list[tuple[Any, ...]]:
        """Run one statement as the superuser, and return its rows."""
        with self.connect() as connection:
            cursor = connection.execute(statement, params or None)
            return cursor.fetchall() if cursor.description else []

    def secret(self, name: str = "postgres") -> dict[str, Any]:
        """A Secret with the server's address and the superuser's login."""
        return {
            "apiVersion": "v1",
            "kind": "Secret",
            "metadata": {"name": name},
            "stringData": {
                "host": self.host,
                "port": str(self.port),
                "username": self.user,
                "password": self.password,
            },
        }

    def _hand_to_nobody(self) -> None:
        """Root's home is closed to others, so `nobody` gets its own view of the programs."""
        nobody = pwd.getpwnam("nobody")
        view = self._sandbox.folder / "programs"
        (view / "bin").mkdir(parents=True)
        for program in ("bin/initdb", "bin/postgres"):
            image = (self._prefix / program).read_bytes()
            (view / program).write_bytes(_relocated(image, self._prefix, view))
            (view / program).chmod(0o755)
        for part in ("lib", "share"):
            shutil.copytree(
                self._prefix / part,
                view / part,
                symlinks=True,
                ignore=shutil.ignore_patterns("*.a", "doc", "man", "terminfo"),
                copy_function=_share,
            )
        for folder, _, _ in os.walk(self._sandbox.folder):
            os.chown(folder, nobody.pw_uid, nobody.pw_gid)
        self._prefix = view
        self._options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}

    def _initialise(self, password_file: Path) -> None:
        flags = ["--pgdata=data", "--no-sync", "--encoding=UTF8", "--locale=C"]
        flags += ["--auth=scram-sha-256", f"--username={self.user}", f"--pwfile={password_file}"]
        if self.major_version >= 16:  # for quick logins; older versions have no such setting
            flags += ["--set=scram_iterations=16"]
        command: list[str | Path] = [self._prefix / "bin/initdb", *flags]
        initdb = self._sandbox.start("initdb", command, **self._options)
        if status := initdb.process.wait():
            raise initdb.failure(f"exited with status {status}")

    def _serve(self) -> None:
        flags = ["-D", "data", "-h", self.host, "-p", str(self.port)]
        flags += [f"--{setting}" for setting in SETTINGS]
        command: list[str | Path] = [self._prefix / "bin/postgres", *flags]
        server = self._sandbox.start("postgres", command, **self._options)
        server.wait_until(lambda: "ready to accept connections" in server.output)


def _public_temp() -> Path:
    """The temporary folder, unless it lies where only root may go."""
    temp = Path(tempfile.gettempdir()).resolve()
    is_open = all(folder.stat().st_mode & stat.S_IXOTH for folder in (temp, *temp.parents))
    return temp if is_open else Path("/tmp")


def _relocated(image: bytes, old: Path, new: Path) -> bytes:
    """Change the compiled-in paths as conda does: each has zeros after it to grow into."""

    def move(found: re.Match[bytes]) -> bytes:
        path = found[0].rstrip(b"\0").replace(bytes(old), bytes(new))
        if len(path) >= len(found[0]):
            raise StatebookError(f"{new} is too long a path for PostgreSQL: set a shorter TMPDIR")
        return path.ljust(len(found[0]), b"\0")

    return re.sub(re.escape(bytes(old)) + rb"[^\0]*\0+", move, image)


def _share(source: str, target: str) -> None:
    """A hard link where that works and others may read it, else a copy."""
    if Path(source).stat().st_mode & stat.S_IROTH:
        with contextlib.suppress(OSError):
            return os.link(source, target)
    shutil.copyfile(source, target)
    return Path(target).chmod(0o755)
