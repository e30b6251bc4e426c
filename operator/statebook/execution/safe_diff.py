"""Masks a diff, which can show what no run is told: the value that a Secret had before.

1. Mask the values that the run knows, and then whatever looks like a credential.
2. If an added line now has a mask, any removed line of that file or object may hold that secret's
   former value. Hide them.
"""

import re

from statebook.execution.redaction import MASK, Redactor

_NAME = r"(?:pass(?:word|wd|phrase)|requirepass|secret|token|(?:api|access|private|secret)_?key)"
_VALUE = r"(?![ \t\"']*(?:\*{8}|(?:true|false|yes|no|null)\b|[{\[]?[\r\n]|[{\[]?\Z))[^\r\n]+"
_CREDENTIALS = [
    re.compile(pattern, re.IGNORECASE | re.MULTILINE)
    for pattern in (
        rf"({_NAME}[\"']?[ \t]{{0,40}}[:=][ \t]*+){_VALUE}",
        rf"^([-+ ][ \t]*+[\w.-]{{0,60}}{_NAME}[ \t]++)(?![:=]){_VALUE}",
        r"(://[^\s:/@]{0,200}:)[^\s/@]{1,200}(?=@)",
        r"()\$\w{1,8}\$[\w$./=,+]{20,}",  # as from password_hash
    )
]
_HEADERS = ("--- before", "+++ after")
_NEXT_FILE = re.compile(r"^(?=--- before.*\n\+\+\+ after)", re.MULTILINE)
_HIDDEN_KEY = re.compile(r"""-\s*("[\w./-]+": "\*{8}",?|[\w./-]+: '\*{8}')\s*""")
"""In the diff of a Secret itself, as JSON or YAML."""


async def safe_diff(text: str, redactor: Redactor) -> str:
    text = await redactor.mask_long(text)
    for pattern in _CREDENTIALS:
        text = pattern.sub(rf"\1{MASK}", text)
    return "".join(map(_without_former_values, _NEXT_FILE.split(text)))


def _without_former_values(text: str) -> str:
    lines = _without_private_keys(text.splitlines(keepends=True))
    added = [line[1:] for line in lines if _is("+", line) and MASK in line][:100]
    return "".join(_hidden(line, added) if added and _is("-", line) else line for line in lines)


def _is(sign: str, line: str) -> bool:
    return line.startswith(sign) and not line.startswith(_HEADERS)


def _hidden(line: str, added: list[str]) -> str:
    """Keeps what surrounds the secret in the line that replaces it."""
    if _HIDDEN_KEY.fullmatch(line):
        return line
    before = max((new.partition(MASK)[0] for new in added), key=lambda b: _fit(line, b))
    before = before if _fit(line, before) else ""
    ends = (new.rpartition(MASK)[2].rstrip("\r\n") for new in added if new.startswith(before))
    after = next((end for end in ends if before and line.rstrip("\r\n").endswith(end)), "")
    return f"-{before}{MASK}{after}{_ending(line)}"


def _fit(line: str, start: str) -> int:
    return len(start) if line.startswith(start, 1) else 0


def _ending(line: str) -> str:
    return line[len(line.rstrip("\r\n")) :]


def _without_private_keys(lines: list[str]) -> list[str]:
    shown, inside = [], False
    for line in lines:
        if is_edge := "PRIVATE KEY-----" in line:
            inside = "-----END" not in line
        shown.append(f"{line[0]}{MASK}{_ending(line)}" if inside and not is_edge else line)
    return shown
