"""The key `rollout`: how fast a new revision reaches a kind's objects."""

import re
from typing import Annotated

from pydantic import Field, PlainValidator, WithJsonSchema

from statebook.config.files.mistakes import Place, quoted
from statebook.config.watches.keys import Schema
from statebook.config.watches.selectors import SelectorSchema, build_selector
from statebook.lifecycle.rollout.values import RolloutRules


def _count_or_share(value: object) -> tuple[int, bool]:
    found = re.fullmatch(r"([1-9][0-9]{0,8})(%?)", str(value))
    if not found or (found[2] and int(found[1]) > 100):
        raise ValueError(
            f"{quoted(value)} is neither a number of objects, from 1, nor a share from 1% to 100%"
        )
    return int(found[1]), bool(found[2])


_CountOrShare = Annotated[
    tuple[int, bool],
    PlainValidator(_count_or_share),
    WithJsonSchema({"type": ["string", "integer"]}),
]


class RolloutSchema(Schema):
    """Paces the runs that changed playbooks or vars cause, and halts if they fail."""

    first: SelectorSchema | None = None
    """The objects that must settle at a new revision before any other gets it."""
    at_once: _CountOrShare | None = None
    """How many objects take it at a time, such as 5 or 10%. By default, one."""
    halt_after: Annotated[int, Field(ge=1, strict=True)] = RolloutRules.halt_after
    """No further object gets it while so many are failing at it."""


def build_rollout(given: RolloutSchema | None, place: Place) -> RolloutRules | None:
    if given is None:
        return None
    at_once, in_percent = given.at_once or (RolloutRules.at_once, False)
    first = build_selector(given.first, place / "first")
    return RolloutRules(first, at_once, in_percent, given.halt_after)
