"""How watches.yaml names something to run: a playbook's path, or a mapping."""

from typing import Annotated

from pydantic import Discriminator, Tag

from statebook.config.watches.field_types import Duration, Text
from statebook.config.watches.keys import Schema

TEXT, MAPPING = "<text>", "<mapping>"
_TEXT_OR_MAPPING = Discriminator(
    lambda value: TEXT if isinstance(value, str) else MAPPING if isinstance(value, dict) else None,
    custom_error_type="path_or_mapping",
    custom_error_message="it must be a path or a mapping",
)


class PlaybookSchema(Schema):
    """What runs in one state: a playbook or a role."""

    playbook: Text | None = None
    """A playbook's path, relative to this file."""
    role: Text | None = None
    """A role's name, its path, or its name in a collection."""
    tasks_from: Text | None = None
    """The role's task file to run instead of main."""
    timeout: Duration | None = None
    """The longest that one run in this state may take."""


Source = Annotated[
    Annotated[Text, Tag(TEXT)] | Annotated[PlaybookSchema, Tag(MAPPING)], _TEXT_OR_MAPPING
]
Sources = Annotated[
    Annotated[Text, Tag(TEXT)] | Annotated[dict[str, Source], Tag(MAPPING)], _TEXT_OR_MAPPING
]
