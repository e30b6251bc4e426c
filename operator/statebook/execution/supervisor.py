"""The process that stands over one run.

Guarantee: when it closes the lifeline, the run's processes and folder are gone. It cleans up when
the playbook ends, and also when the operator closes its own end of the lifeline, which is how a
timeout, a cancellation and the operator's death all look from here.

If it is killed, the lifeline closes with no exit status. The operator then finds the run's
processes by their label, whether or not the launcher is still there to adopt them.

Caveat: off Linux, a daemon that has already left the process tree is not found.
"""

import os
import pickle
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from statebook.execution import folders, processes
from statebook.execution.job import Job

Play = Callable[[Job, Path], int]
"""Runs a job in the given folder, which it creates, and returns ansible-playbook's exit status."""


def supervise(play: Play, runs: Path, lifeline: int, reports: int, output: int) -> int:
    """Sends its process id up the lifeline at the start, and the exit status at the end."""
    os.setsid()
    processes.adopt_orphans()
    signals = processes.signals_as_pipe(signal.SIGCHLD, signal.SIGTERM)
    folder = runs / str(os.getpid())
    processes.label_as_run(folder)
    try:
        os.write(lifeline, b"%d\n" % os.getpid())
    except ConnectionError:  # cancelled already
        return 0

    def start() -> int:
        processes.restore_signals()
        os.close(lifeline)
        os.close(signals)
        # The report callback takes over standard input: ansible-runner passes on nothing else.
        for source, target in ((reports, 0), (output, 1), (output, 2)):
            os.dup2(source, target)
        os.close(reports)
        os.close(output)
        try:
            with open(0, "rb", closefd=False) as stream:
                job = pickle.load(stream)
        except (EOFError, pickle.UnpicklingError):  # ended before it began
            return 1
        return play(job, folder)

    try:
        playbook = processes.fork(start)
    except OSError as error:
        with suppress(OSError):
            os.write(output, f"[ERROR]: cannot start a process: {error.strerror}\n".encode())
            os.write(lifeline, b"1\n")
        return 0
    os.close(reports)
    os.close(output)
    try:
        status = _wait(playbook, lifeline, signals)
    finally:
        processes.kill_descendants()
        folders.remove(folder)
    with suppress(OSError):
        os.write(lifeline, b"%d\n" % status)
    return 0


def _wait(playbook: int, lifeline: int, signals: int) -> int:
    while lifeline not in select.select([lifeline, signals], [], [])[0]:
        if signal.SIGTERM in os.read(signals, 512):
            break
        if (status := processes.reap().get(playbook)) is not None:
            return status
    return -signal.SIGKILL
