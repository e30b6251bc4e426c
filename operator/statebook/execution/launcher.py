"""The long-lived process that forks a supervisor for each run. Started in the project's root.

Guarantee: it is handed descriptors only. No run's inputs, facts or credentials are ever in its
memory, so no later run can inherit them.

It ends when the operator closes their socket, also by dying, and takes the runs' folder with it.
"""

import importlib
import os
import select
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NoReturn

from statebook.execution import folders, hooks, playbook, processes
from statebook.execution.private_names import first_fault, untested_release
from statebook.execution.settings import read_settings
from statebook.execution.supervisor import Play, supervise
from statebook.execution.warm import notes
from statebook.execution.warm.preloaded import PreloadedAnsible

READY = b"\n"


def main() -> None:
    kind, tasks, descriptor, for_notes, folder, *again = sys.argv[1:]
    operator, runs = socket.socket(fileno=int(descriptor)), Path(folder)
    notes.connect(int(for_notes))
    processes.adopt_orphans()
    play: Play = playbook.play
    is_stale: Callable[[], bool] = lambda: False  # noqa: E731
    if kind == "warm":
        try:
            with _silence():
                ansible = PreloadedAnsible(runs / "launcher", in_place=tasks == "in-place")
        except (Exception, SystemExit) as error:
            if not again:  # otherwise the operator notices, and hears this from the next launcher
                operator.sendall((str(error) or repr(error)).encode(errors="replace"))
            return
        play, is_stale = ansible.play, ansible.is_stale
    elif fault := _fault_in_hooks(runs / "launcher"):
        operator.sendall(fault)
        return
    if release := untested_release():
        notes.send("untested", release)
    if not again:
        with suppress(ConnectionError):  # the operator is gone, and serving will clean up
            operator.sendall(READY)
    _serve(operator, runs, play, is_stale)


def _fault_in_hooks(folder: Path) -> bytes:
    """Looks in a fork, because the cold launcher has no other use for Ansible."""

    def check() -> int:
        # If Ansible cannot even load, as with a bad ansible.cfg, each run will say why.
        with _silence(), suppress(Exception, SystemExit):
            (folder / "tmp").mkdir(parents=True, exist_ok=True)
            playbook.set_environment(read_settings().environment(os.environ, folder))
            importlib.import_module("ansible.cli")
            if fault := first_fault(hooks.NEEDS):
                os.write(writable, f"this ansible-core is not supported: {fault}".encode())
        return 0

    readable, writable = os.pipe()
    os.waitpid(processes.fork(check), 0)
    os.close(writable)
    with os.fdopen(readable, "rb") as answer:
        return answer.read()


@contextmanager
def _silence() -> Iterator[None]:
    """Loading tries names that may be nothing, and its warnings do not belong in the log."""
    log = os.dup(2)
    os.dup2(1, 2)  # standard output leads nowhere
    try:
        yield
    finally:
        os.dup2(log, 2)
        os.close(log)


def _re_exec() -> NoReturn:
    """The process stays the same one, so it keeps its runs, and the request that is waiting."""
    os.execv(sys.executable, [*sys.orig_argv[: -len(sys.argv) + 1], *sys.argv[1:6], "again"])


def _serve(operator: socket.socket, runs: Path, play: Play, is_stale: Callable[[], bool]) -> None:
    signals = processes.signals_as_pipe(signal.SIGCHLD)
    processes.reap()
    supervisors = processes.children()

    def start(descriptors: list[int]) -> int:
        processes.restore_signals()
        operator.close()
        os.close(signals)
        return supervise(play, runs, *descriptors)

    while True:
        if signals in select.select([operator.fileno(), signals], [], [])[0]:
            os.read(signals, 512)
            ended = processes.reap()
            supervisors -= ended.keys()
            if any(ended.values()):  # a supervisor was killed, and its run is now ours to end
                processes.kill_descendants(spare=supervisors)
                for pid in ended:
                    folders.remove(runs / str(pid))
            continue
        try:
            if operator.recv(1, socket.MSG_PEEK) and is_stale():
                _re_exec()
            _, descriptors, _, _ = socket.recv_fds(operator, 1, 3)
        except ConnectionError:
            break
        if not descriptors:
            break
        try:
            supervisors.add(processes.fork(partial(start, descriptors)))
        except OSError as error:  # as at a pod's limit on processes, which will pass
            with suppress(OSError):
                os.write(descriptors[0], f"!cannot start a process: {error.strerror}\n".encode())
        for descriptor in descriptors:
            os.close(descriptor)
    processes.kill_descendants()
    folders.remove(runs)


if __name__ == "__main__":
    main()
