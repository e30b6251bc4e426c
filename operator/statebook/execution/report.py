"""Makes a run's result from what its playbook reported and printed."""

import logging
import re
import signal
from collections import Counter, deque
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from statebook.execution.events import (
    CutShort,
    Diff,
    Event,
    Notice,
    Output,
    Recap,
    Task,
    TaskResult,
    TaskStarted,
    TaskStatus,
)
from statebook.execution.facts import WRITE_AHEAD, FactError, RunFacts
from statebook.execution.folders import PREFIX
from statebook.execution.pacing import Pacer
from statebook.execution.redaction.secret_facts import hide_fact
from statebook.execution.run import Failure, Result, Run
from statebook.execution.workspaces import LIMIT

logger = logging.getLogger(__name__)

MAX_MESSAGE = 1000
MAX_NOTICES = 5

_MAX_READ = 16 * 1024
"""Of a line or an error that Ansible printed, only this much is searched for a cause."""

_ERROR = re.compile(r"^(?:\[ERROR\]:|ERROR!|ERROR:) ", re.MULTILINE)
_PLACE = re.compile(r"(?:^Origin: |error appears to be in ')(/.+?)(?::|': line )(\d+)", re.M)
_END_OF_CAUSE = re.compile(r"^Origin: |^The error appears to be in ", re.MULTILINE)
_RUN_FOLDER = re.compile(rf"{PREFIX}\w+/\d+")

Report = Mapping[str, Any]


class RunReport:
    def __init__(self, run: Run, root: Path) -> None:
        self._run = run
        self._roots = f"{root}/", f"{root.resolve()}/"
        self._redactor = run.redactor
        # The token is new each time, and would keep runs from sharing the index of their Secrets.
        self._redactor.share(run.secrets - _tokens(run))
        self._redactor.add(_tokens(run))
        self._mask = self._redactor.mask_message
        self._facts = RunFacts()
        self._ignored_facts: set[str] = set()
        self._saved: dict[str, Any] = {}
        self._task: Task | None = None
        self._host_failures: dict[str, str] = {}
        self._stopped_early = False
        self._stats: Counter[str] | None = None
        self._hosts: dict[str, dict[str, int]] = {}
        self._plays = 0
        self._empty_plays: list[str] = []
        self._last_lines: deque[str] = deque(maxlen=60)
        self._failure: Failure | None = None

    async def prepare(self) -> None:
        await self._redactor.prepare()

    async def printed(self, text: str) -> None:
        """Lines that were printed together are masked together: a secret may be wrapped."""
        self._last_lines += (_cut(line, _MAX_READ) for line in text.rsplit("\n", 60)[-60:])
        pacer = Pacer()
        for line in (await self._redactor.mask_long(text)).split("\n"):
            self._emit(Output(line))
            await pacer.pause()

    async def reported(self, report: Report) -> bool:
        """Returns whether the run may go on."""
        await self.prepare()  # another task may be listing Secrets, and masking would block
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
            case "cut_short":
                self._emit(CutShort(self._describe(report)))
            case "diff":
                text = _RUN_FOLDER.sub("<run>", await self._redactor.mask_long(report["text"]))
                self._emit(Diff(self._describe(report), self._mask(report["host"]), text))
            case "recap":
                self._hosts, self._stats = report["hosts"], Counter()
                for counts in self._hosts.values():
                    self._stats.update(counts)
                self._emit(Recap({self._mask(host): n for host, n in self._hosts.items()}))
                all_empty = self._empty_plays and len(self._empty_plays) == self._plays
                if all_empty and not self._run.may_match_nothing:
                    self.fail(f"no host matched any play: {', '.join(self._empty_plays)}")
            case "files":
                self._run.on_files(Path(report["folder"]))
            case "contact":
                self._run.on_contact(report["endpoint"])
            case "stopped_early":
                self._stopped_early = True
            case "refused":
                self.fail(report["message"], report.get("permanent", False))
            case "lost":
                self._task = self._describe(report)
                self.interrupt(report["how"])
            case "secret":
                await hide_fact(self._redactor, report["name"], report["value"])
            case "fact":
                await hide_fact(self._redactor, report["name"], report["value"])
                self._set(report)
            case "ignored_facts":
                self._warn_of_ignored_facts(report)
            case "save":
                await self._save()
        return not self.has_failed

    @property
    def has_failed(self) -> bool:
        """For a reason that ends the run at once, which a failed task is not."""
        return self._failure is not None

    def fail(self, cause: str, permanent: bool = False) -> None:
        self._failure = self._failure or Failure(self._clean(cause), permanent=permanent)

    def dropped(self, names: list[str]) -> None:
        """What was taken out of the run's workspace."""
        listed = self._clean(", ".join(names[:10]))
        message = f"The role left over {LIMIT >> 20} MiB in its folder. Removed: {listed}."
        self._emit(Notice("FolderTooLarge", message))

    def interrupt(self, how: str) -> None:
        where = f" in {self._task}" if self._task else ""
        self._failure = self._failure or Failure(f"{how}{where}", interrupted=True)

    def result(self, status: int | None) -> Result:
        """`status` is ansible-playbook's exit status, or None if it is not known."""
        if status is None or status < 0 or 128 < status < 128 + signal.NSIG:
            self.interrupt("the run was killed")
        failure = self._failure or self._playbook_failure(status)
        stats = dict(self._stats or {})
        return Result(self._facts.values, failure, stats, self._hosts, self._host_failures)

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
            path=report["path"],
            items=tuple(map(self._clean, report["items"])),
        )
        self._emit(result)
        if result.status is TaskStatus.UNREACHABLE:
            what = f"could not reach {result.host}"
        elif result.status is TaskStatus.FAILED:
            what = "failed" if report["host"] == "localhost" else f"failed on {result.host}"
        else:
            return
        if not result.ignored:
            message = f"{result.task} {what}: {result.message}"
            self._host_failures.setdefault(report["host"], message)

    def _set(self, report: Report) -> None:
        try:
            self._facts.assign(report["host"], report["step"], report["name"], report["value"])
        except FactError as error:
            self.fail(str(error))

    def _warn_of_ignored_facts(self, report: Report) -> None:
        names = self._clean(report["names"])
        if names not in self._ignored_facts and len(self._ignored_facts) < MAX_NOTICES:
            self._ignored_facts.add(names)
            message = (
                f"Ignored {names} from {self._describe(report)}. A module's ansible_facts and "
                "include_vars cannot set Statebook's facts: use set_fact."
            )
            self._emit(Notice("FactIgnored", message))

    async def _save(self) -> None:
        facts = self._facts.values
        record = {name: facts[name] for name in WRITE_AHEAD if name in facts}
        if not self.has_failed and record != self._saved:
            try:
                await self._run.save(record)
            except Exception as error:
                self.fail(str(error) or repr(error))
            self._saved = record

    def _playbook_failure(self, status: int | None) -> Failure | None:
        stats = self._stats
        if status == 0 and stats is not None and not (stats["failures"] or stats["unreachable"]):
            return None
        if first := next(iter(self._host_failures.values()), None):
            return Failure(first, played_out=stats is not None and not self._stopped_early)
        # Ansible gave up by itself. If a task had started, it may have been a dead worker's.
        return Failure(self._printed_error(status), interrupted=bool(self._task and stats is None))

    def _printed_error(self, status: int | None) -> str:
        """Errors outside a task, such as bad syntax or a missing role, reach no callback."""
        *before, error = _ERROR.split("\n".join(self._last_lines))
        error = _cut(error, _MAX_READ)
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
        for root in self._roots:
            if place.startswith(root):
                return place.removeprefix(root)
        _, in_collection, rest = place.rpartition("/ansible_collections/")
        # The playbook that we write around a role is gone by now, and was never the author's.
        return rest if in_collection or PREFIX not in place else ""

    def _clean(self, text: str) -> str:
        """Masked before it is reshaped or cut to size, either of which could disguise a secret."""
        # Without the folder's random name, a failure that repeats reads the same each time.
        text = _RUN_FOLDER.sub("<run>", " ".join(self._mask(text).split()))
        return _cut(text, MAX_MESSAGE)


def _cut(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}..."


def _tokens(run: Run) -> set[str]:
    users = (run.kubeconfig or {}).get("users") or ()
    return {token for entry in users if (token := entry.get("user", {}).get("token"))}
