"""What people ask for through annotations."""

from collections.abc import Mapping
from dataclasses import dataclass

from statebook.lifecycle.changes.values import APPROVE, PREVIEW_AT
from statebook.lifecycle.durations import parse_duration
from statebook.lifecycle.rules import Rules
from statebook.lifecycle.verbosity import read_verbosity

CANCEL = "statebook.dev/cancel"
DELETION_POLICY = "statebook.dev/deletion-policy"
RECONCILE_AT = "statebook.dev/reconcile-at"
SAVED_FOR = "statebook.dev/saved-for"

SHORTEST_REAPPLY = 1.0


@dataclass(frozen=True)
class Annotations:
    external: Mapping[str, str]
    saved_for: str | None
    request: str | None
    cancel: str | None
    approve: str | None
    preview: str | None
    verbosity: int
    skip: bool
    orphan: bool
    reapply_period: float | None
    bad_policy: str | None
    bad_deletion_policy: str | None
    bad_period: str | None
    bad_verbosity: str | None


def read_annotations(rules: Rules, annotations: Mapping[str, str]) -> Annotations:
    names = rules.names
    skip, bad_policy = _choice(annotations, names.policy_annotation, "skip", "manage")
    orphan, bad_deletion_policy = _choice(annotations, DELETION_POLICY, "orphan", "delete")
    period, bad_period = rules.reapply_period, None
    if names.reapply_annotation in annotations:
        try:
            period = parse_duration(annotations[names.reapply_annotation])
        except ValueError as error:
            bad_period = f"The annotation {names.reapply_annotation} is ignored: {error}."
    verbosity, bad_verbosity = read_verbosity(annotations, rules.max_verbosity)
    return Annotations(
        external={
            key.removeprefix(names.external_prefix): value
            for key, value in annotations.items()
            if key.startswith(names.external_prefix)
        },
        saved_for=annotations.get(SAVED_FOR),
        request=annotations.get(RECONCILE_AT),
        cancel=annotations.get(CANCEL, "").strip() or None,
        approve=annotations.get(APPROVE, "").strip() or None,
        preview=annotations.get(PREVIEW_AT),
        verbosity=verbosity,
        skip=skip,
        orphan=orphan,
        reapply_period=max(period, SHORTEST_REAPPLY) if period else None,
        bad_policy=bad_policy,
        bad_deletion_policy=bad_deletion_policy,
        bad_period=bad_period,
        bad_verbosity=bad_verbosity,
    )


def _choice(
    annotations: Mapping[str, str], name: str, yes: str, no: str
) -> tuple[bool, str | None]:
    """A misspelt policy was meant to protect something, so it never reads as the default."""
    value = annotations.get(name, "").strip().lower()
    if value in (yes, no, ""):
        return value == yes, None
    return False, f'The annotation {name} is {value[:40]!r}. Set it to "{yes}" or "{no}".'
