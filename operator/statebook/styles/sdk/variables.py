"""The variables that a playbook written for Operator SDK expects."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from statebook.config.watch import SdkWatch
from statebook.styles.sdk.snake_case import snake_keys

_RESERVED = re.compile(
    r"_*ansible_.*|statebook(_.*)?|inventory_(hostname|hostname_short|dir|file)"
    r"|role_(name|names|path|uuid)|group_names|groups|hostvars|play_hosts|playbook_dir"
    r"|vars|omit|lookup",
    re.DOTALL,
)


@dataclass(frozen=True)
class Variables:
    text: Mapping[str, Any]
    """Never evaluated as Jinja."""
    templates: Mapping[str, Any]
    """These win over `text`."""
    withheld: tuple[str, ...]
    """Keys of the spec that did not become variables."""


def is_reserved(name: str) -> bool:
    """As an extra variable, ansible_python_interpreter alone would run any program it names."""
    return bool(_RESERVED.fullmatch(name))


def object_variable(watch: SdkWatch) -> str:
    return re.sub("[.-]", "_", f"_{watch.group}_{watch.kind.lower()}")


def variables_for(watch: SdkWatch, obj: Mapping[str, Any]) -> Variables:
    metadata, whole = obj["metadata"], object_variable(watch)
    spec = obj["spec"] if isinstance(obj.get("spec"), dict) else {}
    keys = snake_keys(spec) if watch.snake_case else spec
    from_object = {name: value for name, value in keys.items() if not is_reserved(name)} | {
        "ansible_operator_meta": {
            "name": metadata["name"],
            "namespace": metadata.get("namespace", ""),
        },
        whole: {**obj, "spec": spec},
        f"{whole}_spec": spec,
    }
    authors = dict(watch.vars)
    if watch.finalizer and "deletionTimestamp" in metadata:
        authors |= watch.finalizer.vars
    withheld = tuple(filter(is_reserved, keys))
    if watch.templates_spec:
        return Variables({}, from_object | authors, withheld)
    return Variables(from_object, authors, withheld)
