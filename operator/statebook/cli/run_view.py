"""How runs are shown: in colour on a terminal, and as plain text anywhere else.

Anyone who can edit a record or a status chooses this text, so all of it passes `printable`.
"""

import os
import re
import shutil
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import typer
from typer import style

from statebook.cli.ansible_colours import Painter, paint_counts, paint_diff
from statebook.cli.plan_layout import gap_lines, host_lines, one_line, task_lines
from statebook.history.playbook_run import PlaybookRun, RunResult, RunStatus, encode
from statebook.history.text import printable
from statebook.lifecycle.durations import LONGEST, format_duration, format_time

_RESULTS = {
    RunResult.RUNNING: "cyan",
    RunResult.SUCCEEDED: "green",
    RunResult.FAILED: "red",
    RunResult.CANCELLED: "magenta",
    RunResult.INTERRUPTED: "magenta",
}
_MOST = 100_000

Cell = tuple[str, str | None]
"""A text and its colour."""


class RunView:
    def __init__(self) -> None:
        self._terminal = sys.stdout.isatty()
        wanted = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._colour = self._terminal and wanted
        self._paint = Painter()
        self._shown: dict[str, int] = {}
        """How many lines of each run's output."""
        self._previews: set[str] = set()

    def say(self, text: str) -> None:
        self._print(printable(text, _MOST))

    def note(self, text: str) -> None:
        typer.echo(printable(text, _MOST), err=True)

    def lines(self, lines: Iterable[str]) -> None:
        """They are printable already, and may be coloured."""
        self._print("\n".join(lines))

    def table(self, runs: Sequence[PlaybookRun]) -> None:
        titles = ("RUN", "AGE", "STATE", "REASON", "RESULT", "CHANGED", "DURATION", "DETAIL")
        self._columns(titles, [_row(run) for run in runs])

    def heading(self, run: PlaybookRun) -> None:
        spec = run.spec
        if spec.preview:
            self._previews.add(spec.id)
        title = one_line(f"{self._name(spec.id)} of {spec.object.kind} {spec.object.name}")
        why = f"{spec.state}, {spec.reason}, started {format_time(spec.started_at, 'seconds')}"
        why += f", for plan {spec.plan}" if spec.plan else ""
        self._print(f"{style(title, bold=True)}: {one_line(why)}")
        if spec.preview:
            self._print('In check mode: "changed" means that a real run would change it.')
        for child in spec.drifted:
            self._print(style(f"Drift: {one_line(child)}", fg="yellow"))

    def output(self, run: PlaybookRun) -> None:
        """Only the lines that earlier versions of this record lacked."""
        if run.spec.id not in self._shown:
            self.heading(run)
        shown, output = self._shown.get(run.spec.id, 0), run.status.output
        if lines := output.since(shown):
            self._print("\n".join(map(self._paint, "\n".join(lines).split("\n"))))
        self._shown[run.spec.id] = max(shown, output.length)

    def changes(self, status: RunStatus) -> None:
        for task in status.tasks:
            colour = "yellow" if task.status == "changed" else "red"
            what = style(one_line(f"{task.status}: [{task.host}] {task.name}"), fg=colour)
            place = one_line(task.place + (", ignored or rescued" if task.ignored else ""))
            self._print(f"\n{what}  {style(place, dim=True)}")
            for line in task.message.splitlines():
                self._print(style(line, fg=colour))
            for line in task.diff.rstrip("\n").splitlines():
                self._print(paint_diff(line))
        if status.omitted_tasks:
            self._print(f"\n{status.omitted_tasks:,} more are not in the record.")
        self._print("" if status.tasks else "\nNo task changed anything or failed.\n")

    def planned(self, status: RunStatus) -> None:
        lines = [*task_lines(status), *host_lines(status), *gap_lines(status)]
        self.lines([*(lines or ["", "No task would change anything."]), ""])

    def slowest(self, status: RunStatus, count: int) -> None:
        rows: list[list[Cell]] = [
            [(_duration(task.seconds), "cyan"), (task.name, None), (task.place, None)]
            for task in status.timings[:count]
        ]
        self._print("")
        self._columns(("DURATION", "TASK", "PLACE"), rows)
        self._print("")

    def result(self, run_id: str | None, status: RunStatus) -> None:
        name = one_line(self._name(run_id)) if run_id else "The run"
        word = style(status.result.value, fg=_RESULTS[status.result], bold=True)
        took = f" after {_duration(status.seconds)}" if status.seconds else ""
        counts = " ".join(f"{key}={n}" for key, n in vars(status.counts).items() if n)
        self._print(f"{name}: {word}{took}" + (f" ({paint_counts(counts)})" if counts else ""))
        if status.message:
            self.say(status.message)
        if status.task and status.task not in status.message:
            going = status.result is RunResult.RUNNING
            self.say(f"It {'is' if going else 'was'} in {status.task}.")

    def _name(self, run_id: str) -> str:
        return f"{'Preview' if run_id in self._previews else 'Run'} {run_id}"

    def _columns(self, titles: Sequence[str], rows: Sequence[Sequence[Cell]]) -> None:
        """As kubectl lays them out. On a terminal, the last is cut to fit."""
        table = [[(title, None) for title in titles], *rows]
        cells = [[(one_line(text), colour) for text, colour in row] for row in table]
        widths = [max(len(row[n][0]) for row in cells) + 3 for n in range(len(titles) - 1)]
        room = max(shutil.get_terminal_size().columns - sum(widths), 20)
        for row in cells:
            *first, (last, colour) = row
            if self._terminal and len(last) > room:
                last = f"{last[: room - 3]}..."
            paint = partial(style, bold=row is cells[0] or None)
            parts = [
                paint(text, fg=fg) + " " * (width - len(text))
                for (text, fg), width in zip(first, widths, strict=True)
            ]
            line = "".join(parts) + (paint(last, fg=colour) if last else "")
            self._print(line.rstrip())

    def _print(self, text: str) -> None:
        typer.echo(text, color=self._colour)


def as_json(run: PlaybookRun) -> dict[str, Any]:
    """The record's `spec` and `status` in one mapping, with `timings` unpacked and no `output`."""
    seconds = run.status.seconds if _is_duration(run.status.seconds) else 0
    stored = encode(replace(run, status=replace(run.status, seconds=seconds)), "", "")
    fields: dict[str, Any] = stored["spec"] | stored["status"]
    fields.pop("output", None)
    fields.pop("hostNames", None)
    for task, shown in zip(run.status.tasks, fields.get("tasks", ()), strict=True):
        if shown.pop("hostSet", None):
            shown["hosts"] = run.status.hosts_of(task)
    timings = [vars(task) for task in run.status.timings if _is_duration(task.seconds)]
    return fields | {"timings": timings}


def _row(run: PlaybookRun) -> list[Cell]:
    spec, status = run.spec, run.status
    changes = dict.fromkeys(task.name for task in status.tasks if task.status == "changed")
    # The cause comes last in a message, so its file and line make way for it.
    trouble = re.sub(r'" \([^()]+:\d+\)', '"', status.message or status.task, count=1)
    return [
        (spec.id, None),
        (_age(time.time() - spec.started_at), None),
        (spec.state, None),
        (f"{spec.reason} (preview)", "cyan") if spec.preview else (spec.reason, None),
        (status.result.value, _RESULTS[status.result]),
        (str(status.counts.changed), "yellow" if status.counts.changed else None),
        (_duration(status.seconds), None),
        (trouble or "; ".join(spec.drifted or changes), None),
    ]


def _age(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * size:
            return f"{int(seconds // size)}{unit}"
    return f"{max(int(seconds), 0)}s"


def _duration(seconds: float) -> str:
    if 1 <= seconds < 10:
        return f"{seconds:.1f}s"
    return format_duration(seconds) if _is_duration(seconds) else "?"


def _is_duration(seconds: float) -> bool:
    """An edited record may hold any number, even NaN."""
    return 0 <= seconds <= LONGEST
