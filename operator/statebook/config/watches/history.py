"""The key `history`, which both styles of watch have."""

from typing import Annotated

from pydantic import Field

from statebook.config.watch import History
from statebook.config.watches.keys import Schema


class HistorySchema(Schema):
    """Keeps each run as a PlaybookRun, which people can read without the operator's log."""

    keep: Annotated[int, Field(ge=1, le=100, strict=True)] = History.keep
    """How many runs are kept for each object."""
    diff: bool = History.diff
    """Whether playbooks run with --diff, so that a record shows what each task changed."""
