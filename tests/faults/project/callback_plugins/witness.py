"""Notes every run that begins while another of its object lives, and lets the relay hold tasks.

The lock is the kernel's, and forked workers share it, so it lasts as long as any of them does.
"""

import fcntl
import http.client
import os
from pathlib import Path

from ansible.plugins.callback import CallbackBase


class CallbackModule(CallbackBase):
    CALLBACK_VERSION = 2.0
    CALLBACK_TYPE = "aggregate"
    CALLBACK_NAME = "witness"
    CALLBACK_NEEDS_ENABLED = False

    def v2_playbook_on_play_start(self, play):
        given = play.get_variable_manager().extra_vars["statebook"]
        self.name, self.state = str(given["name"]), str(given["state"])
        folder = Path(os.environ["WITNESS_FOLDER"])
        lock = os.open(folder / self.name, os.O_CREAT | os.O_RDWR)
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            verdict = "alone"
        except BlockingIOError:
            verdict = "overlapping"
        with (folder / "runs").open("a") as runs:
            runs.write(f"{self.name} {verdict}\n")

    def v2_playbook_on_task_start(self, task, is_conditional):
        self._wait_for_the_relay()

    def v2_playbook_on_stats(self, stats):
        self._wait_for_the_relay()

    def _wait_for_the_relay(self):
        connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["WITNESS_PORT"]))
        connection.request("GET", f"/task?name={self.name}&state={self.state}")
        connection.getresponse()
        connection.close()
