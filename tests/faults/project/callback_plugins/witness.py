"""Notes every run that begins while another of its object lives, and lets the relay hold tasks.

The lock is the kernel's, and forked workers share it, so it lasts as long as any of them does.
The relay's answer may name a fault for the held task's worker, which only this process can inject.
"""

import errno
import fcntl
import http.client
import os
import signal
from pathlib import Path

from ansible.executor.task_queue_manager import FinalQueue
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
        if fault := self._wait_for_the_relay("task"):
            task.timeout = 600  # so that it gets a worker, where it might have run in place
        match fault:
            case "cannot fork":
                self._refuse_one_fork()
            case "dies at once":
                os.register_at_fork(after_in_child=self._die)
            case "dies before it reports":
                FinalQueue.send_task_result = self._die

    def v2_playbook_on_stats(self, stats):
        self._wait_for_the_relay("end")

    def _refuse_one_fork(self):
        """As at a pod's limit of processes."""
        fork = os.fork

        def refuse():
            os.fork = fork
            self._note_the_hit()
            raise OSError(errno.EAGAIN, os.strerror(errno.EAGAIN))

        os.fork = refuse

    def _die(self, *_, **__):
        self._note_the_hit()
        os.kill(os.getpid(), signal.SIGKILL)

    def _note_the_hit(self):
        Path(os.environ["WITNESS_FOLDER"], f"{self.name}.hit").touch()

    def _wait_for_the_relay(self, before):
        connection = http.client.HTTPConnection("127.0.0.1", int(os.environ["WITNESS_PORT"]))
        connection.request("GET", f"/task?name={self.name}&state={self.state}&before={before}")
        fault = connection.getresponse().read().decode()
        connection.close()
        return fault
