"""Rewrites what `kubectl apply` accepts and server-side apply does not, to the same effect."""

from typing import Any

from .cluster_api import ApiError, Object
from .manifest_inventory import Entry, Stage


def tidied(entry: Entry, obj: Object, live: Object | None) -> Object:
    if entry.stage is Stage.CUSTOM:
        return obj  # its lists and nulls may mean something, as a null among Helm values does
    tidy: Object = _without_nulls(obj, live)
    if entry.stage is Stage.BUILT_IN:
        _drop_repeated_items(tidy)
    return tidy


def without_refused_nulls(obj: Object, error: ApiError) -> Object | None:
    """What to try next, if a custom resource's schema has refused a null field."""
    if error.status != 422 or '"null"' not in str(error):
        return None
    tidy: Object = _without_nulls(obj, None)
    return tidy if tidy != obj else None


def _without_nulls(value: Any, live: Any) -> Any:
    """Charts render null for what is unset. One that is stored stays, as it may be immutable."""
    if isinstance(value, list):
        stored = dict(enumerate(live)) if isinstance(live, list) else {}
        return [_without_nulls(item, stored.get(n)) for n, item in enumerate(value)]
    if not isinstance(value, dict):
        return value
    live = live if isinstance(live, dict) else {}
    return {
        key: _without_nulls(item, live.get(key))
        for key, item in value.items()
        if item is not None or (key in live and live[key] in (None, ""))
    }


def _drop_repeated_items(value: Any) -> None:
    if isinstance(value, dict):
        if "image" in value and isinstance(value.get("env"), list):
            value["env"] = _without_overridden(value["env"])
        for key, beside in (("ports", "image"), ("imagePullSecrets", "containers")):
            if beside in value and isinstance(items := value.get(key), list):
                value[key] = [item for n, item in enumerate(items) if item not in items[:n]]
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        _drop_repeated_items(item)


def _without_overridden(variables: list[Any]) -> list[Any]:
    """A container gets the last value. An earlier one still matters to a `$(NAME)` before that."""
    names = [each.get("name") if isinstance(each, dict) else None for each in variables]

    def is_overridden(n: int) -> bool:
        if not names[n] or names[n] not in names[n + 1 :]:
            return False
        again = names.index(names[n], n + 1)
        return f"$({names[n]})" not in str(variables[n + 1 : again + 1])

    return [each for n, each in enumerate(variables) if not is_overridden(n)]
