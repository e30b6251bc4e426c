"""The databases and roles as the steps so far have left them, also if they only pretended.

So a step in check mode finds what the one before it would have made, and a real step and its
preview get their diff from the same notes.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any

from .postgres_server import Entry

NEW = 0
"""The oid of what a step has made."""

_Key = tuple[str, int]


class Catalog:
    def __init__(self, databases: dict[str, Entry], roles: dict[str, Entry]) -> None:
        self.databases, self.roles = databases, roles
        self._changes: dict[_Key, tuple[Entry | None, Entry | None]] = {}
        self._remarks: dict[_Key, list[str]] = defaultdict(list)

    def add(self, entry: Entry) -> Entry:
        self._note(_key(entry), None, entry)
        return entry

    def edit(self, entry: Entry, **fields: Any) -> Entry:
        edited = replace(entry, **fields)
        self._note(_key(entry), entry, edited)
        return edited

    def remove(self, entry: Entry) -> None:
        self._note(_key(entry), entry, None)

    def remark(self, entry: Entry, line: str) -> None:
        """For a change that is no field of the entry, or whose value must not be shown."""
        self._changes.setdefault(_key(entry), (entry, entry))
        self._remarks[_key(entry)].append(line)

    def forget_changes(self) -> None:
        self._changes.clear()
        self._remarks.clear()

    def diff(self) -> list[dict[str, str]]:
        return [
            {
                "before_header": str(before or after),
                "after_header": str(after or before),
                "before": _text(before, []),
                "after": _text(after, self._remarks[key]),
            }
            for key, (before, after) in self._changes.items()
            if before != after or self._remarks[key]
        ]

    def _note(self, key: _Key, before: Entry | None, after: Entry | None) -> None:
        entries = self.databases if key[0] == "database" else self.roles
        if before:
            entries.pop(before.name, None)
        if after:
            entries[after.name] = after
        first = self._changes[key][0] if key in self._changes else before
        self._changes[key] = (first, after)


def _key(entry: Entry) -> _Key:
    return entry.kind, entry.oid


def _text(entry: Entry | None, remarks: list[str]) -> str:
    if entry is None:
        return ""
    connectable = "yes" if entry.connectable else "no"
    lines = [f"name: {entry.name}"]
    if entry.kind == "database":
        limit = "none" if entry.connection_limit == -1 else entry.connection_limit
        lines += [f"owner: {entry.owner}", f"allows connections: {connectable}"]
        lines.append(f"connection limit: {limit}")
    else:
        lines.append(f"can log in: {connectable}")
    lines += [f"comment: {line}" for line in entry.comment.splitlines()]
    return "".join(f"{line}\n" for line in (*lines, *remarks))
