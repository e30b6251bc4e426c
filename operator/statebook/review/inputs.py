"""Finds reads of the variable `statebook` that cannot succeed, which `default()` would hide."""

import re
from collections.abc import Iterable, Iterator

from statebook.config.files.mistakes import hint
from statebook.config.status_schema import has_field, schema_of
from statebook.config.watch import Watch
from statebook.kube.resources import Object

INPUTS = (
    *("name", "namespace", "object", "spec", "status", "state", "previous_state", "attempt"),
    *("error", "interrupted", "superseded", "owned", "external_id", "external", "checksums"),
    *("dependencies", "reason", "preview", "pretended"),
)
CONNECTION_INPUTS = ("connection", "connection_secret")

_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_READ = re.compile(r"(?<![\w.])statebook\.(\w+)\b(?!\()(?:\.(\w+)\b(?!\())?")


def input_problems(
    watch: Watch, crd: Object | None, expressions: Iterable[str]
) -> Iterator[tuple[str, str]]:
    """What is read, and the end of a sentence about it."""
    for name, key in _READ.findall(" ".join(_QUOTED.sub("", each) for each in expressions)):
        if name in CONNECTION_INPUTS:
            if not watch.connection_secret:
                yield f"statebook.{name}", "needs `connectionSecret` in watches.yaml"
        elif name not in INPUTS:
            yield f"statebook.{name}", f"is no input{hint(name, INPUTS + CONNECTION_INPUTS)}"
        elif name == "dependencies" and key and key not in watch.dependencies:
            fix = hint(key, watch.dependencies) or "; declare it under `dependencies`"
            yield f"statebook.{name}.{key}", f"is no dependency of {watch.kind}{fix}"
        elif name == "spec" and key and crd and not has_field(crd, watch.version, (name, key)):
            spec = schema_of(crd, watch.version).get("properties", {}).get("spec") or {}
            fix = hint(key, spec.get("properties") or ()) or "; add it to the schema"
            yield f"statebook.{name}.{key}", f"is not in the CRD of {watch.kind}{fix}"
