"""How large and how deep an object may be, in either style of watch.

One that is past a limit is refused: no playbook runs for it, except to clean up after it.
"""

import json
from collections.abc import Mapping
from typing import Any

from statebook.kube.nesting import decode, deeper_than
from statebook.kube.resources import Object
from statebook.lifecycle.observation import value_at

DEEPEST = 160
STORABLE = 1536 * 1024
"""What etcd takes by default."""
LARGEST = STORABLE - 8 * 1024
OUR_ALLOWANCE = 4 * 1024
"""So much of the record and conditions does not count, or writing them could pass the limit."""


def refusal(obj: Mapping[str, Any], needs_room: bool = True) -> str | None:
    """Why an object is refused, and what to do. Without `needs_room`, its size is no matter."""
    for name, value in obj.items():
        # Its metadata is deep only through managedFields, which no playbook has a use for.
        if name != "metadata" and deeper_than(value, DEEPEST - 1):
            return f".{name[:60]} is nested more than {DEEPEST} levels deep. Flatten it."
    if not needs_room or excess(obj) <= 0:
        return None
    status = obj.get("status")
    parts = {f".{name}": value for name, value in obj.items() if name != "status"}
    parts |= {f".status.{k}": v for k, v in status.items()} if isinstance(status, dict) else {}
    largest = max(parts, key=lambda name: size_of(parts[name]))
    # Its own size is left out, as writing this message would change that.
    return f"The object is too large: over {LARGEST:,} bytes, most in {largest[:60]}. Shrink it."


def excess(obj: Mapping[str, Any]) -> int:
    """By how many bytes it is past the limit on size. Negative if it has room."""
    ours = [value_at(obj, ("status", name)) for name in ("statebook", "conditions")]
    return size_of(obj) - min(size_of(ours), OUR_ALLOWANCE) - LARGEST


def size_of(value: object) -> int:
    """As the API server stores it: Go spends six bytes on each of <, > and &."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return len(text.encode(errors="replace")) + 5 * sum(map(text.count, "<>&"))


def readable(obj: Mapping[str, Any]) -> Object:
    """For a playbook: whatever lies deeper than the limit is replaced by its JSON, as text."""
    whole = dict(obj)
    return decode(json.dumps(whole), DEEPEST) if deeper_than(whole, DEEPEST) else whole
