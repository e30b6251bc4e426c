"""Two versions of an object as Ansible's diff, in YAML. A Secret's data shows only as changed."""

import copy
from typing import Any

import yaml

from .cluster_api import Object, annotations
from .manifest_inventory import MANAGED_BY, Entry
from .manifest_objects import LAST_APPLIED, OWNER_ANNOTATIONS, read_objects
from .sync_failure import Refusal

Diff = dict[str, str]

_HIDDEN = "********"
_RELEASED = "# It stays, and is no longer deleted along with its owner.\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        """A file in a ConfigMap differs line by line."""
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def label(obj: Object) -> str:
    return str(Entry.of(obj, ""))


def diffs_of(
    before: Object | None, after: Object | None, replaced: bool = False, within: str = ""
) -> list[Diff]:
    """Empty if they are the same. A VidraResource gives one more for each object that it holds."""
    either = after or before
    if not either or (before == after and not replaced):
        return []
    is_edit = bool(before and after and not replaced)
    old, new = _shown(before, is_edit), _shown(after, is_edit)
    if (either["apiVersion"], either["kind"]) == ("v1", "Secret"):
        _hide_data(old, new)
    name, inner = within + label(either), []
    if Entry.of(either, "")[:2] == ("sync.statebook.dev", "VidraResource"):
        held, holds = _take_manifest(old), _take_manifest(new)
        for key in holds | held:
            inner += diffs_of(held.get(key), holds.get(key), within=f"{name}: ")
    released = is_edit and _is_owned(before) and not _is_owned(after) and old == new
    if old == new and not (replaced or released):
        return inner
    fate = " (deleted)" if not after else " (deleted and made again)" if replaced else ""
    diff = {
        "before_header": name + ("" if before else " (absent)"),
        "after_header": name + fate,
        "before": _text(old),
        "after": (_RELEASED if released else "") + _text(new),
    }
    return [diff, *inner]


def _is_owned(obj: Object | None) -> bool:
    if not obj:
        return False
    return bool(obj["metadata"].get("ownerReferences") or OWNER_ANNOTATIONS[1] in annotations(obj))


def _shown(obj: Object | None, is_edit: bool) -> Object:
    """Without our marks, but for a hand-over, and without kubectl's copy of the whole object."""
    if not obj:
        return {}
    shown = copy.deepcopy(obj)
    hidden = {LAST_APPLIED, *OWNER_ANNOTATIONS, *(() if is_edit else [MANAGED_BY])}
    notes = {key: note for key, note in annotations(obj).items() if key not in hidden}
    metadata = shown["metadata"] | {"annotations": notes, "ownerReferences": None}
    return shown | {"metadata": {key: value for key, value in metadata.items() if value}}


def _hide_data(old: Object, new: Object) -> None:
    was = old.get("data") or {}
    if was:
        old["data"] = dict.fromkeys(was, _HIDDEN)
    for key, value in (new.get("data") or {}).items():
        new["data"][key] = _HIDDEN if key in was and was[key] == value else f"{_HIDDEN} (new)"


def _take_manifest(resource: Object) -> dict[str, Object]:
    """As text it would show its Secrets."""
    spec = resource.get("spec")
    if not (isinstance(spec, dict) and "manifest" in spec):
        return {}
    try:
        return {label(each.object): each.object for each in read_objects(str(spec.pop("manifest")))}
    except Refusal:
        spec["manifest"] = "(it does not parse)"
        return {}


def _text(obj: Object) -> str:
    return yaml.dump(obj, Dumper=_Dumper, allow_unicode=True, width=1 << 20) if obj else ""
