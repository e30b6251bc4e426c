"""Connects to the server that a Secret describes."""

import os
import ssl
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from .postgres_server import Refusal


@contextmanager
def connect(secret: Mapping[str, str | None]) -> Iterator[psycopg.Connection[Any]]:
    """Without a host libpq would try a local socket, which is some other server."""
    given = {key: value for key, value in secret.items() if value}
    if missing := [key for key in ("host", "username", "password") if key not in given]:
        raise Refusal(f"the server's Secret has no {' and no '.join(missing)}")
    port = given.get("port", "5432").strip()
    if not (port.isdecimal() and 0 < int(port) < 65536):
        raise Refusal("the port in the server's Secret is not a number from 1 to 65535")
    authority = given.get("ca.crt", "").strip()
    sslmode = given.get("sslmode", "").strip() or None
    with ExitStack() as stack:
        # Only sslmode asks for a check, since a Secret may hold a ca.crt for other readers. With
        # `prefer` or `allow`, libpq would also answer a failed check by going on in plain text.
        if authority and sslmode in ("verify-ca", "verify-full"):
            trusted: str | None = stack.enter_context(_as_file(authority))
        else:
            trusted = _default_authorities(sslmode)
        yield stack.enter_context(
            psycopg.connect(
                host=given["host"].strip(),
                port=port,
                user=given["username"].strip(),
                password=given["password"],
                dbname=given.get("dbname", "postgres").strip(),
                sslmode=sslmode,
                sslrootcert=trusted,
                application_name="statebook",
                client_encoding="UTF8",
                connect_timeout=10,
                autocommit=True,
            )
        )


@contextmanager
def _as_file(authority: str) -> Iterator[str]:
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", suffix=".crt") as file:
        print(authority, file=file, flush=True)
        try:
            ssl.create_default_context(cafile=file.name)
        except ssl.SSLError:
            raise Refusal("ca.crt in the server's Secret is no certificate in PEM form") from None
        yield file.name


def _default_authorities(sslmode: str | None) -> str | None:
    """The system's, unless libpq has a file of its own."""
    if sslmode not in ("verify-ca", "verify-full") or os.environ.get("PGSSLROOTCERT"):
        return None
    with suppress(RuntimeError, OSError):  # a container's user may have no home
        if (Path.home() / ".postgresql/root.crt").exists():
            return None
    # Anyone can get a certificate from a public authority, so those need the check of the name.
    system = ssl.get_default_verify_paths().cafile if sslmode == "verify-full" else None
    if not system:
        raise Refusal(f"the server's Secret has no ca.crt, which sslmode {sslmode} needs")
    return system
