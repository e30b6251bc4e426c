"""What `statebook logs` makes of a record, on a terminal and off it."""

import sys

import pytest
from rich.text import Text
from typer import style

from statebook.cli.ansible_colours import Painter
from statebook.cli.dev_view import _row
from statebook.cli.run_view import RunView
from statebook.history.playbook_run import PlaybookRun, RunResult, RunStatus, TaskTime, Transcript
from tests.history.records import spec

LINES = [
    ("ok: [web1]", "green"),
    ("--- before: site.conf", "red"),
    ("+++ after: site.conf", "green"),
    ("@@ -1 +1 @@", "cyan"),
    (" - an item that stays", None),
    ("-port 80", "red"),
    ("+port 81", "green"),
    ("changed: [web1] => {", "yellow"),
    ("- not a diff", "yellow"),
    ("skipping: [web2]", "cyan"),
    ("fatal: [web3]: UNREACHABLE! => {}", "bright_red"),
    ("fatal: [web4]: FAILED! => {}", "red"),
    ("[WARNING]: careful", "bright_magenta"),
]


def run(**status):
    return PlaybookRun(spec("0a"), RunStatus(RunResult.RUNNING, **status))


def test_results_diffs_and_the_recap_have_ansibles_colours():
    paint = Painter()
    assert [paint(line) for line, _ in LINES] == [
        style(line, fg=colour) if colour else line for line, colour in LINES
    ]
    paint("PLAY RECAP ****")
    recap = "web1   : ok=2    changed=1    unreachable=0    failed=0"
    assert paint(recap).startswith(style("web1", fg="yellow"))
    assert Text.from_ansi(paint(recap)).plain == recap
    assert paint(recap).endswith("failed=0")


@pytest.mark.parametrize(
    ("terminal", "no_color", "coloured"), [(True, "", True), (True, "1", False), (False, "", False)]
)
def test_only_a_terminal_gets_colour(capsys, monkeypatch, terminal, no_color, coloured):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: terminal)
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setenv("TERM", "xterm")
    RunView().output(run(output=Transcript(("ok: [web1]",))))
    assert ("\x1b" in capsys.readouterr().out) == coloured


def test_each_line_is_printed_once_even_if_the_middle_is_cut_meanwhile(capsys):
    view, early, late = RunView(), Transcript(("1",), 0, ("2",)), Transcript(("1",), 3, ("5",))
    for output in (early, early, late, early, late):
        view.output(run(output=output))
    assert capsys.readouterr().out.splitlines()[1:] == ["1", "2", "[... 2 lines omitted ...]", "5"]


def test_an_edited_record_keeps_to_its_row(capsys):
    edited = run(message="a\nb", seconds=-1, timings=(TaskTime("c\nd", "", float("nan")),))
    RunView().table([edited])
    RunView().slowest(edited.status, 1)
    rows = [line.split() for line in capsys.readouterr().out.splitlines() if line]
    assert (rows[1][-3:], rows[3]) == (["?", "a", "b"], ["?", "c", "d"])


def test_dev_shows_the_task_of_a_retry_beside_the_failure():
    running = {"id": "0a", "state": "Initial", "reason": "Retry", "inputs": {"generation": 1}}
    running |= {"startedAt": "2020-01-01T00:00:00Z", "task": 'task "Wait"'}
    ready = {"type": "Ready", "status": "False", "reason": "Error", "message": "No room."}
    status = {"statebook": {"version": 1, "state": "Initial", "running": running}}
    row = _row({"metadata": {"generation": 1}, "status": status | {"conditions": [ready]}})
    assert row.message == 'Run 0a is in task "Wait". No room.'
