"""Lays a preview out for a person: its tasks, what each host would get, and what is not known.

Text from the cluster is printable and indented, so it cannot pass for a line of the summary.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from typer import style

from statebook.cli.ansible_colours import paint_diff
from statebook.history.playbook_run import RunStatus, TaskRecord
from statebook.history.preview_tasks import MOST_HOSTS
from statebook.history.text import printable
from statebook.lifecycle.changes.values import Findings

_LOCAL = {"localhost", ""}
_NUMBERED = re.compile(r"(.*?)([0-9]{1,9})(\D*)")
_SHORTEST_RANGE = 4
_MARKS = {
    "failed": ("x", "red"),
    "really ran": ("!", "bright_magenta"),
    "to change": ("~", "yellow"),
    "not tried": ("?", "cyan"),
}
"""A task with several outcomes gets the first of these."""


def outcomes(task: TaskRecord) -> list[str]:
    applies = {
        "failed": task.status in ("failed", "unreachable"),
        "really ran": task.really_ran,
        "to change": task.status == "changed",
        "not tried": task.unchecked,
    }
    return [name for name in _MARKS if applies[name]]


def task_lines(status: RunStatus, only_host: str | None = None) -> Iterator[str]:
    tasks = [t for t in status.tasks if only_host is None or only_host in status.hosts_of(t)]
    name_hosts = only_host is None and not _is_local(status)
    for state, in_state in groupby(tasks, lambda task: task.state):
        yield from ("", style(one_line(state), bold=True))
        # Hosts report in any order, and in batches, so one task's entries may lie apart.
        by_task = defaultdict(list)
        for task in in_state:
            by_task[task.name, task.place].append(task)
        for (name, place), entries in by_task.items():
            found = {outcome for entry in entries for outcome in outcomes(entry)}
            mark, colour = next((_MARKS[each] for each in _MARKS if each in found), (" ", None))
            title = style(f"{mark} {one_line(name)}", fg=colour, bold=True)
            yield f"  {title}  {style(one_line(place), dim=True)}"
            for entry in sorted(entries, key=lambda each: _in_order(status.hosts_of(each))):
                yield from _entry(entry, _hosts(status, entry) if name_hosts else "")


def _entry(task: TaskRecord, hosts: str) -> Iterator[str]:
    indent = " " * (6 if hosts else 4)
    if hosts:
        yield f"    {style(f'on {hosts}', bold=True)}"
    yield from (indent + line for line in _details(task))


def _details(task: TaskRecord) -> Iterator[str]:
    found = outcomes(task)
    colour = _MARKS[found[0]][1] if found else None
    if task.really_ran:
        effect = ", and reported a change" if task.status == "changed" else ""
        yield style(f"Really ran, with `check_mode: false`{effect}.", fg=_MARKS["really ran"][1])
    if "failed" in found:
        what = "Unreachable" if task.status == "unreachable" else "Failed"
        yield style(f"{what}, and the playbook went on:" if task.ignored else f"{what}:", fg=colour)
    if task.unchecked:
        what = "Not tried" if task.status == "skipped" else "Not all items were tried"
        yield style(f"{what}: a real run may do more here.", fg=_MARKS["not tried"][1])
    # Of a task that was skipped or only ran, Ansible's message adds nothing.
    if "failed" in found or (task.status == "changed" and not task.diff):
        yield from task.message.splitlines()
    if task.items:
        yield f"Items: {', '.join(map(one_line, task.items))}"
    yield from (paint_diff(line) for line in task.diff.splitlines() if line)
    if task.abridged:
        cut = "The rest is" if task.diff or task.items else "The details are"
        yield style(f"{cut} not in the record, and may differ between hosts.", fg="red")
    elif found == ["to change"] and not task.diff:
        yield style("Would change something, and shows no diff.", dim=True)


def host_lines(status: RunStatus) -> Iterator[str]:
    """Hosts with the same counts share a line."""
    if _is_local(status):
        return
    entries: dict[str, list[int]] = {host: [] for host in status.host_names}
    for number, task in enumerate(status.tasks):
        for host in filter(None, status.hosts_of(task)):
            entries.setdefault(host, []).append(number)
    alike = defaultdict(list)
    for host in _sorted(entries):
        counts = Counter(each for n in entries[host] for each in outcomes(status.tasks[n]))
        told = ", ".join(f"{counts[each]} {each}" for each in _MARKS if counts[each])
        alike[told or ("not in the record" if status.omitted_tasks else "no change")].append(host)
    yield from ("", style("Hosts", bold=True))
    for told, hosts in alike.items():
        yield f"  {fold(hosts)}: {told}"


def summary_lines(findings: Findings, status: RunStatus | None, children: int) -> Iterator[str]:
    """The counts are the status's, so they hold even where the record is cut or missing."""
    if findings.changed:
        headline = style(f"{_count(findings.changed, 'change')}.", fg="yellow", bold=True)
    elif findings.nothing_to_do and not children:
        headline = style("No changes.", fg="green", bold=True)
    else:
        headline = style("No change was seen.", bold=True)
    counted = findings.changed or findings.unchecked or findings.really_ran or findings.failed
    several = counted and status and not _is_local(status)
    yield from ("", headline + (" Here a task counts once for each host." if several else ""))
    if children:
        which = "child, which is" if children == 1 else f"{children} children, which are"
        yield style(f"The object goes, and so may its {which} not listed here.", fg="yellow")
    if findings.unchecked:
        count = _count(findings.unchecked, "task")
        yield style(f"? Check mode could not try {count}, so more may change.", fg="cyan")
    if findings.really_ran:
        count = _count(findings.really_ran, "task")
        warning = f"! {count} really ran. Only writes to the cluster were held back."
        yield style(warning, fg="bright_magenta")
    if findings.failed and not findings.incomplete:
        count = _count(findings.failed, "task")
        yield style(f"x {count} failed in check mode, and may do more in a real run.", fg="red")
    if findings.incomplete:
        yield style("x Incomplete: a real run may go further, and change more.", fg="red")
        yield from (f"    {line}" for line in printable(findings.incomplete, 4000).splitlines())
    if status:
        yield from gap_lines(status)


def gap_lines(status: RunStatus) -> list[str]:
    return [style(line, fg="red") for line in _gaps(status)]


def _gaps(status: RunStatus) -> Iterator[str]:
    if abridged := sum(task.results for task in status.tasks if task.abridged):
        yield f"The record was cut: it lacks details of {_count(abridged, 'result')}."
    if status.omitted_tasks:
        yield f"The record was cut: it lacks {_count(status.omitted_tasks, 'result')} altogether."
    if len(status.host_names) >= MOST_HOSTS:
        yield f"The record names only the first {MOST_HOSTS:,} hosts."


def fold(hosts: Iterable[str]) -> str:
    """Numbered hosts become a range, as in an inventory: web[01:20]. None is left out."""
    runs: list[list[str]] = []
    for host in _sorted(hosts):
        if runs and host == _successor(runs[-1][-1]):
            runs[-1].append(host)
        else:
            runs.append([host])
    return ", ".join(one_line(part) for run in runs for part in _as_range(run))


def _successor(host: str) -> str | None:
    found = _NUMBERED.fullmatch(host)
    return found and f"{found[1]}{int(found[2]) + 1:0{len(found[2])}}{found[3]}"


def _as_range(run: Sequence[str]) -> Sequence[str]:
    first, last = _NUMBERED.fullmatch(run[0]), _NUMBERED.fullmatch(run[-1])
    if not (first and last) or len(run) < _SHORTEST_RANGE:
        return run
    return [f"{first[1]}[{first[2]}:{last[2]}]{first[3]}"]


def _sorted(hosts: Iterable[str]) -> list[str]:
    return sorted(hosts, key=_position)


def _position(host: str) -> tuple[str, str, int]:
    found = _NUMBERED.fullmatch(host)
    return (found[1], found[3], int(found[2])) if found else (host, "", -1)


def _in_order(hosts: Iterable[str]) -> tuple[str, str, int]:
    return min(map(_position, hosts), default=("", "", -1))


def _hosts(status: RunStatus, task: TaskRecord) -> str:
    hosts = [host for host in status.hosts_of(task) if host]
    return fold(hosts) + (f" ({len(hosts):,} hosts)" if len(hosts) >= _SHORTEST_RANGE else "")


def _is_local(status: RunStatus) -> bool:
    return {*status.host_names, *(task.host for task in status.tasks)} <= _LOCAL


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str) -> str:
    return printable(" ".join(text.split()), 400)
