"""Gives a name to a uid that /etc/passwd lacks, as in a pod with an arbitrary `runAsUser`."""

import ctypes
import logging
import os
import pwd
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

log = logging.getLogger(__name__)

_NSS_WRAPPER = "libnss_wrapper.so"


@contextmanager
def named_user() -> Iterator[None]:
    """Sets this process's environment, which every run inherits.

    Python takes the name from the environment. ssh, and Ansible's facts about the user, ask the C
    library, so nss_wrapper shows them a copy of /etc/passwd with one more line. The real file is on
    a read-only root, and one that could be written would let a playbook add a root account.
    """
    uid = os.getuid()
    if _has_entry(uid):
        yield
        return
    name = f"statebook-{uid}"
    home = os.environ.get("HOME") or "/"  # as container engines choose it
    os.environ.update(USER=name, LOGNAME=name, HOME=home)
    if not _has_nss_wrapper():
        log.warning(
            "The uid %d is not in /etc/passwd, so ssh will refuse to start. Install nss_wrapper "
            "(libnss-wrapper on Debian), or run as a user who is listed there.",
            uid,
        )
        yield
        return
    entry = f"{name}:x:{uid}:{os.getgid()}:Statebook:{home}:/bin/sh"
    with tempfile.NamedTemporaryFile("w", prefix="statebook-passwd-") as passwd:
        print(Path("/etc/passwd").read_text().rstrip(), entry, sep="\n", file=passwd, flush=True)
        os.environ.update(
            LD_PRELOAD=f"{_NSS_WRAPPER} {os.environ.get('LD_PRELOAD', '')}".strip(),
            NSS_WRAPPER_PASSWD=passwd.name,
            NSS_WRAPPER_GROUP="/etc/group",
        )
        yield


def _has_entry(uid: int) -> bool:
    try:
        pwd.getpwuid(uid)
    except KeyError:
        return False
    return True


def _has_nss_wrapper() -> bool:
    """Asks the loader itself, because Debian leaves this library out of ldconfig's cache."""
    try:
        ctypes.CDLL(_NSS_WRAPPER)
    except OSError:
        return False
    return True
