"""Gives a run its vault password, and finds what that can decrypt, so that it can be masked.

Ansible decrypts lazily and in any of a run's processes. Here it is done ahead, once for each
password, and without the cost of importing Ansible into the operator.
"""

import hashlib
import hmac
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path

import yaml
from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

from statebook.config.ansible.layout import files_under
from statebook.execution.facts import texts_in
from statebook.execution.redaction.ordinary import secrets_among
from statebook.execution.run import FILES, Run

_FILE = "vault-password"
_VAULT = re.compile(rb"\$ANSIBLE_VAULT;1\.[12];AES256[^\n]*((?:\n[ \t]*[0-9a-f]+[ \t\r]*$)+)", re.M)
_LARGEST_FILE = 16 * 1024 * 1024


def unlocked(run: Run, password: str, files: tuple[Path, ...]) -> Run:
    """Reads `files` on first use, so call it in a thread."""
    return replace(
        run,
        files={**run.files, _FILE: password.encode()},
        arguments=(*run.arguments, "--vault-password-file", f"{FILES}/{_FILE}"),
        secrets=run.secrets | _vaulted(files, password),
    )


@lru_cache(maxsize=32)
def _vaulted(files: tuple[Path, ...], password: str) -> frozenset[str]:
    found: set[str] = set()
    for envelope, whole_file in _vaults_in(files):
        if text := _decrypt(envelope, password):
            found.update(secrets_among(_entries(text, whole_file)))
    return frozenset(found)


@cache
def _vaults_in(files: tuple[Path, ...]) -> set[tuple[str, bool]]:
    vaults: set[tuple[str, bool]] = set()
    for path in (path for each in files for path in files_under(each)):
        with suppress(OSError):
            content = path.read_bytes() if path.stat().st_size <= _LARGEST_FILE else b""
            vaults.update((m[1].decode(), m.start() == 0) for m in _VAULT.finditer(content))
    return vaults


def _entries(text: str, whole_file: bool) -> Iterator[tuple[str, str]]:
    """Of a file of variables, only the values. Anything else is one secret."""
    with suppress(yaml.YAMLError, RecursionError):
        # This loader keeps each value as it was typed, and takes any tag.
        variables = yaml.load(text, yaml.BaseLoader) if whole_file else None
        if isinstance(variables, dict):
            return iter(list(texts_in(variables)))
    return iter([("secret", text)])


def _decrypt(envelope: str, password: str) -> str | None:
    """None for another password's, which Ansible will name if the run needs it."""
    try:
        salt, signature, body = map(bytes.fromhex, bytes.fromhex(envelope).decode().split("\n"))
    except ValueError:
        return None
    keys = hashlib.pbkdf2_hmac("sha256", password.encode(), salt, 10_000, 80)
    if not body or not hmac.compare_digest(hmac.digest(keys[32:64], body, "sha256"), signature):
        return None
    padded = Cipher(algorithms.AES(keys[:32]), modes.CTR(keys[64:])).decryptor().update(body)
    return padded[: -padded[-1]].decode(errors="replace")
