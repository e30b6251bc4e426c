"""What all entries of watches.yaml share, whatever runs for them."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from statebook.config.files.mistakes import Place, hint, quoted
from statebook.config.watch import History
from statebook.config.watches.schema import EntrySchema
from statebook.config.watches.selectors import build_selector

_VERBS = ("get", "list", "watch", "create", "update", "patch", "delete", "deletecollection")
_SPECIAL_VERBS = ("*", "use", "bind", "escalate", "impersonate", "approve", "sign", "attest")


def entry_fields(given: EntrySchema, place: Place) -> Mapping[str, Any]:
    """The fields of a Watch that do not depend on what runs for it."""
    check_vars(given.vars, place)
    for n, rule in enumerate(given.permissions):
        for verb in set(rule.verbs).difference(_VERBS, _SPECIAL_VERBS):
            at = place / "permissions" / n / "verbs"
            at.report(f"unknown verb {quoted(verb)}{hint(verb, _VERBS)}")
    return {
        "group": given.group,
        "version": given.version,
        "kind": given.kind,
        "vars": given.vars,
        "selector": build_selector(given.selector, place / "selector"),
        "watch_children": given.watch_dependent_resources,
        "allow_empty_plays": given.allow_empty_plays,
        "history": History(given.history.keep, given.history.diff) if given.history else None,
        "max_verbosity": given.max_verbosity,
        "permissions": tuple(
            rule.model_dump(by_alias=True, exclude_defaults=True) for rule in given.permissions
        ),
    }


def check_vars(names: Iterable[str], place: Place) -> None:
    for name in names:
        if name.startswith("statebook"):
            (place / "vars" / name).report(
                f"vars: {quoted(name)} starts with statebook, which is reserved; rename it"
            )
        elif not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            (place / "vars" / name).report(
                f"vars: {quoted(name)} cannot name an Ansible variable; use letters, digits and _"
            )
