"""Sums up a preview, so that two previews can be compared without their records.

The digest covers each result that changed, failed, was not simulated or really ran, with its whole
diff and its loop's items. It does not depend on the order of hosts or items, which may differ from
one run to the next. Events arrive masked, so it says nothing of a secret.
"""

import hashlib
import json
import re
import time
from collections import Counter

from statebook.execution.events import CutShort, Diff, Event, TaskResult, TaskStatus
from statebook.history.clock_readings import without_clock_readings
from statebook.lifecycle.changes.values import Findings
from statebook.lifecycle.tracker import digest

_HASH_BYTES = 256
"""Hashes are added up, and a sum resists collisions far less than one hash of its length."""
_TELLING_WORDS = 12
_FAILURES = (TaskStatus.FAILED, TaskStatus.UNREACHABLE)
_NEW_EACH_TIME = re.compile(r'/ansible\.\w{8}|\\"[am]time\\": (?:[\d.]+|\(now\))')
"""In JSON: the names that `tempfile` makes, and the times in the diff of a file that is touched."""


def is_finding(result: TaskResult) -> bool:
    eventful = result.status not in (TaskStatus.OK, TaskStatus.SKIPPED)
    return eventful or result.skipped_by_check_mode or result.really_ran


class Examiner:
    def __init__(self) -> None:
        self._states: list[str] = []
        self._counts: Counter[str] = Counter()
        self._sum = 0
        self._since = time.time()

    def next_playbook(self, state: str) -> None:
        self._states.append(state)

    def see(self, event: Event) -> None:
        if isinstance(event, CutShort):
            self.see(event.as_result)
        elif isinstance(event, Diff):
            self._add(event, "diff", without_clock_readings(event.text, self._since, time.time()))
        elif isinstance(event, TaskResult) and is_finding(event):
            marks = {
                "changed": event.status is TaskStatus.CHANGED,
                "unchecked": event.skipped_by_check_mode,
                "really_ran": event.really_ran,
                "failed": event.status in _FAILURES and not event.really_ran,
            }
            self._counts.update(name for name, applies in marks.items() if applies)
            self._add(event, event.status, marks, event.ignored, sorted(event.items), _gist(event))

    def findings(self, incomplete: str | None) -> Findings:
        """The digest covers whether it is incomplete, and not the wording of the cause."""
        return Findings(
            changed=self._counts["changed"],
            unchecked=self._counts["unchecked"],
            really_ran=self._counts["really_ran"],
            failed=self._counts["failed"],
            digest=digest([self._states, hex(self._sum), incomplete is None]),
            states=tuple(self._states),
            incomplete=incomplete,
        )

    def _add(self, event: Diff | TaskResult, *content: object) -> None:
        where = len(self._states), event.task.name, event.task.place, event.host
        hashed = hashlib.shake_256(_NEW_EACH_TIME.sub("", json.dumps([where, content])).encode())
        self._sum += int.from_bytes(hashed.digest(_HASH_BYTES))


def _gist(result: TaskResult) -> object:
    """Of its message, the part that is the same each time."""
    if result.status is TaskStatus.CHANGED and not result.really_ran:
        return result.message
    if result.status in _FAILURES:
        # Errors quote times, ports, request ids and temporary paths.
        return [word for word in result.message.split()[:_TELLING_WORDS] if word.isalpha()]
    return None
