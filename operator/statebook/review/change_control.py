"""Warns where `approval`, `drift: report` or `rollout` does less than it seems to."""

from collections.abc import Iterable, Iterator

from statebook.config.ansible.tasks import Task, is_false
from statebook.config.files.mistakes import Place
from statebook.config.watch import Watch
from statebook.review.findings import Finding, at

_CONTROL = ("assert", "debug", "fail", "meta", "set_fact", "include_role", "include_tasks")
_READS = ("find", "getent", "ping", "setup", "slurp", "stat", "wait_for")


def change_control_findings(watch: Watch, tasks: Iterable[Task], place: Place) -> Iterator[Finding]:
    rules = watch.rules
    settled = {name for name, state in rules.machine.states.items() if state.settled}
    if settled.isdisjoint(watch.playbooks):
        why = "as no settled state has a playbook"
        if rules.report_drift:
            yield Finding(f"no drift is ever reported, {why}", at(place / "drift"), warning=True)
        if rules.rollout:
            yield Finding(f"there is nothing to roll out, {why}", at(place / "rollout"), True)
    if rules.approval or rules.report_drift:
        when = "before anyone has approved it" if rules.approval else "that only reports drift"
        message = (
            f"`check_mode: false` makes this task really run in a preview {when}; "
            "add `when: not statebook.preview`, or `changed_when: false` if it only reads"
        )
        yield from (Finding(message, t.where, warning=True) for t in tasks if _acts_in_previews(t))


def _acts_in_previews(task: Task) -> bool:
    if not is_false(task.keywords.get("check_mode")):
        return False
    reads = task.module in (*_CONTROL, *_READS) or task.module.endswith(("_info", "_facts"))
    changed_when = task.keywords.get("changed_when")
    conditions = changed_when if isinstance(changed_when, list) else [changed_when]
    knows = any("statebook.preview" in each for each in task.expressions)
    return not (reads or knows or any(map(is_false, conditions)))
