"""The operator's account of one run: what the playbook reported and printed, made into a result."""

import logging
import re
import signal
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statebook.execution.folders import PREFIX
from statebook.execution.redaction import Redactor
from statebook.execution.run import Failure, Result, Run

logger = logging.getLogger(__name__)

WRITE_AHEAD = ("statebook_external_id", "statebook_status")
MAX_FACTS = 64
MAX_MESSAGE = 1000

_ERROR = re.compile(r"^(?:\[ERROR\]:|ERROR!|ERROR:) ", re.MULTILINE)
_PLACE = re.compile(r"(?:^Origin: |error appears to be in ')(/.+?)(?::|': line )(\d+)", re.M)
_END_OF_CAUSE = re.compile(r"^Origin: |^The error appears to be in ", re.MULTILINE)
_RUN_FOLDER = re.compile(rf"{PREFIX}\w+/\d+")

Report = Mapping[str, Any]


class RunReport:
    def __init__(self, run: Run, root: Path) -> None:
        self._run = run
        self._root = root
        self._mask = Redactor(run.secrets | _tokens(run)).mask
        self._facts: dict[str, dict[str, tuple[str, Any]]] = {}
        """By name and host: the task that last set it, and the value."""
        self._saved: dict[str, Any] = {}
        self._task: Report | None = None
        self._failures: list[Report] = []
        self._stats: Counter[str] | None = None
        self._last_lines: deque[str] = deque(maxlen=60)
        self._verdict: Failure | None = None

    def printed(self, line: str) -> None:
        self._last_lines.append(line)
        try:
            self._run.on_output(self._mask(line))
        except Exception:
            logger.exception("A line of a run's output could not be passed on")

    async def reported(self, report: Report) -> bool:
        """Returns whether the run may go on."""
        match report["event"]:
            case "started":
                self._task = report
            case "failed":
                self._failures.append(report)
            case "recap":
                self._stats = Counter()
                for host in report["hosts"]:
                    self._stats.update(host)
            case "refused":
                self.fail(report["message"])
            case "facts":
                await self._set(report["host"], report["task"], report["facts"])
        return self._verdict is None

    def fail(self, cause: str) -> None:
        self._verdict = self._verdict or Failure(self._clean(cause))

    def interrupt(self, how: str) -> None:
        where = f" in {self._describe(self._task)}" if self._task else ""
        self._verdict = self._verdict or Failure(f"{how}{where}", interrupted=True)

    def result(self, status: int | None) -> Result:
        """`status` is ansible-playbook's exit status, or None if it is not known."""
        if status is None or status < 0 or 128 < status < 128 + signal.NSIG:
            self.interrupt("the run was killed")
        failure = self._verdict or self._playbook_failure(status)
        facts = {}
        for name, by_host in self._facts.items():
            if conflict := _conflict(name, by_host):
                failure = failure or Failure(self._clean(conflict))
            else:
                facts[name] = next(iter(by_host.values()))[1]
        return Result(facts, failure, dict(self._stats or {}))

    async def _set(self, host: str, task: str, facts: Mapping[str, Any]) -> None:
        for name, value in facts.items():
            by_host = self._facts.setdefault(name, {})
            by_host[host] = (task, value)
            # Hosts reach a task one after another, so until the end only one task's values count.
            if conflict := _conflict(name, {h: v for h, v in by_host.items() if v[0] == task}):
                self.fail(conflict)
        if len(self._facts) > MAX_FACTS:
            self.fail(f"more than {MAX_FACTS} facts are named statebook_...")
        record = self._saved | {name: facts[name] for name in WRITE_AHEAD if name in facts}
        if self._verdict is None and record != self._saved:
            try:
                await self._run.save(record)
            except Exception as error:
                self.fail(str(error) or repr(error))
            self._saved = record

    def _playbook_failure(self, status: int | None) -> Failure | None:
        stats = self._stats
        if status == 0 and stats is not None and not (stats["failures"] or stats["unreachable"]):
            return None
        for report in self._failures:
            if not report["rescued"]:
                verb = "could not reach" if report["unreachable"] else "failed on"
                local = report["host"] == "localhost" and not report["unreachable"]
                what = "failed" if local else f"{verb} {self._mask(report['host'])}"
                return Failure(f"{self._describe(report)} {what}: {self._clean(report['cause'])}")
        # Ansible gave up by itself. If a task had started, it may have been a dead worker's.
        return Failure(self._printed_error(status), interrupted=bool(self._task and stats is None))

    def _printed_error(self, status: int | None) -> str:
        """Errors outside a task, such as bad syntax or a missing role, reach no callback."""
        *before, error = _ERROR.split("\n".join(self._last_lines))
        if not before:
            last = next((line for line in reversed(self._last_lines) if line.strip()), "no output")
            return f"ansible-playbook ended early, with exit status {status}: {self._clean(last)}"
        cause = self._clean(_END_OF_CAUSE.split(error)[0])
        found = _PLACE.search(error)
        place = self._relative(f"{found[1]}:{found[2]}") if found else ""
        return f"{place}: {cause}" if place else cause

    def _describe(self, task: Report) -> str:
        place = self._relative(task["place"])
        return f'task "{self._clean(task["name"])}"' + (f" ({place})" if place else "")

    def _relative(self, place: str) -> str:
        for root in (self._root, self._root.resolve()):
            if place.startswith(f"{root}/"):
                return place.removeprefix(f"{root}/")
        _, in_collection, rest = place.rpartition("/ansible_collections/")
        # The playbook that we write around a role is gone by now, and was never the author's.
        return rest if in_collection or PREFIX not in place else ""

    def _clean(self, text: str) -> str:
        """Masked before it is reshaped or cut, either of which could disguise a secret."""
        # Without the folder's random name, a failure that repeats reads the same each time.
        text = _RUN_FOLDER.sub("<run>", " ".join(self._mask(text).split()))
        return text if len(text) <= MAX_MESSAGE else f"{text[:MAX_MESSAGE]}..."


def _conflict(name: str, by_host: Mapping[str, tuple[str, Any]]) -> str | None:
    (first, (_, expected)), *others = by_host.items()
    for host, (_, value) in others:
        if value != expected:
            return f"hosts {' and '.join(sorted((first, host)))} disagree on {name}"
    return None


def _tokens(run: Run) -> set[str]:
    users = (run.kubeconfig or {}).get("users") or ()
    return {token for entry in users if (token := entry.get("user", {}).get("token"))}
