"""What the report callback changes in Ansible, in the run's own process, warm and cold alike.

Each hook wraps one of Ansible's internal methods, where no callback or setting does the job.
"""

import functools
from collections.abc import Callable
from typing import Any


def around(owner: object, name: str) -> Callable[[Callable[..., Any]], None]:
    """The decorated function takes the original's place, and gets it as its first argument."""
    normal = getattr(owner, name)

    def replace(new: Callable[..., Any]) -> None:
        setattr(owner, name, functools.wraps(normal)(lambda *a, **k: new(normal, *a, **k)))

    return replace
