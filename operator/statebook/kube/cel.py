"""Writes the API server's expression language. All text goes through `literal`, so none is code."""

import json
from collections.abc import Sequence

from statebook.lifecycle.rules import FieldPath
from statebook.lifecycle.selectors import Requirement, requirements_of


def literal(value: str | Sequence[str]) -> str:
    """JSON's escapes are also CEL's, but for surrogate pairs."""
    return json.dumps(value, ensure_ascii=False)


def field(root: str, path: FieldPath) -> str:
    """An optional, which is empty if any step is absent."""
    return root + "".join(f"[?{literal(key)}]" for key in path)


def changed(path: FieldPath) -> str:
    return f"{field('object', path)} != {field('oldObject', path)}"


def selects(selector: str, root: str) -> str:
    return " && ".join(_holds(each, root) for each in requirements_of(selector)) or "true"


def _holds(requirement: Requirement, root: str) -> str:
    label = field(root, ("metadata", "labels", requirement.key))
    found = f"{label}.hasValue()"
    if requirement.values is not None:
        found += f" && {label}.value() in {literal(sorted(requirement.values))}"
    return f"!({found})" if requirement.negated else found
