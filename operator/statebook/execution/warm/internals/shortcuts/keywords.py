"""Quicker access to the keywords of tasks, blocks and plays.

Ansible reads or sets each of a task's fifty keywords about ten times as it runs the task. Each
access formats the name of the field that holds the value, and many raise and catch an exception.
These stand-ins take the same steps with the names made beforehand.
"""

import sys
from collections.abc import Iterator
from typing import Any

from ansible.playbook.attribute import Attribute, FieldAttribute
from ansible.playbook.base import FieldAttributeBase
from ansible.utils.sentinel import Sentinel

from statebook.execution.warm.internals.shortcuts.likeness import uses_only
from statebook.execution.warm.internals.speedups import speedup


@speedup(
    "quick keywords",
    needs={
        "ansible.playbook.attribute:Attribute.__set_name__": "owner name",
        "ansible.playbook.base:FieldAttributeBase._fattributes": "",
    },
)
def name_fields_once() -> None:
    reading = "name hasattr getattr Sentinel default callable"
    uses_only(Attribute.__get__, f"{reading} setattr")
    uses_only(Attribute.__set__, "setattr name alias")
    uses_only(FieldAttribute.__get__, f"{reading} _get_parent_attribute AttributeError")
    set_name, find_fields = Attribute.__set_name__, vars(FieldAttributeBase)["fattributes"]
    fields = {kind: kind.fattributes for kind in _family(FieldAttributeBase)}

    def naming(self: Any, owner: type, name: str) -> None:
        set_name(self, owner, name)
        _name(self)

    def subclassing(kind: Any) -> None:
        kind.fattributes = find_fields  # or it would inherit its parent's

    for kind, found in fields.items():
        kind.fattributes = found
        for field in (*found.values(), *vars(kind).values()):
            if isinstance(field, Attribute):
                _name(field)
    FieldAttributeBase.__init_subclass__ = classmethod(subclassing)
    Attribute.__set_name__, Attribute.__get__, Attribute.__set__ = naming, _own, _set
    FieldAttribute.__get__ = _inherited


def _family(kind: Any) -> Iterator[Any]:
    yield kind
    for child in kind.__subclasses__():
        yield from _family(child)


def _name(field: Any) -> None:
    field.stored_as = sys.intern(f"_{field.name}")
    field.getter = sys.intern(f"_get_attr_{field.name}")


def _set(field: Any, owner: Any, value: object) -> None:
    setattr(owner, field.stored_as, value)
    if field.alias is not None:
        setattr(owner, f"_{field.alias}", value)


def _own(field: Any, owner: Any, kind: object = None) -> Any:
    if hasattr(owner, field.getter) and not getattr(owner, "_squashed", False):
        value = getattr(owner, field.getter)()
    else:
        value = getattr(owner, field.stored_as, Sentinel)
    if value is Sentinel:
        value = field.default
        if callable(value):
            value = value()
            setattr(owner, field.stored_as, value)
    return value


def _inherited(field: Any, owner: Any, kind: object = None) -> Any:
    if getattr(owner, "_squashed", False) or getattr(owner, "_finalized", False):
        value = getattr(owner, field.stored_as, Sentinel)
    else:
        inherits = hasattr(owner, "_get_parent_attribute")
        if inherits:
            try:
                value = owner._get_parent_attribute(field.name)
            except AttributeError:
                inherits = False
        if not inherits:
            if hasattr(owner, field.getter):
                value = getattr(owner, field.getter)()
            else:
                value = getattr(owner, field.stored_as, Sentinel)
    if value is Sentinel:
        value = field.default
        if callable(value):
            value = value()
    return value
