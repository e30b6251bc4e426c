"""The proof of ownership: one line in the comment on a database or role.

It lives in PostgreSQL and not in the object's status, so it is written in the same transaction as
what it marks, and vanishes with it. Whatever else the comment says is kept.
"""

import re
from dataclasses import dataclass

LEFT_BEHIND = "Managed by Statebook: to be dropped with its last database"
"""On a role whose holder was deleted while other databases still used it."""

_ANY_MARKER = re.compile(r"^Managed by Statebook: .*\n?", re.MULTILINE)
_HOLDER = re.compile(r"^Managed by Statebook: (\S+) \(uid (\S+)\)$", re.MULTILINE)


@dataclass(frozen=True)
class Holder:
    """A Kubernetes object. One that is restored from a backup keeps its name, but not its uid."""

    name: str
    uid: str

    @property
    def marker(self) -> str:
        return f"Managed by Statebook: {self.name} (uid {self.uid})"


def holder_in(comment: str) -> Holder | None:
    found = _HOLDER.search(comment)
    return Holder(found[1], found[2]) if found else None


def marked(comment: str, marker: str) -> str:
    """The comment with this marker in place of any other."""
    rest = _ANY_MARKER.sub("", comment).rstrip("\n")
    return f"{rest}\n{marker}" if rest else marker
