"""How the launcher, and any process that it forks, tells the operator which speed-ups are in use.

Each note is one datagram, so those of different processes never mix. They go straight to the
operator, and the launcher reads none.
"""

import asyncio
import json
import logging
import socket
from contextlib import suppress

logger = logging.getLogger(__name__)

MAX_CAUSES = 200
_MAX_TEXT = 300

_operator: socket.socket | None = None


def connect(descriptor: int) -> None:
    global _operator
    _operator = socket.socket(fileno=descriptor)


def send(kind: str, name: str, cause: str = "") -> None:
    """Never waits, and never fails: a lost note costs a line in the log."""
    if _operator:
        with suppress(OSError):
            note = json.dumps([kind, name[:_MAX_TEXT], cause[:_MAX_TEXT]])
            _operator.send(note.encode(), socket.MSG_DONTWAIT)


class Speedups:
    """The operator's end. It outlasts launchers, so that nothing is logged twice."""

    def __init__(self) -> None:
        self.applied: set[str] = set()
        self.left_out: dict[str, str] = {}
        """The cause, by the speed-up's name."""
        self.skipped: set[tuple[str, str]] = set()
        """Speed-ups that apply but that some run or task could not use, each with the cause."""
        self._untested: str | None = None
        self._ours, self.theirs = socket.socketpair(type=socket.SOCK_DGRAM)
        self._ours.setblocking(False)
        asyncio.get_running_loop().add_reader(self._ours, self.read)

    def read(self) -> None:
        with suppress(OSError, ValueError):
            while True:
                self._note(*json.loads(self._ours.recv(16 * 1024)))

    def close(self) -> None:
        self.read()
        asyncio.get_running_loop().remove_reader(self._ours)
        self._ours.close()
        self.theirs.close()

    def _note(self, kind: str, name: str, cause: str) -> None:
        is_full = len(self.skipped) >= MAX_CAUSES
        if kind == "applied":
            self.applied.add(name)
            self.left_out.pop(name, None)
        elif kind == "left out" and self.left_out.get(name) != cause:
            self.applied.discard(name)
            self.left_out[name] = cause
            logger.warning('Runs are slower without the speed-up "%s": %s', name, cause)
        elif kind == "untested" and name != self._untested:
            self._untested = name
            logger.warning(
                "ansible-core %s is newer than any that this Statebook was tested with. Only the "
                "speed-ups that pass their check are used. If in doubt, try --executor cold.",
                name,
            )
        elif kind == "skipped" and (name, cause) not in self.skipped and not is_full:
            self.skipped.add((name, cause))
            logger.info('Not using the speed-up "%s" where %s', name, cause)
