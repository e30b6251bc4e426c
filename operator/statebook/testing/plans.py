"""Plans and previews, as values for a test to assert on."""

from dataclasses import dataclass

from statebook.history.playbook_run import PlaybookRun, TaskRecord
from statebook.history.specs import changes_of
from statebook.lifecycle.changes.values import APPROVE, APPROVED, Findings, Plan, PreviewRecord
from statebook.local.api import Object
from statebook.testing.conditions import condition


@dataclass(frozen=True)
class Previewed:
    id: str | None
    """The plan's. None for a preview that a test asked for."""
    changes: list[str]
    """Of Create, Update, Revision and Delete."""
    changed: list[str]
    """The names of tasks, each once, as are the next two."""
    unchecked: list[str]
    really_ran: list[str]
    incomplete: str | None
    run: PlaybookRun

    @classmethod
    def of(cls, findings: Findings, run: PlaybookRun, plan: Plan | None = None) -> "Previewed":
        tasks = run.status.tasks
        return cls(
            id=plan.id if plan else None,
            changes=[change.value for change in plan.changes] if plan else [],
            changed=_names([task for task in tasks if task.status == "changed"]),
            unchecked=_names([task for task in tasks if task.unchecked]),
            really_ran=_names([task for task in tasks if task.really_ran]),
            incomplete=findings.incomplete,
            run=run,
        )

    def diff(self, host: str | None = None) -> str:
        """All that one host would get, or that any would."""
        status = self.run.status
        assert host is None or host in status.host_names, f"{host} is not in {status.host_names}"
        return "".join(t.diff for t in status.tasks if host is None or host in status.hosts_of(t))


def waiting_plan(obj: Object | None) -> Plan | None:
    approved = condition(obj, APPROVED) or {}
    if obj is None or approved.get("reason") != "Waiting":
        return None
    plan, metadata = changes_of(obj).plan, obj["metadata"]
    current = approved.get("observedGeneration") == metadata["generation"]
    return (
        plan
        if plan and current and plan.id != metadata.get("annotations", {}).get(APPROVE)
        else None
    )


def answered_preview(request: str, obj: Object | None) -> PreviewRecord | None:
    preview = changes_of(obj or {}).preview
    return preview if preview and preview.request == request and preview.findings else None


def _names(tasks: list[TaskRecord]) -> list[str]:
    return list(dict.fromkeys(task.name for task in tasks))
