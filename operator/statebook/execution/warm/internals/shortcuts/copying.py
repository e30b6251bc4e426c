"""Cheaper copies of tasks and values.

Ansible copies a task with its chain of parents for each run of it, and a whole block for each
include in it. The template lookup copies every variable.
"""

import copy
import functools
from typing import Any

from ansible.playbook.base import FieldAttributeBase
from ansible.playbook.block import Block
from ansible.playbook.play_context import PlayContext
from ansible.playbook.task import Task
from ansible.utils.sentinel import Sentinel

from statebook.execution.warm.internals.shortcuts.likeness import uses_only
from statebook.execution.warm.internals.speedups import RELEASE, Unfit, speedup

_CARRIED = ("_loader", "_variable_manager", "_origin", "_validated", "_finalized", "_uuid", "_ds")
"""What a copy shares with its original."""
_IMMUTABLE: set[type] = {str, int, float, bool, type(None)}


@speedup("shared immutable values")
def share_immutable_values() -> None:
    """Strings and numbers carry their place in a file, and a copy would rebuild each of them."""
    if RELEASE < (2, 19):
        from ansible.parsing.yaml.objects import AnsibleUnicode
        from ansible.utils.unsafe_proxy import AnsibleUnsafeText

        kinds = [AnsibleUnicode, AnsibleUnsafeText]
    else:
        from ansible.module_utils._internal import _datatag as tagged

        kinds = [tagged._AnsibleTaggedStr, tagged._AnsibleTaggedInt, tagged._AnsibleTaggedFloat]
    for kind in kinds:
        kind.__copy__ = kind.__deepcopy__ = lambda self, memo=None: self
    _IMMUTABLE.update(kinds)


@speedup("quick copies of variables", needs={"ansible.plugins.lookup.template:deepcopy": ""})
def copy_variables_directly() -> None:
    from ansible.plugins.lookup import template

    template.deepcopy = lambda variables: _deep_copy(variables, {})


def _deep_copy(value: Any, memo: dict[int, Any]) -> Any:
    """As `copy.deepcopy`, without a call for each key and plain value."""
    kind = type(value)
    if id(value) in memo or kind not in (dict, list):
        return copy.deepcopy(value, memo)
    new: Any = kind()
    memo[id(value)] = new
    if kind is list:
        new += [item if type(item) in _IMMUTABLE else _deep_copy(item, memo) for item in value]
        return new
    for key, item in value.items():
        same_key = key if type(key) in _IMMUTABLE else _deep_copy(key, memo)
        new[same_key] = item if type(item) in _IMMUTABLE else _deep_copy(item, memo)
    return new


@speedup("quick copies of YAML", before=(2, 19))
def copy_yaml_directly() -> None:
    """Python copies these subclasses of dict and list the long way round, as if to pickle them."""
    from ansible.parsing.yaml.objects import AnsibleMapping, AnsibleSequence

    def shallow(self: Any) -> Any:
        new = type(self)(self)
        new.__dict__.update(self.__dict__)  # its place in a file
        return new

    AnsibleMapping.__copy__ = AnsibleSequence.__copy__ = shallow


@speedup("quick task copies", needs={"ansible.playbook.base:FieldAttributeBase.fattributes": ""})
def copy_only_what_is_set() -> None:
    """A task has some fifty keywords, and Ansible copies each, though most are not set."""
    stock = FieldAttributeBase.copy
    steps = "__class__ RuntimeError RecursionError AnsibleError fattributes Sentinel shallowcopy"
    uses_only(stock, " ".join((steps, "setattr getattr hasattr", *_CARRIED)))

    @functools.wraps(stock)
    def copying(self: Any) -> Any:
        try:
            new = self.__class__()
        except RuntimeError:  # too deep, which Ansible has a message for
            return stock(self)
        unset, targets = _fields(self.__class__)
        theirs, ours = new.__dict__, self.__dict__
        theirs.update(unset)
        for name, value in ours.items():
            if value is not Sentinel and name in targets:
                if type(value) in (dict, list):
                    value = value.copy()
                elif not isinstance(value, str | int):
                    value = copy.copy(value)
                for target in targets[name]:
                    theirs[target] = value
        for name in _CARRIED:
            if name in ours:
                theirs[name] = ours[name]
        return new

    task = Task()
    task.name, task.async_val, task.tags, task._ds = "a", 1, ["b"], {}
    for sample in (task, Block(), PlayContext()):
        if vars(copying(sample)) != vars(stock(sample)):
            raise Unfit(f"a copy of a {type(sample).__name__} differs from Ansible's")
    FieldAttributeBase.copy = copying


@functools.cache
def _fields(kind: Any) -> tuple[dict[str, object], dict[str, list[str]]]:
    """A new copy's fields, and those to which each field of the original is copied.

    That is itself, unless it has an alias: setting either name sets both, and the later one wins.
    """
    sources = {}
    for name, field in kind.fattributes.items():
        for target in filter(None, (field.name, field.alias)):
            sources[f"_{target}"] = f"_{name}"
    targets: dict[str, list[str]] = {}
    for target, source in sources.items():
        targets.setdefault(source, []).append(target)
    return {target: getattr(kind, source, Sentinel) for target, source in sources.items()}, targets
