"""Quicker walks through variables and results.

Ansible asks of every value in them whether it is a mapping or a sequence, by the slow test for an
abstract class. These stand-ins know the few classes that YAML and JSON make, and leave any other
value to Ansible's function. That one calls itself by name, so it comes back here for what it holds.
"""

import ast
from functools import wraps
from types import NoneType, SimpleNamespace
from typing import Any

from ansible.vars import clean

from statebook.execution.warm.internals.shortcuts.likeness import uses_only
from statebook.execution.warm.internals.speedups import speedup

_NOT_TEXT = frozenset((NoneType, bool, int, float))
_PASSED_DOWN = {"preserve_trailing_newlines", "fail_on_undefined", "overrides", "disable_lookups"}
"""The options of Templar.template that also hold for what a list or mapping contains."""


@speedup(
    "quick cleaning of results", needs={"ansible.vars.clean:strip_internal_keys": "exceptions"}
)
def clean_results() -> None:
    """Each callback gets its own cleaned copy of each result."""
    stock = clean.strip_internal_keys
    uses_only(
        stock,
        "tuple frozenset isinstance MutableSequence MutableMapping strip_internal_keys list keys "
        "six string_types str startswith AnsibleError type Sequence",
    )

    def strip(dirty: Any, exceptions: Any = None) -> Any:
        if type(dirty) is dict:
            for key in [k for k in dirty if isinstance(k, str) and str.startswith(k, "_ansible_")]:
                if key not in (exceptions or ()):
                    del dirty[key]
        elif type(dirty) is not list:
            return stock(dirty, exceptions or ())
        for value in dirty.values() if type(dirty) is dict else dirty:
            if type(value) in (dict, list):
                strip(value, exceptions)
            elif type(value) not in _NOT_TEXT and not isinstance(value, str):
                stock([value], exceptions or ())  # versions differ on what else they go into
        return dirty

    clean.strip_internal_keys = strip


@speedup("quick marking as unsafe", before=(2, 19))
def mark_unsafe() -> None:
    from ansible.utils import unsafe_proxy

    stock, unsafe = unsafe_proxy.wrap_var, unsafe_proxy.AnsibleUnsafeText
    uses_only(
        stock,
        "isinstance AnsibleUnsafe Mapping _wrap_dict Set _wrap_set is_sequence _wrap_sequence "
        "NativeJinjaText NativeJinjaUnsafeText bytes binary_type AnsibleUnsafeBytes str text_type "
        "AnsibleUnsafeText",
    )

    def wrap(value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return unsafe(value)
        if kind is unsafe or kind in _NOT_TEXT:
            return value
        if kind is dict:
            return {wrap(key): wrap(item) for key, item in value.items()}
        return [wrap(item) for item in value] if kind is list else stock(value)

    unsafe_proxy.wrap_var = wrap


@speedup(
    "quick search for templates",
    needs={"ansible.template:Templar.template": " ".join(_PASSED_DOWN)},
    before=(2, 19),
)
def search_for_templates() -> None:
    """Each mention of a variable makes Ansible go through all of it, looking for templates."""
    from ansible.parsing.yaml.objects import AnsibleMapping, AnsibleSequence, AnsibleUnicode
    from ansible.template import JINJA2_OVERRIDE, Templar
    from ansible.utils.unsafe_proxy import AnsibleUnsafeText

    stock = Templar.template
    uses_only(
        stock,
        "hasattr _fail_on_undefined_errors _convert_bare_variable isinstance string_types "
        "is_possibly_template SINGLE_VAR match group _available_variables NON_TEMPLATED_TYPES C "
        "DEFAULT_NULL_REPRESENTATION do_template _compile_single_var environment is_sequence "
        "template Mapping keys",
    )
    unchanged = _NOT_TEXT | {AnsibleUnsafeText}

    def walk(templar: Any, value: Any, options: dict[str, Any]) -> Any:
        kind = type(value)
        if kind in unchanged:
            return value
        if kind is str or kind is AnsibleUnicode:
            syntax = templar.environment
            if not (
                syntax.variable_start_string in value
                or syntax.block_start_string in value
                or syntax.comment_start_string in value
                or value.startswith(JINJA2_OVERRIDE)
            ):
                return value
        elif kind is dict or kind is AnsibleMapping:
            return {key: walk(templar, item, options) for key, item in value.items()}
        elif kind is list or kind is AnsibleSequence:
            return [walk(templar, item, options) for item in value]
        return stock(templar, value, **options)

    @wraps(stock)
    def template(self: Any, variable: Any, *more: Any, **options: Any) -> Any:
        if more or options.get("overrides") or not options.keys() <= _PASSED_DOWN:
            return stock(self, variable, *more, **options)
        return walk(self, variable, options)

    Templar.template = template


@speedup("quick reading of rendered values", before=(2, 19))
def read_rendered_values() -> None:
    """A list or mapping is rendered as text, and parsed back. Before its value is taken, Ansible
    goes twice through the syntax tree: to replace JSON's constants, and to give each a position."""
    from ansible.template import native_helpers

    uses_only(
        native_helpers.ansible_eval_concat,
        "list islice len isinstance NativeJinjaText _is_unsafe to_text GeneratorType chain append "
        "join startswith ast literal_eval fix_missing_locations Json2Python visit parse TypeError "
        "ValueError SyntaxError MemoryError wrap_var",
    )
    replace = native_helpers.Json2Python().visit_Name

    def visit(node: Any) -> Any:
        """A name anywhere else makes the text no literal, whether or not it is replaced."""
        kind = type(node)
        if kind is ast.Name:
            return replace(node)
        if kind is ast.Dict:
            node.keys, node.values = [*map(visit, node.keys)], [*map(visit, node.values)]
        elif kind in (ast.List, ast.Tuple, ast.Set):
            node.elts = [*map(visit, node.elts)]
        elif kind is ast.Expression:
            node.body = visit(node.body)
        return node

    native_helpers.Json2Python.visit = staticmethod(visit)
    # Positions are only for an error's message, which Ansible drops.
    native_helpers.ast = SimpleNamespace(**{**vars(ast), "fix_missing_locations": lambda t: t})
