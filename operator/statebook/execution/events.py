"""What a run tells its caller while it goes on. All text is masked, and none is from `no_log`."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

RECORDED_VARIABLE = "_STATEBOOK_RECORDED"
"""In the environment of a run whose events are shown to people who may not read Secrets."""


@dataclass(frozen=True)
class Task:
    name: str
    place: str
    """As in playbooks/initial.yml:12. Empty for a task that is in no file of the author's."""

    def __str__(self) -> str:
        return f'task "{self.name}"' + (f" ({self.place})" if self.place else "")


class TaskStatus(StrEnum):
    OK = "ok"
    CHANGED = "changed"
    FAILED = "failed"
    SKIPPED = "skipped"
    UNREACHABLE = "unreachable"


@dataclass(frozen=True)
class Output:
    """A line that Ansible printed. Lines keep their order, but not relative to other events."""

    line: str


@dataclass(frozen=True)
class TaskStarted:
    """Once for each host, handlers included. `meta` tasks have none."""

    task: Task
    host: str


@dataclass(frozen=True)
class TaskResult:
    """One for a whole loop."""

    task: Task
    host: str
    status: TaskStatus
    message: str = ""
    ignored: bool = False
    """It failed or was unreachable, but the playbook ignores or rescues that."""
    really_ran: bool = False
    """It ran outside check mode. In a check run, only `check_mode: false` does that."""
    skipped_by_check_mode: bool = False
    """It, or an item of its loop, cannot be simulated, so a real run may do more than is shown.

    `no_log` hides why a task was skipped, so in check mode any skip under it counts.
    """
    path: str = "cold"
    """How it was run: `in_place`, `forked` from the warm process, or `cold`."""
    items: tuple[str, ...] = ()
    """In a check run, the items of its loop that changed, failed or could not be simulated."""


@dataclass(frozen=True)
class Diff:
    """Comes before its task's result. A loop has one for each item that changed."""

    task: Task
    host: str
    text: str
    """A unified diff, as `--diff` prints it."""


@dataclass(frozen=True)
class CutShort:
    """A `meta` task, which has no result, may have ended a play because this is a check run."""

    task: Task

    @property
    def as_result(self) -> TaskResult:
        message = "A real run may go on from here."
        return TaskResult(self.task, "", TaskStatus.SKIPPED, message, skipped_by_check_mode=True)


@dataclass(frozen=True)
class Recap:
    hosts: Mapping[str, Mapping[str, int]]
    """Each host's ok, changed, failures, unreachable, skipped, rescued and ignored."""


@dataclass(frozen=True)
class Notice:
    """Something that the author should hear of, as a warning Event on the object."""

    reason: str
    message: str


Event = Output | TaskStarted | TaskResult | Diff | CutShort | Recap | Notice
