"""`protect`: a finalizer keeps a dependency for as long as a user's record says that it is used.

A user and a dependency are two objects, so no write covers both. Each side therefore writes first
and reads the other afterwards. Of two that race, at least one sees what the other wrote.

    a user                                  whoever removes the finalizer
    1. stores a `Use` in its record         1. finds the dependency deleted, or marks it
    2. reads the dependency, and adds       2. lists the users afresh, and finds no `Use`
       the finalizer or clears the mark     3. removes the finalizer, on the very version
    3. is admitted, if it is not deleted       that it had before listing

Guarantees
- No run starts for a user unless the dependency will outlast the user's `Use`.
- A dependency that is being deleted admits nobody. A user that came too late takes its `Use` back,
  so it holds nothing up.
- A user that names another dependency keeps the former one until that change is wholly applied.
- Any number of operators and shards may do either side at once, and be killed between any writes.

Assumptions
- Reads are fresh, not from a cache.

Caveats
- With `protect: namespace`, a dependency that is deleted by itself is let go in spite of its users.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from statebook.lifecycle.observation import Observation
from statebook.lifecycle.record import Record
from statebook.lifecycle.related import Protect, Related, Use, user_groups

MARK = "releasing"
"""The annotation that is named like the finalizer says this, or else who holds up a deletion."""

_NAMED = 5


# The user's side.


def with_uses(seen: Observation, record: Record) -> Record:
    """`seen.record` must have been read before the dependencies were."""
    stored = {use.target: use for use in seen.record.uses}
    named = {each.use.target: (each.use, each) for each in _protecting(seen) if each.use}
    applied = record.progress.tracker == seen.inputs and not record.runs.running
    uses = [
        use
        for target, use in stored.items()
        if target not in named and use.admitted and not applied
    ]
    for target, (use, dependency) in named.items():
        before = stored.get(target)
        admitted = before.admitted if before else None
        if dependency.identity is None:  # its place is kept for when it is created again
            keep = admitted is not None
        elif _has_taken(seen, dependency) or (
            record.upstream.attempted and _admits(seen, dependency)
        ):
            keep, admitted = True, dependency.identity
        else:
            # One that has run with a namesake, or cannot tell, may have an upstream that needs it.
            keep = not dependency.deleting or admitted is not None or record.upstream.record_lost
        if keep:
            uses.append(replace(use, admitted=admitted))
    return replace(record, uses=tuple(uses))


def lacks_finalizer(record: Record, dependency: Related) -> bool:
    """Whether to add it now. Before the `Use` is stored, it would be taken off again."""
    wanted = _stored(record, dependency) and dependency.identity and not dependency.deleting
    return bool(wanted) and not dependency.protected


def not_admitted(seen: Observation) -> list[Related]:
    """The dependencies that may yet go from under a run that starts now."""
    return [
        each
        for each in _protecting(seen)
        if each.identity
        and not _admits(seen, each)
        and not (each.deleting and _has_taken(seen, each))
    ]


def uses_of(seen: Observation) -> tuple[Use, ...]:
    """Once our finalizer has gone, nothing will ever run for it, or correct its record."""
    return () if seen.deleting and not seen.has_finalizer else seen.record.uses


def _protecting(seen: Observation) -> list[Related]:
    """Where two keys name one object, `always` comes last, and so wins."""
    found = [each for each in seen.context.related if each.use]
    return sorted(found, key=lambda each: bool(each.use and each.use.protect == "always"))


def _stored(record: Record, dependency: Related) -> Use | None:
    target = dependency.use and dependency.use.target
    return next((use for use in record.uses if use.target == target), None)


def _admits(seen: Observation, dependency: Related) -> bool:
    assert dependency.use
    # Roles from before `protect` lack the permission, and their objects have to go on working.
    waived = dependency.refusal is not None and dependency.use.protect == "namespace"
    stored = _stored(seen.record, dependency) is not None
    return stored and not dependency.deleting and (dependency.protected or waived)


def _has_taken(seen: Observation, dependency: Related) -> bool:
    """It was admitted earlier, or was applied with this very object before it had `protect`."""
    stored, applied = _stored(seen.record, dependency), seen.record.progress.tracker
    if applied and applied.dependencies == seen.inputs.dependencies:
        return True
    return stored is not None and stored.admitted == dependency.identity


# The dependency's side.


@dataclass(frozen=True)
class User:
    title: str
    protect: Protect
    deleting: bool
    stalled_since: str | None = None
    """A time as the API server writes it."""

    def holds_outside_a_deleted_namespace(self, deleted_at: str) -> bool:
        """Whoever deletes the Secret of a deletion that is already Stalled is replacing it."""
        asked_for_help = self.stalled_since is not None and self.stalled_since <= deleted_at
        return self.protect == "always" or (self.deleting and not asked_for_help)


def is_protected(obj: Mapping[str, Any], finalizer: str) -> bool:
    return finalizer in user_groups(obj) and _note(obj, finalizer) != MARK


def protecting(obj: Mapping[str, Any], finalizer: str) -> dict[str, Any]:
    """The merge patch of its metadata by which a user protects it. Empty if there is none."""
    if is_protected(obj, finalizer) or "deletionTimestamp" in obj["metadata"]:
        return {}
    finalizers = dict.fromkeys([*(obj["metadata"].get("finalizers") or ()), finalizer])
    return {"finalizers": list(finalizers), "annotations": {finalizer: None}}


def reviewed(
    obj: Mapping[str, Any], finalizer: str, users: Sequence[User], namespace_deleting: bool
) -> dict[str, Any]:
    """The merge patch of its metadata, for this version only. `users` were listed after `obj`."""
    deleted_at, note = obj["metadata"].get("deletionTimestamp"), _note(obj, finalizer)
    if deleted_at and not namespace_deleting:
        users = [user for user in users if user.holds_outside_a_deleted_namespace(deleted_at)]
    if not users and (deleted_at or note == MARK):
        return unprotecting(obj, [finalizer])
    wanted = _names(users) if deleted_at else None if users else MARK
    return {} if wanted == note else {"annotations": {finalizer: wanted}}


def unprotecting(obj: Mapping[str, Any], finalizers: Sequence[str]) -> dict[str, Any]:
    others = [name for name in obj["metadata"].get("finalizers") or () if name not in finalizers]
    notes = {name: None for name in finalizers if name in user_groups(obj)}
    return {"finalizers": others} | ({"annotations": notes} if notes else {})


def holders(obj: Mapping[str, Any]) -> str:
    """Who keeps a dependency from going, as far as it says itself. Empty if nobody does."""
    found = []
    for finalizer, (resource, namespace) in user_groups(obj).items():
        note = _note(obj, finalizer)
        unnamed = f"{resource} in {namespace}" if namespace else resource
        found.append(note[:2000] if note and note != MARK else unnamed)
    more = f"; and those of {len(found) - _NAMED} more finalizers" if len(found) > _NAMED else ""
    return "; ".join(found[:_NAMED]) + more


def _note(obj: Mapping[str, Any], finalizer: str) -> str | None:
    note: str | None = (obj["metadata"].get("annotations") or {}).get(finalizer)
    return note


def _names(users: Sequence[User]) -> str:
    more = f" and {len(users) - _NAMED} more" if len(users) > _NAMED else ""
    return ", ".join(sorted(user.title for user in users)[:_NAMED]) + more
