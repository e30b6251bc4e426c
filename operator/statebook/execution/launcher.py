"""The long-lived process that forks a supervisor for each run. Started in the project's root.

Guarantee: it is handed descriptors only. No run's inputs, facts or credentials are ever in its
memory, so no later run can inherit them.

It ends when the operator closes their socket, also by dying, and takes the runs' folder with it.
"""

import os
import select
import signal
import socket
import sys
from functools import partial
from pathlib import Path

from statebook.execution import folders, playbook, processes
from statebook.execution.supervisor import Play, supervise

READY = b"\n"


def main() -> None:
    descriptor, folder = sys.argv[2:]
    operator, runs = socket.socket(fileno=int(descriptor)), Path(folder)
    processes.adopt_orphans()
    operator.sendall(READY)
    _serve(operator, runs, playbook.play)


def _serve(operator: socket.socket, runs: Path, play: Play) -> None:
    signals = processes.signals_as_pipe(signal.SIGCHLD)
    supervisors: set[int] = set()

    def start(descriptors: list[int]) -> int:
        processes.restore_signals()
        operator.close()
        os.close(signals)
        return supervise(play, runs, *descriptors)

    while True:
        if signals in select.select([operator, signals], [], [])[0]:
            os.read(signals, 512)
            ended = processes.reap()
            supervisors -= ended.keys()
            if any(ended.values()):  # a supervisor was killed, and its run is now ours to end
                processes.kill_descendants(spare=supervisors)
                for pid in ended:
                    folders.remove(runs / str(pid))
            continue
        try:
            _, descriptors, _, _ = socket.recv_fds(operator, 1, 3)
        except ConnectionError:
            break
        if not descriptors:
            break
        supervisors.add(processes.fork(partial(start, descriptors)))
        for descriptor in descriptors:
            os.close(descriptor)
    processes.kill_descendants()
    folders.remove(runs)


if __name__ == "__main__":
    main()
