"""Work that every run would repeat with the same outcome, done once or done more cheaply.

Each is optional: on a version of Ansible where one does not fit, it is left out.
"""

import copy
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from multiprocessing.connection import wait
from types import CodeType, SimpleNamespace
from typing import Any

import jinja2.environment
from ansible import constants
from ansible.cli.playbook import PlaybookCLI
from ansible.plugins import loader, strategy


def take(templates: Iterable[str], expressions: Iterable[str]) -> None:
    shortcuts: tuple[Callable[[], None], ...] = (
        _wake_on_results,
        _build_the_argument_parser,
        _share_immutable_values,
        _fill_lazy_caches,
        _skip_documentation_without_options,
        partial(_compile_ahead, templates, expressions),
    )
    for shortcut in shortcuts:
        with suppress(ImportError, AttributeError, TypeError):
            shortcut()


def _wake_on_results() -> None:
    """The strategy polls for a result every millisecond, and for a free worker ten times as often.

    Both loops stay as they are, but each sleep now lasts until there is something to find.
    """
    arrived = threading.Event()
    workers: list[Any] = []
    initialize = strategy.StrategyBase.__init__

    class Results(deque[object]):
        def append(self, result: object) -> None:
            super().append(result)
            arrived.set()

    def initializing(self: Any, tqm: Any) -> None:
        nonlocal workers
        initialize(self, tqm)
        self._results, workers = Results(self._results), self._workers

    def sleep(seconds: float) -> None:
        if seconds == constants.DEFAULT_INTERNAL_POLL_INTERVAL:
            arrived.wait(0.1)
            arrived.clear()
        else:
            wait([worker.sentinel for worker in workers if worker], 0.01)
            time.sleep(seconds)

    strategy.time = SimpleNamespace(**{**vars(strategy.time), "sleep": sleep})
    strategy.StrategyBase.__init__ = initializing


def _build_the_argument_parser() -> None:
    program = PlaybookCLI(["ansible-playbook"])
    program.init_parser()
    program.parser.parse_args(["playbook.yml", "-e", "@vars.yml"])
    PlaybookCLI.init_parser = lambda self: setattr(self, "parser", program.parser)


def _share_immutable_values() -> None:
    """From 2.19 strings and numbers carry immutable tags, and a deep copy rebuilds them all."""
    from ansible.module_utils._internal import _datatag as tagged

    for kind in (tagged._AnsibleTaggedStr, tagged._AnsibleTaggedInt, tagged._AnsibleTaggedFloat):
        kind.__deepcopy__ = lambda self, memo: self


def _fill_lazy_caches() -> None:
    """Mostly regular expressions, which are compiled on first use."""
    from ansible.parsing.dataloader import DataLoader
    from ansible.template import Templar
    from ansible.utils.collection_loader import AnsibleCollectionRef
    from ansible.vars.clean import clean_facts

    clean_facts({"name": "value"})
    AnsibleCollectionRef.is_valid_fqcr("namespace.collection.name")
    loader.inventory_loader.get("ini")._compile_patterns()
    copy.deepcopy(DataLoader().load("- {text: a, number: 1, flag: true}"))
    templar = Templar(loader=None)
    getattr(templar, "_engine", templar).environment.lexer  # noqa: B018


def _skip_documentation_without_options() -> None:
    """Ansible remembers a plugin's options, but reads its documentation again if it has none."""
    read = loader.PluginLoader._load_config_defs
    plain = {
        path
        for _, plugins in loader.get_all_plugin_loaders()
        for path, module in plugins._module_cache.items()
        if not re.search("options|extends_doc", str(getattr(module, "DOCUMENTATION", "")))
    }

    def reading(self: Any, name: str, module: object, path: str) -> None:
        if path not in plain:
            read(self, name, module, path)

    loader.PluginLoader._load_config_defs = reading


def _compile_ahead(templates: Iterable[str], expressions: Iterable[str]) -> None:
    """From 2.19 nothing is evaluated while a template is compiled, so its code can be reused."""
    from ansible._internal._templating._jinja_bits import AnsibleEnvironment

    compile_, compile_expression = AnsibleEnvironment.compile, AnsibleEnvironment.compile_expression
    known: dict[tuple[object, str], CodeType] = {}
    model = AnsibleEnvironment()
    if model.optimized or model.extensions:
        return
    compiled: list[CodeType] = []

    def recording(*args: Any, **kwargs: Any) -> CodeType:
        compiled.append(compile_(model, *args, **kwargs))
        return compiled[-1]

    model.compile = recording
    for how, sources in (("from_string", templates), ("compile_expression", expressions)):
        for source in sources:
            if "\\" not in source:  # its meaning depends on where the template stands
                with suppress(Exception):
                    getattr(model, how)(source)
                    known[how, source] = compiled[-1]

    def find(environment: Any, how: str, source: object) -> CodeType | None:
        # A role's own filters may replace built-in ones, and a template may change the syntax.
        if loader.filter_loader._extra_dirs or loader.test_loader._extra_dirs:
            return None
        usual = isinstance(source, str) and environment.lexer is model.lexer
        return known.get((how, str(source))) if usual else None

    def template(self: Any, source: object, *args: Any, **kwargs: Any) -> Any:
        code = None if args or kwargs else find(self, "from_string", source)
        return code or compile_(self, source, *args, **kwargs)

    def expression(self: Any, source: str, undefined_to_none: bool = True) -> Any:
        if not (code := find(self, "compile_expression", source)):
            return compile_expression(self, source, undefined_to_none)
        ready = self.template_class.from_code(self, code, self.make_globals(None))
        return jinja2.environment.TemplateExpression(ready, undefined_to_none)

    AnsibleEnvironment.compile, AnsibleEnvironment.compile_expression = template, expression
