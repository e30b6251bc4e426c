"""Which of an object's PlaybookRuns are kept, and under what names."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

from statebook.history.playbook_run import (
    PLAN,
    PREVIEW,
    RESULT,
    ROUTINE,
    RUN_ID,
    STARTED_AT,
    PlaybookRun,
    RunResult,
)
from statebook.lifecycle.durations import format_time


@dataclass(frozen=True)
class Kept:
    """All that has to be remembered of a stored record."""

    id: str
    started_at: str
    running: bool
    uneventful: bool
    preview: bool
    plan: str

    @classmethod
    def of(cls, run: PlaybookRun) -> "Kept":
        spec, running = run.spec, run.status.result is RunResult.RUNNING
        started_at = format_time(spec.started_at)
        return cls(spec.id, started_at, running, run.uneventful, spec.preview, spec.plan)

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> "Kept":
        labels, annotations = metadata["labels"], metadata.get("annotations") or {}
        return cls(
            labels.get(RUN_ID, ""),
            annotations.get(STARTED_AT, ""),
            labels.get(RESULT) == RunResult.RUNNING,
            labels.get(ROUTINE) == "true",
            labels.get(PREVIEW) == "true",
            labels.get(PLAN, ""),
        )


def name_for(run: PlaybookRun, kept: Mapping[str, Kept]) -> str:
    """Quick uneventful runs share a name, so that each replaces the last in a single write."""
    if stored := next((name for name, each in kept.items() if each.id == run.spec.id), None):
        return stored
    owner = run.spec.object
    shares = run.uneventful and run.status.result is not RunResult.RUNNING
    suffix = f"routine-{owner.uid[:8]}" if shares else run.spec.id
    return re.sub(r"[^a-z0-9]+", "-", f"{owner.kind}-{owner.name[:150]}-{suffix}".lower())


def surplus(
    kept: Mapping[str, Kept], keep: int, newest: str | None = None, named: Collection[str] = ()
) -> list[str]:
    """The names of the records to delete. `newest` is so, whatever the clocks of replicas said.

    The latest uneventful run stays only if the others leave room. While it is still running it
    stays in any case, so that it can be followed.

    A preview counts as a change once its plan has been applied. Any other takes no run's place, and
    stays until a later one has ended, and while it is `named` by a waiting plan or a drift report.
    """
    names = sorted(kept, key=lambda name: (name == newest, kept[name].started_at), reverse=True)
    previews = [name for name in names if kept[name].preview]
    applied = {each.plan for each in kept.values() if each.plan and not each.preview}
    approved = {kept[name].plan: name for name in reversed(previews) if kept[name].plan in applied}
    unapproved = set(previews) - set(approved.values())
    staying = [name for name in names if not (kept[name].uneventful or name in unapproved)][:keep]
    routine = next((name for name in names if kept[name].uneventful), None)
    if routine and (len(staying) < keep or kept[routine].running):
        staying.append(routine)
    staying += previews[:1] + [name for name in previews if not kept[name].running][:1]
    return [name for name in names if name not in staying and kept[name].id not in named]
