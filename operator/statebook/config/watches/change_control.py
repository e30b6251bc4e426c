"""The keys `approval`, `drift` and `rollout`."""

from typing import Annotated, Literal

from pydantic import Field

from statebook.config.files.mistakes import Place
from statebook.config.watches.field_types import OneOrMore
from statebook.config.watches.keys import Schema
from statebook.config.watches.rollout import RolloutSchema
from statebook.config.watches.selectors import SelectorSchema, build_selector
from statebook.lifecycle.changes.values import ApprovalRules, Change

ChangeName = Literal["Create", "Update", "Revision", "Delete"]


class ApprovalSchema(Schema):
    """Changes that are previewed, and then wait until a person approves that plan."""

    changes: Annotated[list[ChangeName], Field(alias="for", min_length=1), OneOrMore]
    """Update is a change to the spec or a dependency, and Revision one to the playbooks."""
    selector: SelectorSchema | None = None
    """Only objects with these labels need approval."""


class ChangeControlKeys(Schema):
    approval: ApprovalSchema | None = None
    """Which changes wait for a person. It implies `history`."""
    drift: Literal["repair", "report"] = "repair"
    """With report, drift and reapply runs are only previews. That implies `history`."""
    rollout: RolloutSchema | None = None
    """How fast changed playbooks reach the objects. By default, all at once."""

    @property
    def has_previews(self) -> bool:
        return self.approval is not None or self.drift == "report"


def build_approval(
    given: ApprovalSchema | None, cleans_up: bool, place: Place
) -> ApprovalRules | None:
    """`cleans_up` is whether the kind has a DeletionRequested playbook."""
    if given is None:
        return None
    if Change.DELETE in given.changes and not cleans_up:
        (place / "for").report(
            "Delete needs a DeletionRequested playbook under `states`; without one the object "
            "has no finalizer, and is gone before anyone can approve"
        )
    selector = build_selector(given.selector, place / "selector")
    return ApprovalRules(frozenset(map(Change, given.changes)), selector)
