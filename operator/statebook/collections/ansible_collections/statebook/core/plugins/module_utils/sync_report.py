"""What a sync says of its children: the condition ChildrenReady, and errors that name a file."""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime

from .cluster_api import Object, terminating
from .sync_failure import summary
from .sync_family import Child

CONDITION = "ChildrenReady"

_PLACE = re.compile(r"document \d+, line (\d+)")
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_SOONEST_LOOK = 5


def has_failed(child: Child) -> bool:
    return _condition(child.live or {}, "Ready").get("reason") == "Error"


def children_condition(children: Iterable[Child]) -> dict[str, str]:
    failed, pending = [], []
    for child in children:
        assert child.live
        ready = _condition(child.live, "Ready")
        current = ready.get("observedGeneration") == child.live["metadata"]["generation"]
        message = with_file_names(ready.get("message", ""), child.files) if current else ""
        line = f"VidraResource {child.name}: {message[:600] or 'it has not reported yet'}"
        if current and has_failed(child):
            failed.append(line)
        elif not (current and ready.get("status") == "True") and not terminating(child.live):
            pending.append(line)
    status, reason = ("Unknown", "Pending") if pending else ("True", "Settled")
    if failed:
        status, reason = "False", "Error"
    message = summary(failed or pending)
    return {"type": CONDITION, "status": status, "reason": reason, "message": message}


def next_look(sync: Object, condition: Mapping[str, str], interval: str) -> str:
    """A child's status starts no run of the sync, so the sync polls early until all are Ready.

    The pause is as long as the condition has had its status, which doubles it up to the interval.
    """
    if condition["status"] == "True":
        return interval
    pause, before = _SOONEST_LOOK, _condition(sync, CONDITION)
    if before.get("status") == condition["status"]:
        age = datetime.now(UTC) - datetime.fromisoformat(before["lastTransitionTime"])
        pause = max(pause, int(age.total_seconds()))
    parts = re.findall(r"([\d.]+)(ms|s|m|h)", str(interval))  # another source's may be a number
    seconds = sum(float(number) * _UNITS[unit] for number, unit in parts)
    return f"{pause}s" if pause < seconds else interval


def with_file_names(message: str, files: Mapping[str, int]) -> str:
    """Turns each place in a joined manifest into the place in the file that it came from."""

    def place(match: re.Match[str]) -> str:
        line = int(match[1])
        above = [(start, name) for name, start in files.items() if start <= line]
        if not above:
            return match[0]
        start, name = max(above)
        return f"{name}, line {line - start + 1}"

    return _PLACE.sub(place, message)


def _condition(obj: Object, type: str) -> Object:
    conditions = (obj.get("status") or {}).get("conditions") or ()
    return next((each for each in conditions if each.get("type") == type), {})
