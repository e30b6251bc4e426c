"""Makes a fork behave as a newly started Python would, from its start to its exit."""

import atexit
import gc
import io
import logging
import os
import re
import selectors
import signal
import sys
import tempfile
import threading
import uuid
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from statebook.execution import processes

_READ_AT_START = re.compile(
    r"_?ANSIBLE_|PYTHON|LD_|DYLD_|LANG|LC_|TZ$|HOME$|OPENSSL_|GLIBC_|MALLOC_"
)
_READ_AGAIN = {"TMPDIR", "KUBECONFIG", "KUBECACHEDIR"}
_read_while_loading: set[str] = set()


@contextmanager
def noting_environment_reads() -> Iterator[None]:
    """Code that reads a variable as it is imported would miss a run's own value for it."""
    # Ansible asks for this on import. Some builds of Python then copy every variable to run `ip`.
    uuid.getnode()
    kind: Any = type(os.environ)
    read = kind.__getitem__

    def noting(environment: object, name: str | bytes) -> object:
        _read_while_loading.add(os.fsdecode(name))
        return read(environment, name)

    kind.__getitem__ = noting
    try:
        yield
    finally:
        kind.__getitem__ = read


def too_late_for(names: Iterable[str]) -> str | None:
    """A variable for which setting it in a fork could differ from starting with it."""
    late = (name for name in names if _READ_AT_START.match(name) or name in _read_while_loading)
    return min((name for name in late if name not in _READ_AGAIN), default=None)


def read_environment_again() -> None:
    tempfile.tempdir = None
    for name in ("kubernetes.config", "kubernetes.config.kube_config"):
        if module := sys.modules.get(name):
            location = os.environ.get("KUBECONFIG", "~/.kube/config")
            vars(module)["KUBE_CONFIG_DEFAULT_LOCATION"] = location


def as_program(main: Callable[[], object]) -> int:
    """Call `main`, do what Python does on its way out, and return the exit status."""
    python: Any = atexit, threading, weakref.finalize
    exit_functions, threads, finalizers = python
    exit_functions._clear()  # the parent's are the parent's to run
    finalizers._registry.clear()
    finalizers._registered_with_atexit = False
    status = _exit_status(main)
    if threading.active_count() > 1:
        threads._shutdown()
    exit_functions._run_exitfuncs()
    return status


def _exit_status(main: Callable[[], object]) -> int:
    status: object = 0
    try:
        main()
    except SystemExit as leaving:
        status = leaving.code or 0
    except BaseException:
        sys.excepthook(*sys.exc_info())
        status = 1
    if not isinstance(status, int):
        print(status, file=sys.stderr)
        status = 1
    return int(status) & 0xFF


@contextmanager
def restoring_the_process() -> Iterator[None]:
    """Puts back what the end of a fork would have taken with it."""
    variables: dict[bytes, bytes] = vars(os.environ)["_data"]  # to decode them all is slow
    environment, cwd, umask = variables.copy(), os.getcwd(), os.umask(0o077)  # noqa: PTH109
    os.umask(umask)
    handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    streams, arguments, main = (sys.stdout, sys.stderr), sys.argv, sys.modules["__main__"]
    try:
        yield
    finally:
        (sys.stdout, sys.stderr), sys.argv, sys.modules["__main__"] = streams, arguments, main
        for number, handler in handlers.items():
            signal.signal(number, handler)
        os.umask(umask)
        os.chdir(cwd)
        if variables != environment:
            for name in variables.keys() - environment.keys():
                del os.environb[name]
            os.environb.update(environment.items() - variables.items())


def call_here(main: Callable[[], object], cwd: bytes) -> tuple[int, bytes, bytes]:
    """Like `call`, with no fork. Its exit functions wait for the end of the run."""
    out, err = io.BytesIO(), io.BytesIO()
    text_out = io.TextIOWrapper(out, "utf-8", "surrogateescape", write_through=True)
    text_err = io.TextIOWrapper(err, "utf-8", "backslashreplace", write_through=True)
    with restoring_the_process():
        sys.stdout, sys.stderr = text_out, text_err
        os.chdir(cwd)
        status = _exit_status(main)
    return status, out.getvalue(), err.getvalue()


def call(
    main: Callable[[], object], environment: Mapping[str, str], cwd: bytes
) -> tuple[int, bytes, bytes]:
    """Like running a script: returns its exit status, standard output and standard error."""
    (out, childs_out), (err, childs_err) = os.pipe(), os.pipe()

    def child() -> int:
        gc.freeze()  # an object of the parent's must not be finalized here
        _take_streams(childs_out, childs_err)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        logging.root.handlers.clear()
        logging.root.setLevel(logging.WARNING)
        os.chdir(cwd)
        os.environ.update({"PWD": str(Path.cwd()), **environment})
        read_environment_again()
        status = as_program(main)
        vars(sys.modules["__main__"]).clear()  # closes the files that a script left open
        return status

    try:
        pid = processes.fork(child)
        os.close(childs_out)
        os.close(childs_err)
        stdout, stderr = _read_both(out, err)
    finally:
        os.close(out)
        os.close(err)
    status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    return (status if status >= 0 else 128 - status), stdout, stderr  # as a shell reports it


def _take_streams(out: int, err: int) -> None:
    for source, target in ((out, 1), (err, 2), (os.open(os.devnull, os.O_RDONLY), 0)):
        os.dup2(source, target)
        os.set_inheritable(target, True)
    with suppress(OSError):
        os.closerange(3, max(map(int, os.listdir("/dev/fd"))) + 1)  # noqa: PTH208
    text: dict[str, Any] = {"encoding": "utf-8", "closefd": False}
    sys.stdin = open(0, **text)  # noqa: SIM115
    sys.stdout = open(1, "w", buffering=1, errors="surrogateescape", **text)  # noqa: SIM115
    sys.stderr = open(2, "w", buffering=1, errors="backslashreplace", **text)  # noqa: SIM115


def _read_both(out: int, err: int) -> tuple[bytes, bytes]:
    received = {out: bytearray(), err: bytearray()}
    with selectors.PollSelector() as selector:
        for descriptor in received:
            selector.register(descriptor, selectors.EVENT_READ)
        while selector.get_map():
            for key, _ in selector.select():
                if chunk := os.read(key.fd, 32768):
                    received[key.fd] += chunk
                else:
                    selector.unregister(key.fd)
    return bytes(received[out]), bytes(received[err])
