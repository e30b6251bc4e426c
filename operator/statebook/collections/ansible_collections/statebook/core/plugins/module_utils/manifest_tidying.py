"""Rewrites what `kubectl apply` accepts and server-side apply does not, to the same effect."""

from typing import Any


def tidied(value: Any) -> Any:
    """Without null fields, which charts render for what is unset, and without repeated items."""
    if isinstance(value, list):
        return [tidied(item) for item in value]
    if not isinstance(value, dict):
        return value
    value = {key: tidied(item) for key, item in value.items() if item is not None}
    if "image" in value and isinstance(value.get("env"), list):  # a container, in whatever kind
        value["env"] = _without_overridden(value["env"])
    for key, beside in (("ports", "image"), ("imagePullSecrets", "containers")):
        if beside in value and isinstance(items := value.get(key), list):
            value[key] = [item for n, item in enumerate(items) if item not in items[:n]]
    return value


def _without_overridden(variables: list[Any]) -> list[Any]:
    """A container gets the last value. An earlier one still matters to a `$(NAME)` before that."""
    names = [each.get("name") if isinstance(each, dict) else None for each in variables]

    def is_overridden(n: int) -> bool:
        if not names[n] or names[n] not in names[n + 1 :]:
            return False
        again = names.index(names[n], n + 1)
        return f"$({names[n]})" not in str(variables[n + 1 : again + 1])

    return [each for n, each in enumerate(variables) if not is_overridden(n)]
