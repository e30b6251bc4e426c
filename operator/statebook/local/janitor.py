"""Cleans up after a sandbox whose owner died: `python janitor.py FOLDER SIGNAL`.

It leads the process group that the sandbox's programs join, and reads a pipe that only the owner
holds, so even SIGKILL wakes it. An owner that cleans up by itself kills it instead.
"""

import contextlib
import os
import shutil
import signal
import sys
import time


def sweep(group: int, folder: str, stop_signal: int) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(group, stop_signal)
        for _ in range(50):
            time.sleep(0.1)
            os.killpg(group, 0)
        os.killpg(group, signal.SIGKILL)
        time.sleep(0.5)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    for ignored in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ignored, signal.SIG_IGN)
    sys.stdin.buffer.read()
    led = os.getpid()
    if os.fork() == 0:  # a group's leader cannot leave it, but its child can
        os.setsid()
        sweep(led, sys.argv[1], int(sys.argv[2]))
