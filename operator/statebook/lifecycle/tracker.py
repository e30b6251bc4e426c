"""The tracker: a fingerprint of everything that a playbook's work depends on."""

import hmac
import json
from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """Why a run starts."""

    TRANSITION = "Transition"
    POLL = "Poll"
    RETRY = "Retry"
    SPEC_CHANGED = "SpecChanged"
    DEPENDENCY_CHANGED = "DependencyChanged"
    OPERATOR_CHANGED = "OperatorChanged"
    REAPPLY = "Reapply"
    DRIFT = "Drift"
    CHILD_CHANGED = "ChildChanged"
    REQUESTED = "Requested"
    HOSTS_REMOVED = "HostsRemoved"


@dataclass(frozen=True)
class Tracker:
    generation: int
    dependencies: str = ""
    revision: str = ""

    def change_since(self, earlier: "Tracker") -> Reason | None:
        if self.generation != earlier.generation:
            return Reason.SPEC_CHANGED
        if self.dependencies != earlier.dependencies:
            return Reason.DEPENDENCY_CHANGED
        if self.revision != earlier.revision:
            return Reason.OPERATOR_CHANGED
        return None


def digest(content: object, key: str = "") -> str:
    """A short hash of JSON content.

    A Secret is hashed with its uid as the key. The uid is stored nowhere beside the hash, so
    someone who can read status but not the Secret cannot test guesses at a password.
    """
    text = json.dumps(content, sort_keys=True, separators=(",", ":"))
    return hmac.digest(key.encode(), text.encode(), "sha256").hex()[:20]
