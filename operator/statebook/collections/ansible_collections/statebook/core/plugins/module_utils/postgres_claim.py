"""What one object may do to what it finds on the server. No I/O: a refusal says what to do."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from .postgres_marker import Holder
from .postgres_server import Entry, Refusal

UID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
IMPORT_ANNOTATIONS = {
    "database": "statebook.dev/external-id",
    "role": "statebook.dev/external-role",
}


@dataclass(frozen=True)
class Claim:
    holder: Holder
    name: str
    owner: str
    password: str | None = None
    """None means that the role is someone else's, to be used as it is."""
    connection_limit: int = -1
    importable: bool = True
    """False once the object has an id: it cannot be told to import after that."""
    saved_id: str | None = None

    @property
    def uids(self) -> tuple[str, ...]:
        """The holder's, and its predecessor's if it was restored from a backup with its status.

        No import runs for such an object, but its saved id is the uid that made the database.
        """
        saved = self.saved_id or ""
        restored = UID.fullmatch(saved) and saved != self.holder.uid
        return (self.holder.uid, saved) if restored else (self.holder.uid,)

    def validate(self) -> None:
        for what, name in (("database", self.name), ("role", self.owner)):
            # PostgreSQL would cut a longer name short, and that may be another's name.
            if not 0 < len(name.encode()) <= 63 or "\0" in name:
                raise Refusal(f"a {what}'s name must have 1 to 63 bytes and no NUL: {name!r}")
        if self.owner.startswith("pg_") or self.owner in ("public", "none"):
            raise Refusal(f'PostgreSQL reserves the role name "{self.owner}": set spec.owner')
        if self.password is not None and (not self.password or "\0" in self.password):
            raise Refusal(
                "the key that spec.passwordSecretRef names is missing from its Secret, "
                "is empty, or holds a NUL"
            )

    def holds(self, entry: Entry | None) -> bool:
        ours = [Holder(self.holder.name, uid) for uid in self.uids]
        return entry is not None and entry.holder in ours

    def inherits(self, entry: Entry) -> bool:
        """It is ours, or was held by an earlier object of our name."""
        return entry.holder is not None and entry.holder.name == self.holder.name

    def ours_or_free(self, entries: Mapping[str, Entry], name: str) -> Entry | None:
        """Our entry of that name, or None if we may create it."""
        if entry := entries.get(name):
            if not self.holds(entry) or (entry.kind == "role" and entry.protected):
                raise self._taken(entry)
            return entry
        if renamed := next((each for each in entries.values() if self.holds(each)), None):
            raise Refusal(
                f'{renamed.kind} "{name}" was renamed to "{renamed.name}". Rename it back, or '
                "clear its comment to have a new one made. Then set statebook.dev/reconcile-at"
            )
        return None

    def database_to_import(self, databases: Mapping[str, Entry], external_id: str) -> Entry:
        """A name asks for any database that is free. An id of ours proves only what we marked."""
        if external_id != self.name and not UID.fullmatch(external_id):
            raise Refusal(
                f'the annotation asks for database "{external_id}", but the spec names '
                f'"{self.name}". Correct it, or re-create the object with that spec.name'
            )
        database = databases.get(self.name)
        if database is None:
            raise Refusal(
                f'database "{self.name}" does not exist. Restore it and set '
                "statebook.dev/reconcile-at, or re-create the object without the annotation"
            )
        if external_id != self.name and database.holder is None:
            raise self._taken(database)
        self.check_importable(database)
        if database.owner != self.owner:
            raise Refusal(
                f'{database} is owned by role "{database.owner}", not "{self.owner}". '
                "Re-create the object with that spec.owner"
            )
        return database

    def check_importable(self, entry: Entry) -> None:
        if entry.protected or (entry.holder and not self.inherits(entry)):
            raise self._taken(entry)

    def _taken(self, entry: Entry) -> Refusal:
        comment_on = 'COMMENT ON {} "{}" IS'.format(
            entry.kind.upper(), entry.name.replace('"', '""')
        )
        again = "and set statebook.dev/reconcile-at"
        if entry.protected:
            advice = f"{entry} is never managed: {entry.protected}"
        elif entry.holder and not (self.importable and self.inherits(entry)):
            advice = (
                f"{entry} belongs to Database {entry.holder.name} (uid {entry.holder.uid}). "
                f"If that object is gone for good, run `{comment_on} NULL` {again}"
            )
        elif self.importable:
            advice = (
                f"{entry} already exists. To import it, annotate this object with "
                f"{IMPORT_ANNOTATIONS[entry.kind]}={entry.name}"
            )
        else:
            advice = (
                f"{entry} exists, but lacks this object's marker. To import it, run "
                f"`{comment_on} '{self.holder.marker}'` {again}"
            )
        if entry.kind == "role":
            advice += ". To use the role as it is, remove spec.passwordSecretRef"
        return Refusal(advice)
