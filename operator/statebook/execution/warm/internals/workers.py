"""Runs a task in the run's own process, for as long as it does only what is proven safe there.

Ansible forks a worker for each task. Here the worker's code starts in place, on copies of all that
it is known to change. When the task reaches anything that proven.py does not list, `leave` forks at
that very point: the child carries on as the worker that Ansible would have started, and the parent
drops the task and waits for the result. So nothing is evaluated twice, and a task that turns out to
be skipped costs no fork, whatever its module.
"""

import contextvars
import copy
import io
import multiprocessing.process
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from multiprocessing import popen_fork, util
from typing import Any

from ansible.executor.process import worker
from ansible.executor.task_queue_manager import FinalQueue
from ansible.playbook.base import FieldAttributeBase
from ansible.plugins import strategy
from ansible.utils.multiprocessing import context

from statebook.execution.hooks import around, dispatch
from statebook.execution.warm import interpreter
from statebook.execution.warm.internals.speedups import skipped

NAME = "tasks in place"
NEEDS = {
    "ansible.executor.process.worker:WorkerProcess.__init__": "final_q task_vars host task"
    " play_context ._final_q ._task_vars ._host ._task ._play_context ._loader ._tempfiles"
    " .WorkerQueue .worker_queue .worker_id",
    "ansible.executor.process.worker:WorkerProcess._hard_exit": "e",
    "ansible.executor.process.worker:WorkerProcess.start": "._lock",
    "ansible.parsing.dataloader:DataLoader.__init__": "._FILE_CACHE ._tempfiles",
    "ansible.playbook.task:Task.post_validate": "._parent",
    "ansible.plugins.strategy:StrategyBase.__init__": "._hosts_cache_all ._pending_results",
    "ansible.plugins.strategy:StrategyBase._queue_task": ".WorkerProcess ._workers .start",
    "ansible.plugins.strategy:results_thread_main": "strategy ._final_q .get .EOFError",
    "ansible.utils.display:Display.set_queue": "queue ._final_q",
    "multiprocessing.popen_fork:Popen._launch": "process_obj .sentinel .finalizer",
    "multiprocessing.process:BaseProcess._after_fork": "",
    "multiprocessing.process:BaseProcess.start": "._Popen ._children",
}

_STRATEGIES = ("ansible.plugins.strategy.linear", "ansible.plugins.strategy.free")
_Prompts = worker.WorkerQueue
_display = worker.display
_multiprocessing: Any = multiprocessing.process

_strategy: Any = None
_current: "_Worker | None" = None
"""The worker whose task is being run in place. None in any fork."""


class _Left(BaseException):
    """Unwinds the parent's side of a task. Ansible's handlers catch only `Exception`."""


def is_in_place() -> bool:
    return _current is not None


def has_left() -> bool:
    """Whether the task's files now belong to a fork, so that unwinding must not clean them up."""
    return _current is not None and _current.has_left


def leave(cause: str) -> None:
    """Returns only in a process of the task's own."""
    if _current is not None:
        if not _current.has_left:
            skipped(NAME, cause)
            _current.fork_here()
        if _current is not None:
            raise _Left


def install() -> None:
    @around(strategy.StrategyBase, "_queue_task")
    def queue_task(normal: Any, self: Any, *args: Any, **kwargs: Any) -> None:
        global _strategy
        _strategy = self
        normal(self, *args, **kwargs)

    strategy.WorkerProcess = _Worker
    _display.set_queue = lambda queue: setattr(_display, "_final_q", queue)


class _Worker(worker.WorkerProcess):  # type: ignore[misc]
    _final_q: Any
    _host: Any
    _play_context: Any
    _task: Any
    _task_vars: dict[str, object]
    has_left = False
    _failure: OSError | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        # Only a fork needs that pipe and its semaphores. Their class looks itself up by this name.
        worker.WorkerQueue = lambda ctx: None
        try:
            super().__init__(*args, **kwargs)
        finally:
            worker.WorkerQueue = _Prompts

    def start(self) -> None:
        global _current
        if cause := _needs_a_fork(self._task):
            skipped(NAME, cause)
            self.worker_queue = _Prompts(ctx=context)
            super().start()
            return
        self._final_q = _Results(self._final_q)
        self._task, self._host = _copy(self._task), _copy(self._host)
        self._play_context, self._task_vars = _copy(self._play_context), self._task_vars.copy()
        self._new_stdin = sys.stdin  # for ansible-core 2.18; it leads nowhere
        with interpreter.restoring_the_process(), _restoring_ansible(self._loader):
            _current = self
            try:
                self.run()
            finally:
                if _current is None:
                    _end_the_fork()
                _current = None
        if self._failure:
            raise self._failure  # where Ansible expects to hear that a fork failed
        if not self.has_left:
            _strategy._workers[self.worker_id] = None
            dispatch.path = "in_place"

    def fork_here(self) -> None:
        global _current
        self.has_left, self._Popen = True, _ForkHere
        sys.stdout, sys.stderr = self._final_q.streams
        try:
            self.worker_queue = _Prompts(ctx=context)
            with _display._lock:
                _multiprocessing.BaseProcess.start(self)
        except OSError as error:
            self._failure = error
        if self._failure or self.pid != os.getpid():
            self._loader._tempfiles = set()  # the child's to remove
            return
        _current = None
        _multiprocessing._children.clear()
        self._after_fork()
        if hasattr(worker.WorkerProcess, "_detach"):
            super()._detach()

    def _detach(self) -> None:
        """From 2.19 a worker gives up its standard streams, and reports what was written there."""
        if _current is None:
            super()._detach()
        else:
            sys.stdout, sys.stderr = io.StringIO(), io.StringIO()

    def _term(self, number: int, frame: object) -> None:
        if _current is None:
            super()._term(number, frame)
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)

    def _hard_exit(self, e: object) -> None:
        if not has_left():
            super()._hard_exit(e)


class _ForkHere(popen_fork.Popen):
    """Returns in the child too, where the standard one would start the process from the top."""

    def _launch(self, process_obj: object) -> None:
        self.sentinel, held_by_child = os.pipe()
        self.finalizer = util.Finalize(self, os.close, (self.sentinel,))
        child = None
        try:
            child = os.fork()
        finally:
            if child != 0:
                os.close(held_by_child)
        self.pid = child or os.getpid()


class _Results(FinalQueue):  # type: ignore[misc]
    """Hands each result, callback and message to the strategy, with no pipe, pickle or thread."""

    def __init__(self, real: Any) -> None:
        self._real = real
        self.streams = sys.stdout, sys.stderr

    def put(self, item: object) -> None:
        global _current
        if _current is None:
            self._real.put(item)
        elif not _current.has_left:
            task, tasks_streams = _current, (sys.stdout, sys.stderr)
            _current, _display._final_q, (sys.stdout, sys.stderr) = None, None, self.streams
            try:
                # Callbacks must not see the task's context variables, as in Ansible's own thread.
                contextvars.Context().run(strategy.results_thread_main, _Delivery(item))
            finally:
                _current, _display._final_q, (sys.stdout, sys.stderr) = task, self, tasks_streams


class _Delivery:
    """The strategy as its thread would see it, with a queue that ends after one item."""

    def __init__(self, item: object) -> None:
        self._final_q, self._items = self, [item]

    def get(self) -> object:
        if not self._items:
            raise EOFError
        return self._items.pop()

    def __getattr__(self, name: str) -> object:
        return getattr(_strategy, name)


def _needs_a_fork(task: Any) -> str | None:
    if len(_strategy._hosts_cache_all) > 1 or _strategy._pending_results:
        return "a play has several hosts"
    if type(_strategy).__module__ not in _STRATEGIES:
        return f"a play has the strategy {type(_strategy).__module__.rpartition('.')[2]}"
    if task.timeout or task.async_val:
        return "a task has a timeout or is async"
    return None


def _copy(original: Any) -> Any:
    """Deep enough for a worker, which fills in the templates of a task and of all its parents."""
    twin = object.__new__(type(original))
    fields = vars(twin)
    for name, value in vars(original).items():
        if isinstance(value, dict | list) and name != "_ds":  # the source, which is only read
            fields[name] = copy.copy(value)  # keeps its place in the file, for errors
        elif name in ("_parent", "_loop_control") and isinstance(value, FieldAttributeBase):
            fields[name] = _copy(value)
        else:
            fields[name] = value
    return twin


@contextmanager
def _restoring_ansible(loader: Any) -> Iterator[None]:
    files = loader._FILE_CACHE.copy()  # or a later task would miss a change to a file
    try:
        yield
    finally:
        loader._FILE_CACHE, loader._tempfiles, _display._final_q = files, set(), None


def _end_the_fork() -> None:
    """The frames above belong to the run's own process, and must never go on here."""
    try:
        threading._shutdown()  # type: ignore[attr-defined]
        sys.stdout.flush()
    finally:
        os._exit(0)
