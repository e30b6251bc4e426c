"""The role's own filters."""

from collections.abc import Callable, Mapping
from typing import Any

UNITS = {"Ki": 1 / 1024, "Mi": 1, "Gi": 1024}


def without_nulls(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: without_nulls(item) for key, item in value.items() if item is not None}
    return [without_nulls(item) for item in value] if isinstance(value, list) else value


def mebibytes(quantity: str) -> int:
    return int(float(quantity[:-2]) * UNITS[quantity[-2:]])


class FilterModule:
    def filters(self) -> dict[str, Callable[..., Any]]:
        return {"without_nulls": without_nulls, "mebibytes": mebibytes}
