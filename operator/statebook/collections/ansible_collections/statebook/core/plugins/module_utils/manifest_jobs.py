"""Remembers the Jobs that delete themselves, so that their absence is not taken for drift."""

import hashlib
import json
from collections.abc import Container, Iterable, Mapping

from .cluster_api import Object
from .manifest_health import condition
from .manifest_inventory import Entry

_JOB = ("batch", "Job")
_TTL = "ttlSecondsAfterFinished"


class Jobs:
    def __init__(self, stored: Iterable[Mapping[str, str]], must_succeed: bool) -> None:
        self._ran = {Entry(*_JOB, job["namespace"], job["name"]): job["digest"] for job in stored}
        self._must_succeed = must_succeed

    def has_run(self, entry: Entry, obj: Object) -> bool:
        return entry in self._ran and self._ran[entry] == _digest(obj)

    def until_seen(self, entry: Entry, obj: Object, live: Object | None) -> Object:
        """A Job whose outcome counts gets its time to live only once it was seen to succeed."""
        if not (self._must_succeed and _deletes_itself(entry, obj)):
            return obj
        if live and condition(live, "Complete").get("status") == "True":
            return obj
        return obj | {"spec": {key: value for key, value in obj["spec"].items() if key != _TTL}}

    def note(self, entry: Entry, obj: Object, written: Object) -> None:
        self._ran.pop(entry, None)
        if _deletes_itself(entry, written):
            self._ran[entry] = _digest(obj)

    def stored(self, inventory: Container[Entry]) -> list[dict[str, str]]:
        return [
            {"namespace": entry.namespace, "name": entry.name, "digest": digest}
            for entry, digest in sorted(self._ran.items())
            if entry in inventory
        ]


def _deletes_itself(entry: Entry, obj: Object) -> bool:
    return entry[:2] == _JOB and isinstance(obj.get("spec"), dict) and _TTL in obj["spec"]


def _digest(obj: Object) -> str:
    return hashlib.sha256(json.dumps(obj, sort_keys=True).encode()).hexdigest()[:32]
