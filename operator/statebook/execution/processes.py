"""Forking, adopting and ending processes."""

import ctypes
import hashlib
import os
import resource
import signal
import sys
import time
import traceback
from collections.abc import Callable, Container
from contextlib import suppress
from pathlib import Path

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

_RLIMIT_LOCKS = 10
"""Linux has not enforced this limit since 2.4, but keeps it across fork, setsid and exec."""

_KILL_TIMEOUT = 10.0
"""Seconds to keep trying to kill. A process that changed its user may be out of our reach."""


def fork(main: Callable[[], int]) -> int:
    """Run `main` in a child that never returns into its parent's code. Returns the child's id."""
    if pid := os.fork():
        return pid
    status = 1
    try:
        status = main()
    except BaseException:
        traceback.print_exc()
    finally:
        for stream in (sys.stdout, sys.stderr):
            with suppress(Exception):
                stream.flush()
        os._exit(status)


def adopt_orphans() -> None:
    """Become the parent of each descendant whose own parent ends. Only Linux can."""
    if _prctl:
        _prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def signals_as_pipe(*numbers: int) -> int:
    """A descriptor from which each of these signals can be read, as one byte."""
    readable, writable = os.pipe()
    os.set_blocking(writable, False)
    signal.set_wakeup_fd(writable, warn_on_full_buffer=False)
    for number in numbers:
        signal.signal(number, lambda *_: None)
    return readable


def restore_signals() -> None:
    """Undo `signals_as_pipe` in a child."""
    if (writable := signal.set_wakeup_fd(-1)) >= 0:
        os.close(writable)
    for number in (signal.SIGCHLD, signal.SIGTERM):
        signal.signal(number, signal.SIG_DFL)


def reap() -> dict[int, int]:
    """The exit status of each child that has ended, negative if a signal ended it."""
    statuses = {}
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            statuses[ended[0]] = os.waitstatus_to_exitcode(ended[1])
    return statuses


def children() -> set[int]:
    return {child.pid for child in psutil.Process().children()}


def kill_descendants(spare: Container[int] = ()) -> None:
    """Kill and reap until none is left: one may fork while the others are being killed."""
    deadline = time.monotonic() + _KILL_TIMEOUT
    while _has_children() and time.monotonic() < deadline:
        targets = [child for child in psutil.Process().children() if child.pid not in spare]
        if not targets:
            return
        for child in targets:
            with suppress(psutil.Error):
                for process in (child, *child.children(recursive=True)):
                    with suppress(psutil.Error):
                        process.kill()
        time.sleep(0.005)
        for child in targets:
            with suppress(ChildProcessError):
                os.waitpid(child.pid, os.WNOHANG)


def label_as_run(folder: Path) -> None:
    """Label this process and all that descend from it as the run's, whoever adopts them later.

    The label is a resource limit, because a fork does not show a changed environment to others,
    and programs clear their environment and close their descriptors.
    """
    if sys.platform == "linux":
        with suppress(OSError, ValueError):
            resource.setrlimit(_RLIMIT_LOCKS, (_label(folder), resource.RLIM_INFINITY))


def kill_labelled(folder: Path) -> None:
    """Kill until none is left. Only Linux can find them."""
    deadline, killed = time.monotonic() + _KILL_TIMEOUT, set()
    while time.monotonic() < deadline and (targets := _labelled(_label(folder))):
        for process in targets:
            with suppress(psutil.Error):
                process.kill()
        killed.update(targets)
        time.sleep(0.005)
    psutil.wait_procs(killed, timeout=1)  # an operator that is PID 1 has to reap them


def _label(folder: Path) -> int:
    return int.from_bytes(hashlib.sha256(bytes(folder)).digest()[:7]) | 1 << 56


def _labelled(label: int) -> list[psutil.Process]:
    found = []
    for pid in psutil.pids() if sys.platform == "linux" else ():
        with suppress(psutil.Error, OSError):
            process = psutil.Process(pid)
            if process.rlimit(_RLIMIT_LOCKS)[0] == label and process.status() != "zombie":
                found.append(process)
    return found


def _has_children() -> bool:
    """Spares the usual run, which leaves nothing behind, a walk through every process."""
    if sys.platform != "linux":
        return True
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True
