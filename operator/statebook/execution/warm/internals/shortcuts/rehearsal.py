"""Compiles a project's templates before its first run.

Each is handed to Ansible as a task would hand it over, and Ansible is stopped as it asks Jinja to
compile. So headers, options and conditions are treated in this version's own way, and nothing is
rendered. A wrong guess is never found by a run, and does no harm.
"""

import pkgutil
import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ansible import template
from ansible.parsing.dataloader import DataLoader
from ansible.parsing.splitter import parse_kv
from ansible.playbook.task import Task
from ansible.plugins import loader
from jinja2.meta import find_referenced_templates

from statebook.execution.warm.internals.shortcuts import ahead, templates
from statebook.execution.warm.internals.speedups import RELEASE, speedup
from statebook.execution.warm.survey import Survey

if RELEASE < (2, 19):
    _ENVIRONMENT = "ansible.template:AnsibleEnvironment"
    _NEEDED = {"ansible.playbook.task:Task.evaluate_conditional": "templar all_vars"}
else:
    _ENVIRONMENT = "ansible._internal._templating._jinja_bits:AnsibleEnvironment"
    _NEEDED = {
        "ansible._internal._templating._jinja_bits:_TemplateCompileContext.current": "optional",
        "ansible._internal._templating._jinja_bits:_TemplateCompileContext.escape_backslashes": "",
        "ansible.template:Templar.evaluate_conditional": "conditional",
    }
_NEEDED |= {
    f"{_ENVIRONMENT}.compile": "source name filename",
    "ansible.template:Templar.template": "escape_backslashes overrides",
    "jinja2.utils:_PassArg.from_obj": "obj",
}
_ANSIBLES_OWN = {"item", "_task.polymorphic_result"}
"""Expressions by which Ansible labels the items of a loop, and registers a result."""
_INCLUDES = re.compile(r"\b(?:include|import|extends)\b")

_Entry = tuple[Hashable, templates.Compiled]


class _Asked(BaseException):
    """Stops Ansible. Holds the environment, the text, and what compiling that gave."""


@speedup(templates.NAME, needs=_NEEDED)
def compile_once(survey: Survey) -> None:
    kind = pkgutil.resolve_name(_ENVIRONMENT)
    for key, compiled in ahead.in_a_fork(templates.NAME, partial(_rehearse, kind, survey)):
        templates.known.setdefault(key, []).append(compiled)
    templates.install(kind)


def _rehearse(kind: Any, survey: Survey) -> Iterator[_Entry]:
    def stop(is_expression: bool, environment: Any, source: str, *_: object) -> None:
        # The key depends on Ansible's state at this moment, so the work cannot wait.
        entries = _compile(environment, str.__str__(source), None, is_expression)
        raise _Asked(environment, source, list(entries))

    kind.compile = lambda *arguments: stop(False, *arguments)
    kind.compile_expression = lambda *arguments: stop(True, *arguments)
    yield from _compile_all(survey)
    # A run has a role's filters and tests only once it has loaded that role, so both are prepared.
    for folder in survey.jinja_plugins:
        plugins = loader.filter_loader if folder.name == "filter_plugins" else loader.test_loader
        plugins.add_directory(str(folder))
    if survey.jinja_plugins:
        yield from _compile_all(survey)


def _compile_all(survey: Survey) -> Iterator[_Entry]:
    for use in _uses(survey):
        try:
            with suppress(Exception):  # the run that needs it will say what is wrong
                use()
        except _Asked as asked:
            environment, source, entries = asked.args
            yield from entries
            yield from _compile_included(environment, source, survey.template_files, set())


def _uses(survey: Survey) -> Iterator[Callable[[], object]]:
    templar = template.Templar(loader=DataLoader())
    trust = getattr(template, "trust_as_template", str)

    def condition(text: str) -> None:
        if RELEASE < (2, 19):
            task = Task()
            task.when = [text]
            task.evaluate_conditional(templar, {})
        else:
            templar.evaluate_conditional(trust(text))

    def file(path: Path, options: dict[str, object]) -> None:
        text = trust(path.read_bytes().decode())
        templar.template(text, escape_backslashes=False, overrides=options)

    texts = set(survey.templates)
    for arguments in survey.free_form:
        with suppress(Exception):
            texts.update(parse_kv(arguments).values(), parse_kv(arguments, check_raw=True).values())
    for text in sorted(texts):
        yield partial(templar.template, trust(text))
    for text in sorted(survey.conditions):
        yield partial(condition, text)
    for text in sorted(survey.expressions | _ANSIBLES_OWN):
        yield partial(templar.template, trust("{{" + text + "}}"))
        if RELEASE >= (2, 19):
            yield partial(templar.evaluate_expression, trust(text))
    for path, options in survey.renderings():
        yield partial(file, path, options)


def _compile_included(
    environment: Any, source: str, files: list[Path], seen: set[tuple[str, Path]]
) -> Iterator[_Entry]:
    """An included file has its includer's settings, and the name by which it was asked for."""
    names: set[str | None] = set()
    if _INCLUDES.search(source):
        with suppress(Exception):
            names.update(find_referenced_templates(environment.parse(source)))
    if None in names:  # the name is computed, so it may be any file's
        names.update(str(path).rpartition("/templates/")[2] for path in files)
    for name in sorted(filter(None, names)):
        for path in files:
            if str(path).endswith(name.removeprefix(".")) and (name, path) not in seen:
                seen.add((name, path))
                with suppress(OSError, ValueError):
                    text = path.read_text(encoding="utf-8")
                    yield from _compile(environment, text, name, False)
                    yield from _compile_included(environment, text, files, seen)


def _compile(
    environment: Any, source: str, name: str | None, is_expression: bool
) -> Iterator[_Entry]:
    with suppress(Exception):
        key = templates.key_of(environment, source, name, is_expression)
        if templates.find(environment, key):
            return
        if compiled := templates.build(environment, source, name, is_expression):
            templates.known.setdefault(key, []).append(compiled)
            yield key, compiled
