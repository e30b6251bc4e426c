"""Remembers answers that Ansible works out again for each task on each host.

Each depends on its arguments alone, and is Ansible's own answer from the first time.
"""

import argparse
import functools
import sys
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ansible.executor import module_common
from ansible.plugins.connection import ConnectionBase, ssh

from statebook.execution.hooks import around
from statebook.execution.warm.internals.speedups import speedup

_Call = tuple[tuple[Any, ...], tuple[tuple[str, Any], ...]]
"""Its positional and its named arguments."""
_NEEDS = {
    "ansible.executor.module_common:NEW_STYLE_PYTHON_MODULE_RE.search": "",
    "ansible.executor.module_common:_CachedModule.load": "path",
    "ansible.executor.module_common:_find_module_utils": ".zip_data .to_text",
}
_PARSER_NEEDS = {
    "ansible.plugins.connection:ConnectionBase._split_ssh_args": "argstring",
    "ansible.plugins.connection.ssh:Connection.__init__": ".argparse .ArgumentParser ._tty_parser",
    "ansible.plugins.connection.ssh:Connection._is_tty_requested": ".parse_known_args",
}


@speedup("quick payload wrappers", _NEEDS, since=(2, 19))
def wrap_quickly(module_paths: Iterable[str]) -> None:
    """Ansible searches a module's source for its style, and its archive for text to escape."""
    search = functools.lru_cache(1024)(module_common.NEW_STYLE_PYTHON_MODULE_RE.search)
    for path in module_paths:
        search(Path(path).read_bytes())
    module_common.NEW_STYLE_PYTHON_MODULE_RE = SimpleNamespace(search=search)

    @around(module_common._CachedModule, "load")
    def load(normal: Any, path: str) -> Any:
        cached = normal(path)
        object.__setattr__(cached, "zip_data", _Base64(cached.zip_data, "ascii"))
        return cached


class _Base64(str):
    def __repr__(self) -> str:
        return f"'{self}'"


@speedup("one parser of ssh_args", _PARSER_NEEDS, since=(2, 19))
def parse_ssh_args_once() -> None:
    """Each connection builds a parser to look for `-t`, and asks it several times."""
    stand_in = SimpleNamespace(**{**vars(argparse), "ArgumentParser": _Parser})
    split = functools.lru_cache(64)(ConnectionBase._split_ssh_args)
    ConnectionBase._split_ssh_args = staticmethod(lambda argstring: [*split(argstring)])

    @around(ConnectionBase, "__init__")
    def connect(normal: Any, connection: Any, *args: Any, **kwargs: Any) -> None:
        module = sys.modules.get(type(connection).__module__)
        if getattr(module, "__file__", None) == ssh.__file__:
            vars(module)["argparse"] = stand_in
        normal(connection, *args, **kwargs)


class _Parser:
    """Notes how a parser is to be built. Releases of Ansible differ in that."""

    def __init__(self, *args: Any, **named: Any) -> None:
        self._calls: tuple[_Call, ...] = ((args, (*named.items(),)),)

    def add_argument(self, *args: Any, **named: Any) -> None:
        self._calls += ((args, (*named.items(),)),)

    def parse_known_args(self, words: list[str]) -> tuple[argparse.Namespace, list[str]]:
        return _parse(self._calls, tuple(words))


@functools.cache
def _parse(
    calls: tuple[_Call, ...], words: tuple[str, ...]
) -> tuple[argparse.Namespace, list[str]]:
    (args, named), *arguments = calls
    parser = argparse.ArgumentParser(*args, **dict(named))
    for args, named in arguments:
        parser.add_argument(*args, **dict(named))
    return parser.parse_known_args(words)
