"""Checks that a function of Ansible still does only what its quicker stand-in does."""

from collections.abc import Callable, Iterator
from types import CodeType

from statebook.execution.warm.internals.speedups import Unfit


def uses_only(function: Callable[..., object], names: str) -> None:
    """Raises if its code mentions another global or attribute, as nearly any new step would."""
    if unknown := set(_names(function.__code__)) - set(names.split()):
        raise Unfit(f"Ansible's {function.__qualname__} now uses {', '.join(sorted(unknown))}")


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)
