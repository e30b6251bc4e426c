"""Which service account and connection Secret an object has, and when they hold its runs back.

A connection Secret can be renamed, and its values must survive a crash at any point of that. So
the record names every Secret that may hold them, before any is written. The first of those that
exists has the values. A run starts by moving them to the last, and deleting the others.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any

from statebook.lifecycle.annotations import DELETION_POLICY
from statebook.lifecycle.observation import MissingDependency, value_at
from statebook.lifecycle.rules import FieldPath

NO_CONNECTION_SECRET = "fact statebook_connection needs `connectionSecret` in watches.yaml"
WITHOUT_ACCOUNT = (
    "Its ServiceAccount went with its namespace, so the playbook could not reach the cluster. "
    f"To delete it and leave the upstream alone, set {DELETION_POLICY}: orphan."
)

_NAME = re.compile(r"(?=.{1,253}\Z)[a-z0-9]([a-z0-9-]*[a-z0-9])?(\.[a-z0-9]([a-z0-9-]*[a-z0-9])?)*")


def is_name(text: object) -> bool:
    return isinstance(text, str) and bool(_NAME.fullmatch(text))


def name_in(
    obj: Mapping[str, Any], path: FieldPath | None, default: str | None, kind: str
) -> str | MissingDependency | None:
    """None if the object gives no name, and there is no default."""
    given = value_at(obj, path) if path else None
    name = default if given in (None, "") else given
    if name is None or is_name(name):
        return name
    source = ".".join(path) if path and name is given else f'"{name}"'
    return MissingDependency(f"{source} is not a valid name for a {kind}.", needs_edit=True)


def holders(
    recorded: tuple[str, ...], wanted: str | None, ours: Collection[str]
) -> tuple[str, ...]:
    """The Secrets to record before a run. `ours` are those that exist and are the object's.

    An object that no longer names one goes on with the last, since that has its password.
    """
    former = tuple(name for name in recorded if name in ours and name != wanted)
    return (*former, wanted) if wanted else former


def foreign_secret(name: str, owner: str | None) -> MissingDependency:
    whose = f"belongs to {owner}" if owner else "was not made for this object"
    return MissingDependency(
        f'The connection Secret "{name}" already exists and {whose}, so it is left alone. '
        "Name another, or delete it.",
        needed_for_deletion=False,
        needs_edit=True,
    )


def unnamed_account(path: FieldPath | None) -> MissingDependency:
    message = f"{'.'.join(path or ())} is not set. It must name a ServiceAccount."
    return MissingDependency(message, needs_edit=True)


def missing_account(name: str, namespace: str, namespace_is_going: bool) -> MissingDependency:
    """In a namespace that is going it can never come back, so deletion is tried without it."""
    message = f'Waiting for the ServiceAccount "{name}" in {namespace}.'
    return MissingDependency(message, needed_for_deletion=not namespace_is_going)
