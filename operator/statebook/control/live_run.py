"""One run as people see it while it goes on, and their way of stopping it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import replace

from statebook.execution.events import RECORDED_VARIABLE, Event
from statebook.execution.run import Run
from statebook.history.findings import Examiner
from statebook.history.playbook_run import FOLLOW_EVERY, PlaybookRun, RunResult, RunSpec
from statebook.history.progress import Progress
from statebook.history.recording import Recording
from statebook.lifecycle.changes.values import Findings

_QUIET_AT_MOST = 10.0
"""A silent run is written too, so that its record's duration keeps up."""


class LiveRun:
    def __init__(
        self, spec: RunSpec, diff: bool, store: Callable[[PlaybookRun], None] | None
    ) -> None:
        """Without `store`, nothing of the output is kept."""
        self.spec, self.progress = spec, Progress()
        self.cancelled = asyncio.Event()
        self._diff, self._store = diff or spec.preview, store
        self._examiner = Examiner()
        self._recording = Recording(spec, self.progress) if store else None
        self._started, self._has_news, self._ended = time.monotonic(), True, False
        self._published = 0.0
        self._timer: asyncio.TimerHandle | None = None
        if store:
            self._publish_later()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def watching(self, run: Run, verbosity: int) -> Run:
        """The run to hand to the runner."""

        def on_event(event: Event) -> None:
            self.progress.see(event)
            if self.spec.preview:
                self._examiner.see(event)
            if self._recording:
                self._recording.see(event)
                self._has_news = True
            run.on_event(event)

        louder = ["-" + "v" * verbosity] if verbosity else []
        recorded = {RECORDED_VARIABLE: "1"} if self._recording else {}
        return replace(
            run,
            on_event=on_event,
            cancelled=self.cancelled,
            diff=run.diff or self._diff,
            environment={**run.environment, **recorded},
            arguments=(*louder, *run.arguments),
        )

    def next_playbook(self, state: str) -> None:
        """Before each playbook of a preview."""
        self._examiner.next_playbook(state)
        self.progress.next_playbook()
        if self._recording:
            self._recording.next_playbook(state)

    def findings(self, incomplete: str | None) -> Findings:
        return self._examiner.findings(incomplete)

    def ended_with(self, error: str | None, cancelled: bool) -> None:
        failed = RunResult.CANCELLED if cancelled else RunResult.FAILED
        self.end(failed if error else RunResult.SUCCEEDED, error or "")

    def end(self, result: RunResult, message: str = "") -> None:
        """Only the first call counts."""
        if self._timer:
            self._timer.cancel()
        if not self._ended:
            self._ended = True
            self._publish(result, message)

    def _publish_later(self) -> None:
        self._timer = asyncio.get_running_loop().call_later(FOLLOW_EVERY, self._publish_news)

    def _publish_news(self) -> None:
        self._publish_later()
        if self._has_news or self.seconds - self._published >= _QUIET_AT_MOST:
            self._has_news, self._published = False, self.seconds
            self._publish(RunResult.RUNNING)

    def _publish(self, result: RunResult, message: str = "") -> None:
        if self._recording and self._store:
            self._store(self._recording.record(result, self.seconds, message))
