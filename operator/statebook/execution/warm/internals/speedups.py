"""Applies each optional speed-up only if this Ansible suits it, and never in silence.

A speed-up is a function that changes Ansible in the launcher. Declare it, and call it at start-up:

    @speedup("compiled templates", since=(2, 19), needs={"ansible.template:Templar.copy": "self"})
    def compile_ahead(sources): ...

- `needs` has each private name that it relies on, with the parameters by which that is called.
  See private_names.py for the attributes of instances.
- If a name fails the check, or the function raises, it is left out, and the operator logs the cause
  once. So patch Ansible last, after all that can fail. To refuse, raise `Unfit("the cause")`.
- Outside `since` and `before` it has no job to do, and is passed over without a word.
- Where one that is applied cannot serve some run or task, call `skipped(name, cause)`, from any
  process but a module's. The operator logs each cause once, unmasked, so name no value of a run.

A test finds the outcomes in `site.speedups`: `applied`, `left_out` and `skipped`. One test fails if
anything is left out on a supported version.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec

from ansible.release import __version__

from statebook.execution.private_names import RELEASE as RELEASE
from statebook.execution.private_names import Needs, first_fault
from statebook.execution.warm import notes

_P = ParamSpec("_P")


class Unfit(Exception):
    pass


def speedup(
    name: str,
    needs: Needs | None = None,
    since: tuple[int, int] = (0, 0),
    before: tuple[int, int] = (99, 0),
) -> Callable[[Callable[_P, object]], Callable[_P, bool]]:
    """The decorated function returns whether the speed-up was applied."""

    def declare(install: Callable[_P, object]) -> Callable[_P, bool]:
        @functools.wraps(install)
        def apply(*args: _P.args, **kwargs: _P.kwargs) -> bool:
            if not since <= RELEASE < before:
                return False
            try:
                if fault := first_fault(needs or {}):
                    raise Unfit(f"in ansible-core {__version__}, {fault}")
                install(*args, **kwargs)
            except Exception as error:
                notes.send("left out", name, str(error) if type(error) is Unfit else repr(error))
                return False
            notes.send("applied", name)
            return True

        return apply

    return declare


@functools.cache
def skipped(name: str, cause: str) -> None:
    """`cause` completes: Not using the speed-up "name" where ..."""
    notes.send("skipped", name, cause)
