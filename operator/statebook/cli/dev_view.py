"""What `statebook dev` shows: a live table under the log, or plain lines off a terminal."""

import contextlib
from collections.abc import Iterable
from typing import NamedTuple, Self

from rich.console import Console, Group
from rich.live import Live
from rich.table import Table
from rich.text import Text

from statebook.config.watch import Watch
from statebook.errors import StatebookError
from statebook.local.api import Object
from statebook.local.client import Client
from statebook.testing.conditions import condition, is_ready, label, state
from statebook.triage.explain import printable
from statebook.triage.runs.scene import Scene

COLOURS = {"Ready": "green", "Pending": "yellow", "Error": "red", "Stalled": "bold red"}


class Row(NamedTuple):
    state: str
    health: str
    message: str


def rows(client: Client, watches: Iterable[Watch]) -> dict[str, Row]:
    found: dict[str, Row] = {}
    for watch in watches:
        with contextlib.suppress(StatebookError):  # the operator reports a missing CRD
            objects = client.list(f"{watch.kind}.{watch.group}", selector=watch.selector)
            found |= {label(obj): _row(obj) for obj in objects}
    return found


def _row(obj: Object) -> Row:
    ready, stalled = condition(obj, "Ready") or {}, condition(obj, "Stalled")
    if is_ready(obj):
        health, source = "Ready", condition(obj, "State") or {}
    elif stalled:
        health, source = "Stalled", stalled
    else:
        health, source = "Error" if ready.get("reason") == "Error" else "Pending", ready
    message, run = source.get("message", ""), Scene(obj).running
    # Ready has no room for it beside a playbook's message, or the failure that is being retried.
    if run and run.task and not stalled and run.id not in message:
        message = f"Run {run.id} is in {run.task}. {message}".strip()
    return Row(state(obj) or "-", health, printable(message))


class View:
    def __init__(self, footer: str) -> None:
        self._footer = footer
        self._console = Console()
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._rows: dict[str, Row] = {}
        self._size = (0, 0)

    def __enter__(self) -> Self:
        if self._console.is_interactive:
            self._live.start()
        else:
            self.say(self._footer)
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def say(self, text: str) -> None:
        if self._console.is_interactive:
            self._console.print(Text.from_ansi(text), soft_wrap=True)
        else:
            print(text, flush=True)

    def show(self, now: dict[str, Row]) -> None:
        before, self._rows = self._rows, now
        if not self._console.is_interactive:
            for name, row in now.items():
                if before.get(name) != row:
                    self.say(f"{name}  {'  '.join(row)}".rstrip())
            for name in sorted(before.keys() - now.keys()):
                self.say(f"{name}  gone")
        elif (now, self._console.size) != (before, self._size):
            self._size = self._console.size
            self._live.update(Group(self._table(), Text(self._footer, "dim")), refresh=True)

    def _table(self) -> Table:
        """If not every object fits in half the screen, those that are not Ready go first."""
        shown = list(self._rows.items())
        room = max(self._console.height // 2 - 6, 3)
        table = Table("Object", "State", "Health", "Message", expand=True)
        if len(shown) > room:
            table.caption = f"and {len(shown) - room} more"
            shown = sorted(shown, key=lambda item: item[1].health == "Ready")[:room]
        elif not shown:
            table.caption = "No objects yet. Put one in samples/, or apply one with kubectl."
        for column in table.columns[:3]:
            column.no_wrap = True
        table.columns[3].ratio, table.columns[3].overflow = 1, "fold"
        for name, row in shown:
            health = Text(row.health, COLOURS[row.health])
            table.add_row(Text(name), Text(row.state), health, Text(row.message))
        return table
