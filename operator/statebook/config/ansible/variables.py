"""Works out what a name such as `{{ charts }}/web` may be, from the variables in a project.

Jinja is parsed and never run. Precedence is ignored, so a variable may have any value that it is
given anywhere. What only a run can know becomes `*`, as in a glob.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import islice, product
from typing import Any

import jinja2
from jinja2 import nodes

UNKNOWN = "*"
PLAYBOOK_DIR, ROLE_PATH = "<playbook_dir>", "<role_path>"
"""These stay symbols, since a folder's real name may hold anything that a glob or shell reads."""
MAX_VALUES = 1000

_parse = lru_cache(maxsize=256)(jinja2.Environment().parse)
_PASS_THROUGH = {"list", "flatten", "unique", "sort", "select", "reject", "dict2items", "first"}
_PASS_THROUGH |= {"string", "trim", "quote", "realpath", "normpath", "mandatory"}
"""Filters after which a value still names the same files."""


class Variables:
    def __init__(self, given: Mapping[str, Sequence[Any]], loop: Mapping[str, Any]) -> None:
        self._given = given
        self._known: dict[str, list[Any]] = {
            "playbook_dir": [PLAYBOOK_DIR],
            "role_path": [ROLE_PATH],
        }
        self._loop = loop

    def values(self, written: Any) -> list[Any]:
        """The strings and mappings that it may be or, if it is a list, hold."""
        try:
            return list(_flat(self._rendered(written)))
        except RecursionError:
            return [UNKNOWN]

    def _rendered(self, value: Any) -> list[Any]:
        if isinstance(value, list):
            return [list(_flat(each for item in value for each in self._rendered(item)))]
        if not isinstance(value, str) or "{{" not in value:
            return [str(value) if isinstance(value, int) else value]
        try:
            match _parse(value.strip()).body:
                case [nodes.Output(nodes=parts)]:
                    return self._joined(parts)
        except jinja2.TemplateSyntaxError:
            pass
        return [UNKNOWN]

    def _possible(self, node: nodes.Node | None) -> list[Any]:
        match node:
            case nodes.Const(value=value) | nodes.TemplateData(data=value):
                return self._rendered(value)
            case nodes.Name(name=name):
                return self._variable(name)
            case (
                nodes.Getattr(node=inner, attr=key)
                | nodes.Getitem(node=inner, arg=nodes.Const(value=key))
            ):
                return self._fields(self._possible(inner), key)
            case nodes.Getitem(node=inner):
                return self._fields(self._possible(inner), None)
            case nodes.Concat(nodes=parts):
                return self._joined(parts)
            case nodes.Add(left=left, right=right):
                return self._joined([left, right])
            case nodes.CondExpr(expr1=one, expr2=other):
                return self._any([one, other])
            case nodes.List(items=items) | nodes.Tuple(items=items):
                return [self._any(items)]
            case nodes.Dict(items=pairs):
                return [{str(*self._possible(p.key)[:1]): self._possible(p.value) for p in pairs}]
            # `references` wraps the arguments of a lookup in a call by this name.
            case nodes.Call(node=nodes.Name(name="arguments"), args=args, kwargs=named):
                return [self._any(args), {each.key: self._possible(each.value) for each in named}]
            case nodes.Filter(node=inner, name=name, args=args):
                return self._filtered(inner, name.rpartition(".")[2], args)
        return [UNKNOWN]

    def _filtered(self, inner: nodes.Node | None, name: str, args: Sequence[Any]) -> list[Any]:
        if name in ("default", "d", "ternary"):
            return self._any(args if name == "ternary" else [inner, *args[:1]])
        if name == "dirname":
            return [f"{each}/.." for each in self._possible(inner) if isinstance(each, str)]
        if name == "path_join" and isinstance(inner, nodes.List | nodes.Tuple):
            return self._joined([n for part in inner.items for n in (nodes.Const("/"), part)][1:])
        return self._possible(inner) if name in _PASS_THROUGH else [UNKNOWN]

    def _variable(self, name: str) -> list[Any]:
        if name not in self._known:
            self._known[name] = [UNKNOWN]  # in case it is defined by itself
            given = self._loop.get(name) or self._given.get(name, [UNKNOWN])
            found = [each for value in given for each in self._rendered(value)]
            if name in self._loop:
                found = list(_flat(found))
            self._known[name] = found[:MAX_VALUES]
        return self._known[name]

    def _fields(self, values: list[Any], key: Any) -> list[Any]:
        """A list stands for each of its items, and `value` is that of a loop over a mapping."""
        found = []
        for value in _flat(values):
            if not isinstance(value, dict):
                found.append(UNKNOWN if isinstance(key, str) else value)
            elif key in value:
                found += self._rendered(value[key])
            elif key in (None, "value"):
                found += self._rendered(list(value.values()))
            else:
                found += list(value) if key == "key" else [value] if isinstance(key, int) else []
        return found or [UNKNOWN]

    def _any(self, choices: Iterable[nodes.Node | None]) -> list[Any]:
        return [each for choice in choices for each in self._possible(choice)]

    def _joined(self, parts: Sequence[nodes.Node]) -> list[Any]:
        """Text is concatenated, and so are lists."""
        choices = islice(product(*map(self._possible, parts)), MAX_VALUES)
        return [
            "".join(each) if all(isinstance(part, str) for part in each) else list(each)
            for each in choices
        ]


def _flat(values: Iterable[Any]) -> Iterator[Any]:
    for value in values:
        if isinstance(value, list):
            yield from _flat(value)
        elif isinstance(value, str | dict):
            yield value
