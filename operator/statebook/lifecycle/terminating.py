"""Objects that a run met while they were being deleted, and that its owner therefore waits for."""

from collections.abc import Iterable
from dataclasses import dataclass

from statebook.lifecycle.camel_case import CamelCase

_NAMED = 3


@dataclass(frozen=True)
class Terminating(CamelCase):
    """One that has a deletionTimestamp, or an owner reference to a deleted predecessor."""

    api_version: str
    kind: str
    resource: str
    name: str
    uid: str
    namespace: str | None = None
    needed: bool = True
    """The run took it for its child. Otherwise it only read it, which is no bar to being Ready."""

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace + '/' if self.namespace else ''}{self.name}"


def waiting_for(terminating: Iterable[Terminating]) -> str | None:
    """What to say on the owner, if any of them keeps it from being Ready."""
    names = list(dict.fromkeys(str(each) for each in terminating if each.needed))
    if not names:
        return None
    more = f" and {len(names) - _NAMED} more" if len(names) > _NAMED else ""
    return f"Waiting for {', '.join(names[:_NAMED])}{more} to finish terminating."
