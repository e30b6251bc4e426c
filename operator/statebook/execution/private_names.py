"""Checks that the private names of a library are still what they were when code was written."""

import inspect
import pkgutil
from collections.abc import Mapping

Needs = Mapping[str, str]
"""By "module:attribute.path": the parameters by which it is called, or "" if it need only exist."""


def first_fault(needs: Needs) -> str | None:
    for name, parameters in needs.items():
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            return f"there is no {name}"
        if parameters and not set(parameters.split()) <= set(inspect.signature(found).parameters):
            return f"{name} takes other parameters"
    return None
