"""Checks that the private names of Ansible are still what they were when code was written."""

import inspect
import pkgutil
from collections.abc import Mapping

from ansible.release import __version__

RELEASE = tuple(map(int, __version__.split(".")[:2]))
NEWEST_TESTED = (2, 22)

Needs = Mapping[str, str]
"""By "module:attribute.path": the parameters by which it is called, or "" if it need only exist.

A word such as "._queue" stands for an attribute that the function's code must mention. That is how
to check an instance's attributes, which its class does not have.
"""


def untested_release() -> str | None:
    return str(__version__) if RELEASE > NEWEST_TESTED else None


def first_fault(needs: Needs) -> str | None:
    for name, words in needs.items():
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            return f"there is no {name}"
        for word in words.split():
            if word.startswith("."):
                if word[1:] not in inspect.unwrap(found).__code__.co_names:
                    return f"{name} does not use {word}"
            elif word not in inspect.signature(found).parameters:
                return f"{name} takes other parameters"
    return None
