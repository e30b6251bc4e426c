"""Warns of handlers that a failed run would lose.

Ansible drops notified handlers when a later task fails. On the retry the notifying task changes
nothing, so it notifies nobody, and the object is Ready though the handler never ran.
"""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from statebook.config.ansible.layout import Layout
from statebook.config.ansible.sources import Sources
from statebook.config.ansible.tasks import Task, is_false
from statebook.config.watch import Playbook, Role
from statebook.review.findings import Finding

_LOST = (
    "if a later task fails, the handler of this `notify` never runs, even on the retry; "
    "set `force_handlers = true` under [defaults] in ansible.cfg, or on the play"
)


def handler_findings(
    loaded: Sequence[Task], source: Path | Role, variables: Mapping[str, Any], root: Path
) -> Iterator[Finding]:
    """Only of the first such task, as one setting mends all."""
    # Ansible has merged the play's keyword, the environment and ansible.cfg.
    unforced = [task for task in loaded if is_false(task.keywords["force_handlers"])]
    includes = (task for task in unforced if task.module in ("include_tasks", "include_role"))
    if any(task.templates for task in includes):  # Ansible could not follow these, but we can.
        found = Sources([Playbook(source, timeout=0)], variables, Layout(root)).tasks
        seen = {task.file for task in loaded}
        unforced += (task for task, _ in found if task.file not in seen)
    if first := next((task for task in unforced if task.keywords.get("notify")), None):
        yield Finding(_LOST, first.where, warning=True)
