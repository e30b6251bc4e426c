"""Lets `statebook run` take the command line of `ansible-operator run`."""

import os
import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from typer.core import TyperCommand

from statebook.errors import ConfigError

IGNORED = "statebook.ignored_flags"
"""The key, in the context's `meta`, of the flags that were accepted and dropped."""

_RENAMED = {
    "--metrics-addr": "--metrics-bind-address",
    "--enable-leader-election": "--leader-elect",
}
_SWITCHES = ("--leader-elect", "--metrics-secure", "--metrics-require-rbac", "--inject-owner-ref")
_IDLE_SWITCHES = ("--enable-http2", "--zap-devel", "--verbose")
_IDLE_OPTIONS = (
    "--proxy-port",
    "--leader-elect-resource-lock",
    "--leader-elect-lease-duration",
    "--leader-elect-renew-deadline",
    "--zap-stacktrace-level",
    "--zap-time-encoding",
)
_TRANSLATED = {
    "--zap-encoder": ("--log-format", {"json": "json", "console": "text"}),
    "--zap-log-level": (
        "--log-level",
        {"debug": "debug", "info": "info", "error": "error", "panic": "error"},
    ),
}
_TRUTHS = dict.fromkeys(("1", "t", "true"), True) | dict.fromkeys(("0", "f", "false"), False)


class RunCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        with_value = {
            name
            for option in self.params
            if not getattr(option, "is_flag", False)
            for name in option.opts
        }
        ours, ctx.meta[IGNORED] = translate(args, with_value)
        return super().parse_args(ctx, ours)


def translate(args: list[str], with_value: set[str]) -> tuple[list[str], list[str]]:
    """Returns the arguments in our own spelling, and the flags that mean nothing here."""
    ours, ignored, words = [], [], iter(args)
    for word in words:
        written, equals, value = word.partition("=")
        flag = _RENAMED.get(written, written)
        if flag in _SWITCHES:
            on = _choice(flag, value, _TRUTHS) if equals else True
            ours.append(flag if on else flag.replace("--", "--no-", 1))
        elif flag in _IDLE_SWITCHES or flag in _IDLE_OPTIONS:
            ignored.append(flag)
            if flag in _IDLE_OPTIONS and not equals:
                _value(flag, words)
        elif flag in _TRANSLATED:
            own_flag, choices = _TRANSLATED[flag]
            value = value if equals else _value(flag, words)
            if flag == "--zap-log-level" and value.isdecimal():
                value = "debug" if value.strip("0") else "info"
            ours += [own_flag, _choice(flag, value, choices)]
        elif flag in with_value:
            ours += [flag, value if equals else _value(flag, words)]
        else:
            ours.append(word)
    return ours, list(dict.fromkeys(ignored))


def split_arguments(text: str) -> tuple[str, ...]:
    """A manifest's `args` keep the quotes that a shell would have taken off."""
    try:
        words = shlex.split(text)
        return tuple(shlex.split(words[0]) if len(words) == 1 and text[0] == "'" else words)
    except ValueError as error:
        raise ConfigError(f"--ansible-args: {error}; quote it as for a shell") from None


def set_search_path(variable: str, folders: str | None) -> None:
    """Runs start in the project's folder, which need not be the working one."""
    if folders:
        paths = (Path(part).expanduser().absolute() for part in folders.split(os.pathsep) if part)
        os.environ[variable] = os.pathsep.join(map(str, paths))


def _value(flag: str, words: Iterator[str]) -> str:
    if (value := next(words, None)) is None:
        raise ConfigError(f"{flag} needs a value")
    return value


def _choice(flag: str, value: str, choices: dict[str, Any]) -> Any:
    if value.lower() not in choices:
        raise ConfigError(f"{flag} cannot be {value!r}; choose from {', '.join(choices)}")
    return choices[value.lower()]
