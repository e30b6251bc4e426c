"""How an Operator SDK entry's object says that it was cancelled, to commands and later operators.

It is a condition. Where that cannot hold it, as with `manageStatus: false`, it is an annotation.
Either appears only after a cancel, and goes before the next run starts.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from statebook.errors import StatebookError
from statebook.history.playbook_run import PLAYBOOK_RUNS, RESULT, RunResult, decode, selector
from statebook.kube.client.api import Api
from statebook.lifecycle.annotations import CANCEL, RECONCILE_AT
from statebook.lifecycle.observation import status_of
from statebook.lifecycle.status import stored_conditions
from statebook.lifecycle.tracker import digest

CONDITION = "statebook.dev/Cancelled"
ANNOTATION = "statebook.dev/cancelled"

_RUN_ID = re.compile(r"[0-9a-f]{8}")
_STORED = re.compile(r"Run (\w+) was cancelled\..* \(inputs (\w+)-(\w+)\)")


@dataclass(frozen=True)
class Cancellation:
    run_id: str
    tracker: str
    request: str
    """A hash of the last value of `reconcile-at`."""

    @classmethod
    def after(cls, run_id: str, tracker: str, request: str | None) -> "Cancellation":
        return cls(run_id, tracker, digest(request)[:8])

    def holds(self, tracker: str, request: str | None) -> bool:
        """To remove a request is no new one."""
        return tracker == self.tracker and (not request or digest(request)[:8] == self.request)

    @property
    def message(self) -> str:
        return (
            f"Run {self.run_id} was cancelled. Nothing runs until the object is edited, "
            f"or {RECONCILE_AT} gets a new value."
        )

    def __str__(self) -> str:
        """All of it is in the message, since a schema may prune a condition's other fields."""
        return f"{self.message} (inputs {self.tracker}-{self.request})"


def stored_cancellation(obj: Mapping[str, Any]) -> Cancellation | None:
    texts = [stored_conditions(status_of(obj)).get(CONDITION, {}).get("message")]
    texts.append((obj["metadata"].get("annotations") or {}).get(ANNOTATION))
    found = next(filter(None, (_STORED.fullmatch(str(text)[:400]) for text in texts)), None)
    return Cancellation(*found.groups()) if found else None


async def cancellation_of_lost_run(
    api: Api, obj: Mapping[str, Any], tracker: str
) -> Cancellation | None:
    """If the object names a run whose operator was killed, and has not been edited since.

    Only that run's record can tell, so ask before it is marked Interrupted.
    """
    metadata = obj["metadata"]
    run_id = (metadata.get("annotations") or {}).get(CANCEL, "").strip()
    if not _RUN_ID.fullmatch(run_id):
        return None
    path = PLAYBOOK_RUNS.path(metadata.get("namespace") or api.credentials.namespace)
    labels = f"{selector(metadata['uid'], run_id)},{RESULT}={RunResult.RUNNING.value}"
    try:
        listing = await api.request("GET", path, params={"labelSelector": labels})
        specs = [decode(item).spec for item in listing["items"]]
    except StatebookError:  # history is best effort
        return None
    unedited = next((spec for spec in specs if spec.generation == metadata.get("generation")), None)
    return Cancellation.after(run_id, tracker, unedited.request) if unedited else None
