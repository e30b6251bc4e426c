"""How many tasks of a run ended in each way."""

from collections.abc import Mapping
from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Counts:
    """As in Ansible's recap, so `ok` includes `changed` and `ignored`."""

    ok: int = 0
    changed: int = 0
    failed: int = 0
    unreachable: int = 0
    skipped: int = 0
    rescued: int = 0
    ignored: int = 0

    @classmethod
    def of_recap(cls, recap: Mapping[str, int]) -> "Counts":
        named = {**recap, "failed": recap.get("failures", 0)}
        return cls(**{each.name: named.get(each.name, 0) for each in fields(cls)})
