"""Remembers the Python code that Jinja makes of a template, so that it is compiled once.

The code depends on three things, and is reused only if all are the same:

1. The template's text, and its name if another includes it.
2. The settings of the environment, which a `#jinja2:` header and a task's options change.
3. For each filter and test: whether it exists, and whether it is passed the context or the
   environment. The function itself is looked up as the code runs, so a role may replace it.

Before ansible-core 2.19 there can be a fourth. Jinja calls a filter whose arguments are constants,
as in `{{ 100 | random }}`, while it compiles, and writes the result into the code. Such a template
is left to Ansible every time. So is one that does not compile, and the error is Ansible's own.
"""

import copy
import marshal
import warnings
from collections.abc import Hashable
from contextlib import suppress
from operator import attrgetter
from types import CodeType
from typing import Any, NamedTuple

from jinja2 import Environment
from jinja2.environment import TemplateExpression

from statebook.execution.warm.internals.speedups import RELEASE, skipped

NAME = "compiled templates"
MAX_KEPT = 20_000
"""A run that makes templates from its data must not fill its memory with them."""

_settings = attrgetter(
    *("block_start_string", "block_end_string", "variable_start_string", "variable_end_string"),
    *("comment_start_string", "comment_end_string", "line_statement_prefix", "line_comment_prefix"),
    *("trim_blocks", "lstrip_blocks", "newline_sequence", "keep_trailing_newline"),
    *("autoescape", "optimized", "is_async", "sandboxed", "finalize.__qualname__"),
    "code_generator_class.__name__",
)
_SYNTAX_ONLY = {f"jinja2.ext.{name}Extension" for name in ("ExprStmt", "LoopControl", "Debug")}


class Compiled(NamedTuple):
    code: bytes
    """Marshalled: that is compact, and a fork reads it without copying the launcher's pages."""
    plugins: dict[tuple[str, str], str]
    """What `_convention` said of each, by "filters" or "tests" and its name."""


known: dict[Hashable, list[Compiled]] = {}
"""One text has several entries if roles differ on a filter, and none if it cannot be kept."""


class _Evaluates(BaseException):
    """Jinja would swallow an Exception, and go on to make other code than Ansible's."""


class _Recorder:
    """Stands in for an environment's filters or tests while it compiles, and calls none."""

    def __init__(self, environment: Environment, kind: str, seen: dict[tuple[str, str], str]):
        self._real, self._kind, self._seen = getattr(environment, kind), kind, seen

    def get(self, name: str) -> object:
        function = self._real.get(name)
        self._seen[self._kind, name] = _convention(function)
        if function is None:
            return None

        def stand_in(*_: object, **__: object) -> None:
            raise _Evaluates

        vars(stand_in).update(getattr(function, "__dict__", {}))  # Jinja's marks
        return stand_in


def install(kind: Any) -> None:
    """Changes Ansible's class of Jinja environments."""
    compile_, compile_expression = kind.compile, kind.compile_expression

    def template(
        self: Any, source: object, name: Any = None, filename: Any = None, *more: Any, **named: Any
    ) -> Any:
        if isinstance(source, str) and not more and not named:
            code = _code(self, source, name, is_expression=False)
            if code:
                return _from_file(code, filename) if filename else code
        return compile_(self, source, name, filename, *more, **named)

    def expression(self: Any, source: str, undefined_to_none: bool = True) -> Any:
        if not (code := _code(self, source, None, is_expression=True)):
            return compile_expression(self, source, undefined_to_none)
        ready = self.template_class.from_code(self, code, self.make_globals(None))
        return TemplateExpression(ready, undefined_to_none)

    kind.compile, kind.compile_expression = template, expression


def key_of(environment: Any, source: str, name: str | None, is_expression: bool) -> Hashable:
    escapes = "\\" in source and _escapes_backslashes()
    return source, name, is_expression, escapes, _settings(environment), *environment.extensions


def find(environment: Environment, key: Hashable) -> Compiled | None:
    for compiled in known.get(key, ()):
        if all(
            _convention(getattr(environment, kind).get(name)) == convention
            for (kind, name), convention in compiled.plugins.items()
        ):
            return compiled
    return None


def build(environment: Any, source: str, name: str | None, is_expression: bool) -> Compiled | None:
    """Returns None if the code could not be reused, and raises if the template is wrong."""
    if not environment.extensions.keys() <= _SYNTAX_ONLY:
        return None
    plugins: dict[tuple[str, str], str] = {}
    made: list[CodeType] = []
    twin = copy.copy(environment)
    twin.filters = _Recorder(environment, "filters", plugins)
    twin.tests = _Recorder(environment, "tests", plugins)
    twin.from_string = lambda tree: made.append(Environment.compile(twin, tree, name))
    with suppress(_Evaluates), warnings.catch_warnings(record=True) as warned:
        if is_expression:
            Environment.compile_expression(twin, source)
        else:
            twin.from_string(source)
        if not warned:  # otherwise each run must hear it
            return Compiled(marshal.dumps(made[0]), plugins)
    return None


def _code(environment: Any, source: str, name: str | None, is_expression: bool) -> CodeType | None:
    try:
        key = key_of(environment, source, name, is_expression)
        compiled = find(environment, key)
        if not compiled and known.get(key) != [] and len(known) < MAX_KEPT:
            compiled = build(environment, source, name, is_expression)
            known[key] = [*known.get(key, ()), compiled] if compiled else []
            if compiled:
                skipped(NAME, "a template was made by the run, or edited since start-up")
    except Exception:
        return None  # Ansible will meet the same fault, and report it in its own way
    if not compiled:
        if environment.extensions.keys() <= _SYNTAX_ONLY:
            skipped(NAME, "a template applies a filter or test to constants, or causes a warning")
        else:
            skipped(NAME, "a Jinja extension other than do, loopcontrols or debug is on")
        return None
    code: CodeType = marshal.loads(compiled.code)
    return code


def _convention(function: object) -> str:
    return "missing" if function is None else str(getattr(function, "jinja_pass_arg", "plain"))


def _escapes_backslashes() -> bool:
    """From 2.19 the lexer does it, if the template is from YAML. Before, the text is changed."""
    if RELEASE < (2, 19):
        return False
    from ansible._internal._templating._jinja_bits import _TemplateCompileContext

    context = _TemplateCompileContext.current(optional=True)
    return bool(context and context.escape_backslashes)


def _from_file(code: CodeType, filename: str) -> CodeType:
    """Tracebacks name an included template's file, which each run finds for itself."""
    inner = (_from_file(c, filename) if isinstance(c, CodeType) else c for c in code.co_consts)
    return code.replace(co_filename=str.__str__(filename), co_consts=tuple(inner))
