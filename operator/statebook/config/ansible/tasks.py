"""What a task says, whichever of Ansible's forms it is written in."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from statebook.config.files.mistakes import Place, shown

FREE_FORM = "_raw_params"
"""Ansible's name for the argument that has none, as in `include_tasks: setup.yml`."""
COMMANDS = ("command", "shell", "script", "raw")

_TASK_LISTS = ("pre_tasks", "tasks", "post_tasks", "handlers", "block", "rescue", "always")
_KEYWORD = re.compile(
    r"(become|delegate|ignore|loop|with)(_\w+)?|(changed_|failed_)?when|any_errors_fatal|args|async"
    r"|check_mode|collections|connection|debugger|delay|diff|environment|listen|module_defaults"
    r"|name|no_log|notify|poll|port|register|remote_user|retries|run_once|tags|throttle|timeout"
    r"|until|vars"
)
_JINJA = re.compile(r"\{[{%](.*?)[%}]\}", re.DOTALL)
_WORD = re.compile(r"""(?:\{\{.*?\}\}|"[^"]*"|'[^']*'|\S)+""", re.DOTALL)


@dataclass(frozen=True)
class Task:
    """Also a play or a block, without its tasks: then `action` is empty."""

    file: Path
    line: int
    action: str
    args: Mapping[str, Any]
    keywords: Mapping[str, Any]
    conditional: bool = False

    @property
    def where(self) -> str:
        return f"{shown(self.file)}:{self.line}"

    @property
    def module(self) -> str:
        """Without its collection."""
        return self.action.rpartition(".")[2]

    @property
    def facts(self) -> Mapping[str, Any]:
        return self.args if self.module == "set_fact" else {}

    @property
    def vars(self) -> Mapping[str, Any]:
        written = self.keywords.get("vars")
        return written if isinstance(written, dict) else {}

    @property
    def templates(self) -> list[str]:
        values = texts([self.args, self.vars, self.keywords.get("loop")])
        return [text for text in values if "{{" in text or "{%" in text]

    @property
    def expressions(self) -> list[str]:
        """Its conditions, and what stands between Jinja's braces in its values."""
        conditions = [self.keywords.get(key) for key in ("when", "failed_when", "changed_when")]
        return [*texts(conditions), *(e for text in self.templates for e in _JINJA.findall(text))]

    @property
    def command(self) -> str:
        parts = texts([self.args.get(key) for key in (FREE_FORM, "cmd", "argv")])
        return " ".join(parts) if self.module in COMMANDS else ""

    @property
    def loop(self) -> dict[str, list[Any]]:
        """The loop's variable with what it loops over, or nothing."""
        over = [v for k, v in self.keywords.items() if k == "loop" or k.startswith("with_")]
        control = self.keywords.get("loop_control")
        name = control.get("loop_var") if isinstance(control, dict) else None
        return {str(name or "item"): over} if over else {}


def is_false(value: Any) -> bool:
    """In any of Ansible's spellings. A template is not."""
    return str(value).lower() in ("false", "no", "off", "n", "f", "0")


def is_task_list(value: Any) -> bool:
    """A playbook is one too."""
    return isinstance(value, list) and all(isinstance(item, dict) for item in value)


def read_tasks(items: list[dict[str, Any]], place: Place) -> Iterator[Task]:
    """Ansible's own parser is not used, as importing it would slow the operator's start."""
    for n, item in enumerate(items):
        nested = [key for key in _TASK_LISTS if is_task_list(item.get(key))]
        keywords = {key: value for key, value in item.items() if key not in nested}
        action, args = ("", {}) if nested or "hosts" in item else _action(item)
        yield Task(place.mistakes.file, (place / n).line, action, args, keywords)
        for key in nested:
            yield from read_tasks(item[key], place / n / key)


def _action(task: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    action = next((key for key in task if not _KEYWORD.fullmatch(key)), "")
    value, extra = task.get(action), task.get("args")
    args = dict(extra) if isinstance(extra, dict) else {}
    if action in ("action", "local_action"):
        if isinstance(value, dict):
            inner = value.get("args")
            args |= value | (inner if isinstance(inner, dict) else {})
            value = args.pop("module", "")
        action, value = [*str(value).split(maxsplit=1), "", ""][:2]
    if isinstance(value, str):
        value = _key_values(value, is_command=action.rpartition(".")[2] in COMMANDS)
    return action, args | (value if isinstance(value, dict) else {})


def _key_values(text: str, is_command: bool) -> dict[str, str]:
    """`src=a dest=b`. In a command, most such words are the command's own."""
    args, rest = {}, []
    for word in words(text):
        pair = re.fullmatch(r"(\w+)=(.*)", word, re.DOTALL)
        if pair and (not is_command or pair[1] in ("chdir", "creates", "removes", "executable")):
            args[pair[1]] = pair[2].strip("'\"")
        else:
            rest.append(word)
    return args | {FREE_FORM: " ".join(rest)} if rest else args


def words(text: str) -> list[str]:
    """Splits at spaces, except within quotes and Jinja expressions."""
    return _WORD.findall(text)


def texts(value: Any) -> Iterator[str]:
    """Every string in a value, at any depth."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from texts(item)
