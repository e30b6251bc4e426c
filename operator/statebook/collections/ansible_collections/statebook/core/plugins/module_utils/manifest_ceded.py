"""The fields of an object that are another controller's, and so keep their live values.

Leaving such a field out would not do: if we were its only owner, the apply would remove it. So the
live value is applied, which is safe because an apply holds only for the version that was read.
"""

import base64
import copy
import re
from collections.abc import Iterator, Sequence
from typing import Any

from .cluster_api import Object, annotations
from .manifest_fields import Fields, is_item
from .sync_failure import Refusal

IGNORE = "sync.statebook.dev/ignore"

_CA_BUNDLES = {
    "ValidatingWebhookConfiguration": ("webhooks", "*", "clientConfig", "caBundle"),
    "MutatingWebhookConfiguration": ("webhooks", "*", "clientConfig", "caBundle"),
    "CustomResourceDefinition": ("spec", "conversion", "webhook", "clientConfig", "caBundle"),
    "APIService": ("spec", "caBundle"),
}
_IDENTITY = (["apiVersion"], ["kind"], ["metadata"], ["metadata", "*"], ["*"])

Place = tuple[Any, Any, str | int, bool]
"""What holds a field in the manifest, the live value, its key, and whether we own it."""


def ignored_paths(obj: Object) -> list[list[str]]:
    """Each is a JSON pointer, or keys joined by dots."""
    paths = []
    for text in re.findall(r"[^\s,]+", str(annotations(obj).get(IGNORE, ""))):
        steps = text[1:].split("/") if text.startswith("/") else text.split(".")
        if not all(steps) or steps in _IDENTITY or "[" in text:
            example = "such as spec.replicas or /spec/template/spec/containers/web/image"
            raise Refusal(f'{IGNORE} has "{text}", which is no path to a field, {example}')
        paths.append([step.replace("~1", "/").replace("~0", "~") for step in steps])
    return paths


def with_ceded(obj: Object, live: Object, ours: Fields) -> Object:
    obj, paths = copy.deepcopy(obj), ignored_paths(obj)
    our_notes = ours.get("f:metadata", {}).get("f:annotations", {})
    if f"f:{IGNORE}" not in our_notes:  # someone put it on the live object
        paths += ignored_paths(live)
    if obj["kind"] == "ClusterRole" and obj.get("aggregationRule"):
        paths.append(["rules"])
    places = [place for path in paths for place in _places(obj, live, ours, path)]
    if path_to_bundle := _CA_BUNDLES.get(obj["kind"]):
        bundles = _places(obj, live, ours, path_to_bundle)
        places += [each for each in bundles if _is_placeholder(each[0].get("caBundle"))]
    for parent, value, key, is_ours in places:
        if isinstance(parent, dict) and value is None:
            parent.pop(key, None)
        elif isinstance(parent, list) or key in parent or is_ours:
            parent[key] = value
    return obj


def _is_placeholder(bundle: Any) -> bool:
    """Charts write "" or a line end where an injector is to put the certificate."""
    try:
        return bundle is not None and b"-----BEGIN" not in base64.b64decode(bundle)
    except (TypeError, ValueError):
        return False  # the API server says what is wrong with it


def _places(wanted: Any, live: Any, ours: Fields, path: Sequence[str]) -> Iterator[Place]:
    for key, value, owned in _step(wanted, live, ours, path[0]):
        if len(path) == 1:
            yield wanted, value, key, owned is not None
        elif isinstance(wanted, list) or key in wanted:
            yield from _places(wanted[key], value, owned or {}, path[1:])


def _step(
    wanted: Any, live: Any, ours: Fields, step: str
) -> Iterator[tuple[Any, Any, Fields | None]]:
    if isinstance(wanted, dict):
        live = live if isinstance(live, dict) else {}
        for key in list(wanted) if step == "*" else [step]:
            yield key, live.get(key), ours.get(f"f:{key}")
    elif isinstance(wanted, list) and isinstance(live, list):
        # Others may have added items, so the live one is found by its name if it has one.
        by_name = {_name(item): item for item in live}
        for index, item in enumerate(wanted):
            name = _name(item)
            present = by_name.get(name) if name else next(iter(live[index:]), None)
            if present is not None and step in ("*", str(index), name):
                yield index, present, next((ours[k] for k in ours if is_item(k, item)), None)


def _name(item: Any) -> str | None:
    return str(item["name"]) if isinstance(item, dict) and "name" in item else None
