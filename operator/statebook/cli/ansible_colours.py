"""Gives recorded output the colours that Ansible would have given it. Records hold none."""

import re

from typer import style

_STARTS = {
    "ok: [": "green",
    "changed: [": "yellow",
    "skipping: ": "cyan",
    "included: ": "cyan",
    "...ignoring": "cyan",
    "fatal: [": "red",
    "failed: [": "red",
    "[ERROR]": "red",
    "ERROR!": "red",
    "[WARNING]": "bright_magenta",
    "[DEPRECATION WARNING]": "magenta",
}
_DIFF = {"+": "green", "-": "red", "@": "cyan"}
_COUNTS = {
    "ok": "green",
    "changed": "yellow",
    "unreachable": "bright_red",
    "failed": "red",
    "skipped": "cyan",
    "rescued": "green",
    "ignored": "bright_magenta",
}
_BANNER = re.compile(r"(PLAY|TASK|RUNNING HANDLER|NO MORE HOSTS LEFT)\b.* \*{3,}$")
_RECAP = re.compile(r"(\S+)( +: ok=\d+ +changed=\d+.*)")
_ASIDE = re.compile(r"\[\.\.\. [\d,]+ lines omitted \.\.\.\]|task path: .*|FAILED - RETRYING.*")


class Painter:
    """Takes the lines in order, because a result or a diff goes on over several."""

    def __init__(self) -> None:
        self._result: str | None = None
        self._in_diff = False

    def __call__(self, line: str) -> str:
        if _BANNER.match(line):
            self._result, self._in_diff = None, False
            title = line.rstrip("*")
            return style(title, bold=True) + style(line[len(title) :], dim=True)
        if start := next((each for each in _STARTS if line.startswith(each)), None):
            unreachable = start == "fatal: [" and "]: UNREACHABLE!" in line
            self._result, self._in_diff = "bright_red" if unreachable else _STARTS[start], False
        elif line.startswith("--- before"):
            self._result, self._in_diff = None, True
        elif _ASIDE.fullmatch(line):
            return style(line, dim=True)
        elif not self._in_diff and (recap := _RECAP.fullmatch(line)):
            return _recap(*recap.groups())
        if self._in_diff:
            return paint_diff(line)
        return style(line, fg=self._result) if line and self._result else line


def paint_diff(line: str) -> str:
    return style(line, fg=_DIFF[line[0]]) if line[:1] in _DIFF else line


def paint_counts(text: str) -> str:
    """Each `name=N` that is not zero."""
    counts = rf"\b({'|'.join(_COUNTS)})=[1-9]\d*"
    return re.sub(counts, lambda found: style(found[0], fg=_COUNTS[found[1]]), text)


def _recap(host: str, counts: str) -> str:
    failed = re.search(r"(failed|unreachable)=[1-9]", counts)
    colour = "red" if failed else "yellow" if re.search(r"changed=[1-9]", counts) else "green"
    return style(host, fg=colour) + paint_counts(counts)
