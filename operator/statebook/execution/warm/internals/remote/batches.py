"""Lets one worker run a task for several hosts in turn, where Ansible forks one for each host.

Most of a worker's cost is in being new: it copies each page that it touches, and fills caches that
end with it. So where a play has more hosts than forks, the linear strategy first queues a task for
all of them. Then `forks` workers start, and each takes the next host whenever it is free.

A worker serves no further host once it has used a plugin that is not Ansible's own, since that may
keep state. Before ansible-core 2.19 any template can change a variable, so this needs 2.19.
"""

import copy
import io
import os
import sys
from collections.abc import Iterator
from multiprocessing.connection import wait
from typing import Any

from ansible.errors import AnsibleError
from ansible.executor.process import worker
from ansible.plugins import loader, strategy
from ansible.utils.multiprocessing import context

from statebook.execution.hooks import around
from statebook.execution.warm.internals.speedups import skipped, speedup

NAME = "workers for several hosts"
_NEEDS = {
    "ansible.executor.process.worker:WorkerProcess.__init__": "task_vars host task play_context"
    " worker_id",
    "ansible.executor.process.worker:WorkerProcess._detach": "",
    "ansible.executor.process.worker:WorkerQueue": "ctx",
    "ansible.playbook.task:Task.copy": "exclude_tasks",
    "ansible.plugins.loader:PluginLoader.get_with_context": "name",
    "ansible.plugins.strategy:StrategyBase._queue_task": "host task",
    "ansible.plugins.strategy:StrategyBase._wait_on_pending_results": "iterator",
    "ansible.plugins.strategy:WorkerProcess": "",
}
_PLUGIN_KINDS = ("action", "become", "connection", "filter", "lookup", "shell", "test")
_MOST_HOSTS = 2048
"""Their numbers fit in the smallest pipe."""

_Prompts = worker.WorkerQueue
_foreign_plugins: set[str] = set()


@speedup(NAME, _NEEDS, since=(2, 19))
def reuse_workers() -> None:
    for kind in _PLUGIN_KINDS:
        around(getattr(loader, f"{kind}_loader"), "get_with_context")(_note_plugin)
    around(strategy.StrategyBase, "_queue_task")(_queue)
    around(strategy.StrategyBase, "_wait_on_pending_results")(_start_and_wait)


def _note_plugin(normal: Any, *args: Any, **kwargs: Any) -> Any:
    found = normal(*args, **kwargs)
    name = str(getattr(found.object, "ansible_name", ""))
    if found.object is not None and not name.startswith("ansible.builtin."):
        _foreign_plugins.add(name)
    return found


def _queue(normal: Any, self: Any, host: Any, task: Any, *args: Any, **kwargs: Any) -> None:
    is_linear = type(self).__module__ == "ansible.plugins.strategy.linear"
    # With a throttle or one fork, a host may count on what the one before it has registered.
    if task.throttle or not (is_linear and 1 < len(self._workers) < len(self._hosts_cache)):
        normal(self, host, task, *args, **kwargs)
        return
    batch = vars(self).setdefault("_statebook_batch", [])
    usual, workers = (strategy.WorkerProcess, worker.WorkerQueue), self._workers
    # Ansible fills a free slot with a worker and starts it. This one only holds its arguments.
    strategy.WorkerProcess, worker.WorkerQueue = _Turn, lambda ctx: None
    self._workers = [None] * len(workers)
    try:
        normal(self, host, task, *args, **kwargs)
        batch.extend(filter(None, self._workers))
    finally:
        (strategy.WorkerProcess, worker.WorkerQueue), self._workers = usual, workers


def _start_and_wait(normal: Any, self: Any, iterator: Any) -> list[Any]:
    batch, results = vars(self).pop("_statebook_batch", []), []
    for start in range(0, len(batch), _MOST_HOSTS):
        with _Line(batch[start : start + _MOST_HOSTS]) as line:
            while not (self._tqm._terminated or self._tqm.has_dead_workers()):
                if not _fill_free_slots(self._workers, line):
                    break
                wait([each.sentinel for each in self._workers], timeout=0.1)
                results += self._process_pending_results(iterator)
    return [*results, *normal(self, iterator)]


def _fill_free_slots(workers: list[Any], line: "_Line") -> bool:
    """Returns whether hosts may still be waiting."""
    for slot, last in enumerate(workers):
        if last is None or last.exitcode == 0:
            if (turn := next(line, None)) is None:
                return False
            workers[slot] = turn
            if last is not None:
                last.close()
            turn.lead(slot, line)
    return True


class _Line(Iterator["_Turn"]):
    """The hosts that wait. Their numbers are in a pipe, so each goes to exactly one process."""

    def __init__(self, turns: list["_Turn"]) -> None:
        self._turns = turns

    def __enter__(self) -> "_Line":
        self._numbers, writable = os.pipe()
        os.write(writable, b"".join(n.to_bytes(2) for n in range(len(self._turns))))
        os.close(writable)
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._numbers)

    def __next__(self) -> "_Turn":
        if number := os.read(self._numbers, 2):
            return self._turns[int.from_bytes(number)]
        raise StopIteration


class _Turn(worker.WorkerProcess):  # type: ignore[misc]
    """One task on one host. It leads a new process, or follows another in that one's."""

    _line: _Line | None = None

    def start(self) -> None:
        pass

    def lead(self, slot: int, line: _Line) -> None:
        try:
            self.worker_id, self.worker_queue, self._line = slot, _Prompts(ctx=context), line
            super().start()
        except OSError as error:  # the strategy would take this one for the end of its queue
            raise AnsibleError(f"could not start a worker: {error.strerror}") from error

    def run(self) -> None:
        assert self._line
        _foreign_plugins.clear()
        turn: _Turn | None = self
        while turn:
            turn.worker_id, turn.worker_queue = self.worker_id, self.worker_queue
            turn._run_on_copies()
            for name in _foreign_plugins:
                skipped(NAME, f"a task uses the plugin {name}")
            turn = None if _foreign_plugins else next(self._line, None)

    def _run_on_copies(self) -> None:
        """A worker fills in the templates of its task and its parents, and empties its host."""
        self._task: Any = self._task.copy(exclude_tasks=True)
        self._host: Any = copy.copy(self._host)
        self._play_context: Any = self._play_context.copy()
        super().run()

    def _detach(self) -> None:
        if self._line:
            super()._detach()
        else:
            sys.stdout, sys.stderr = io.StringIO(), io.StringIO()
