"""What `statebook plan` prints around a preview's tasks, and its JSON."""

from collections.abc import Iterator
from typing import Any

from typer import style

from statebook.cli.plan_layout import fold, host_lines, one_line, summary_lines, task_lines
from statebook.config.files.mistakes import quoted
from statebook.errors import StatebookError
from statebook.history.playbook_run import RunStatus, TaskRecord
from statebook.lifecycle.durations import format_time
from statebook.triage.plans.fetching import Previewed, changes_in


def lines(found: Previewed, only_host: str | None, approve: str) -> Iterator[str]:
    """`approve` is the command that approves it."""
    status, plan = found.record.status if found.record else None, found.plan
    if status and only_host is not None and only_host not in status.host_names:
        raise StatebookError(
            f"Preview {found.run_id} has no host {quoted(only_host)}. "
            f"Its hosts are: {fold(status.host_names) or 'none'}"
        )
    yield from _heading(found)
    if status:
        yield from task_lines(status, only_host)
        if only_host is None:
            yield from host_lines(status)
        else:
            yield from ("", f"That is only {one_line(only_host)}. What follows is of all hosts.")
    yield from summary_lines(found.findings, status, plan.children if plan else 0)
    if status:
        yield from ("", _what_next(found, approve))


def _heading(found: Previewed) -> Iterator[str]:
    plan, title = found.plan, found.scene.title
    what = f"Plan {plan.id} for {title}" if plan else f"Preview of {title}"
    changes = f": {', '.join(plan.changes)}" if plan else ""
    yield style(one_line(what + changes), bold=True)
    states = ", ".join(found.findings.states) or "nothing"
    when = f" at {format_time(found.record.spec.started_at, 'seconds')}" if found.record else ""
    yield one_line(f"Preview {found.run_id} ran {states} in check mode{when}.")
    for child in found.record.spec.drifted if found.record else ():
        yield style(f"Drift: {one_line(child)}", fg="yellow")
    if plan and plan.replaces:
        differed = f"Plan {plan.replaces} was approved, but a second preview showed this instead."
        yield style(one_line(differed), fg="yellow")


def _what_next(found: Previewed, approve: str) -> str:
    scene, plan = found.scene, found.plan
    if found.record and found.record.spec.generation != scene.obj["metadata"].get("generation"):
        return "The object was edited meanwhile, so this is out of date. Ask again."
    if plan is None and changes_in(scene).plan:
        return "This is not the plan that waits. Ask again, without --fresh."
    if plan is None or plan.harmless:
        return "This was only a preview, and nothing waits for approval."
    if found.approved:
        return "It has been approved, and is applied if a second preview shows the same."
    return f"To apply it: {style(one_line(approve), bold=True)}"


def as_json(found: Previewed) -> dict[str, Any]:
    findings, plan = found.findings, found.plan
    status = found.record.status if found.record else None
    return {
        "id": plan and plan.id,
        "waiting": plan is not None and not (plan.harmless or found.approved),
        "changes": list(plan.changes) if plan else [],
        "children": plan.children if plan else 0,
        "preview": found.run_id,
        "states": findings.states,
        "changed": findings.changed,
        "unchecked": findings.unchecked,
        "failed": findings.failed,
        "reallyRan": findings.really_ran,
        "incomplete": findings.incomplete,
        "omittedTasks": status and status.omitted_tasks,
        "tasks": status and [_task(status, task) for task in status.tasks],
    }


def _task(status: RunStatus, task: TaskRecord) -> dict[str, Any]:
    names = ("state", "name", "place", "status", "ignored", "unchecked", "abridged", "items")
    fields = {name: getattr(task, name) for name in (*names, "message", "diff")}
    return fields | {"reallyRan": task.really_ran, "hosts": status.hosts_of(task)}
