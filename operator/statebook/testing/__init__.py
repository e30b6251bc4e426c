"""The test kit for operator authors. Its fixtures are in `plugin`, which pytest loads by itself."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from statebook.local.api import ApiError
    from statebook.testing.conditions import condition, state
    from statebook.testing.invariants import check_conditions

__all__ = ["ApiError", "check_conditions", "condition", "state"]

_HOMES = {
    "ApiError": "statebook.local.api",
    "check_conditions": "statebook.testing.invariants",
    "condition": "statebook.testing.conditions",
    "state": "statebook.testing.conditions",
}


def __getattr__(name: str) -> Any:
    """Import on first use: every pytest run in the environment loads this package."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name]), name)
