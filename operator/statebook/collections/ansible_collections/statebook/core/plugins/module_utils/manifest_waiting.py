"""One look at the health of what was applied. The wait between looks is the operator's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime

from .cluster_api import Cluster, Object
from .manifest_health import Broken, what_is_missing
from .manifest_inventory import Entry

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_SHORTEST_PAUSE, _LONGEST_PAUSE = 2, 30


@dataclass(frozen=True)
class Health:
    late: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    clock: Object | None = None
    """For `.status.waiting`, since the timeout spans many runs."""
    pause: float | None = None


def look(cluster: Cluster, resource: Object, written: Mapping[Entry, Object]) -> Health:
    late, failures = [], []
    for entry, obj in written.items():
        try:
            if missing := what_is_missing(cluster, entry, obj):
                late.append(f"{entry}: {missing}")
        except Broken as error:
            failures.append(f"{entry} has failed: {error}")
    if not late:
        return Health(failures=failures)
    now, generation = datetime.now(UTC), resource["metadata"]["generation"]
    clock = (resource.get("status") or {}).get("waiting") or {}
    if clock.get("generation") != generation:
        clock = {"generation": generation, "since": now.isoformat(timespec="milliseconds")}
    waited = (now - datetime.fromisoformat(clock["since"])).total_seconds()
    timeout = resource["spec"]["timeout"]
    if (left := seconds(timeout) - waited) <= 0:
        failures += [f"Timed out after {timeout} waiting for {each}" for each in late]
    # Each look applies the whole manifest, so they get rarer as the wait goes on.
    pause = min(max(waited / 5, _SHORTEST_PAUSE), _LONGEST_PAUSE, max(left, 1))
    return Health([f"Waiting for {each}" for each in late], failures, clock, pause)


def seconds(duration: str) -> float:
    """Of a duration that the CRD has accepted."""
    return sum(float(n) * _SECONDS[unit] for n, unit in re.findall(r"([\d.]+)(ms|.)", duration))
