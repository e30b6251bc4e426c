"""The operator's account of one run: what the playbook reported and printed, made into a result."""

import logging
import re
import signal
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statebook.execution.events import (
    Diff,
    Event,
    Output,
    Recap,
    Task,
    TaskResult,
    TaskStarted,
    TaskStatus,
)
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
        self._task: Task | None = None
        self._task_failure: Failure | None = None
        self._stats: Counter[str] | None = None
        self._hosts: dict[str, dict[str, int]] = {}
        self._plays = 0
        self._empty_plays: list[str] = []
        self._last_lines: deque[str] = deque(maxlen=60)
        self._failure: Failure | None = None

    def printed(self, line: str) -> None:
        self._last_lines.append(line)
        self._emit(Output(self._mask(line)))

    async def reported(self, report: Report) -> bool:
        """Returns whether the run may go on."""
        match report["event"]:
            case "play":
                self._plays += 1
            case "empty_play":
                self._empty_plays.append(f'"{report["pattern"]}"')
                if not self._run.allow_empty_plays:
                    self.fail(
                        f"no host matched {self._empty_plays[0]}. To go on past such a play, "
                        "set allowEmptyPlays: true in watches.yaml"
                    )
            case "started":
                self._task = self._describe(report)
                self._emit(TaskStarted(self._task, self._mask(report["host"])))
            case "result":
                self._task_ended(report)
            case "diff":
                host, text = self._mask(report["host"]), self._mask(report["text"])
                self._emit(Diff(self._describe(report), host, text))
            case "recap":
                self._hosts, self._stats = report["hosts"], Counter()
                for counts in self._hosts.values():
                    self._stats.update(counts)
                self._emit(Recap({self._mask(host): n for host, n in self._hosts.items()}))
                if self._empty_plays and len(self._empty_plays) == self._plays:
                    self.fail(f"no host matched any play: {', '.join(self._empty_plays)}")
            case "refused":
                self.fail(report["message"])
            case "facts":
                await self._set(report["host"], report["task"], report["facts"])
        return self._failure is None

    def fail(self, cause: str) -> None:
        self._failure = self._failure or Failure(self._clean(cause))

    def interrupt(self, how: str) -> None:
        where = f" in {self._task}" if self._task else ""
        self._failure = self._failure or Failure(f"{how}{where}", interrupted=True)

    def result(self, status: int | None) -> Result:
        """`status` is ansible-playbook's exit status, or None if it is not known."""
        if status is None or status < 0 or 128 < status < 128 + signal.NSIG:
            self.interrupt("the run was killed")
        failure = self._failure or self._playbook_failure(status)
        facts = {}
        for name, by_host in self._facts.items():
            if conflict := _conflict(name, by_host):
                failure = failure or Failure(self._clean(conflict))
            else:
                facts[name] = next(iter(by_host.values()))[1]
        return Result(facts, failure, dict(self._stats or {}), self._hosts)

    def _emit(self, event: Event) -> None:
        try:
            self._run.on_event(event)
        except Exception:
            logger.exception("An event of a run could not be passed on")

    def _task_ended(self, report: Report) -> None:
        result = TaskResult(
            self._describe(report),
            self._mask(report["host"]),
            TaskStatus(report["status"]),
            self._clean(report["message"]),
            report["ignored"],
            report["really_ran"],
            report["skipped_by_check_mode"],
        )
        self._emit(result)
        if result.status is TaskStatus.UNREACHABLE:
            what = f"could not reach {result.host}"
        elif result.status is TaskStatus.FAILED:
            what = "failed" if report["host"] == "localhost" else f"failed on {result.host}"
        else:
            return
        if not result.ignored and self._task_failure is None:
            self._task_failure = Failure(f"{result.task} {what}: {result.message}")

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
        if self._failure is None and record != self._saved:
            try:
                await self._run.save(record)
            except Exception as error:
                self.fail(str(error) or repr(error))
            self._saved = record

    def _playbook_failure(self, status: int | None) -> Failure | None:
        stats = self._stats
        if status == 0 and stats is not None and not (stats["failures"] or stats["unreachable"]):
            return None
        if self._task_failure:
            return self._task_failure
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

    def _describe(self, task: Report) -> Task:
        return Task(self._clean(task["name"]), self._relative(task["place"]))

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
