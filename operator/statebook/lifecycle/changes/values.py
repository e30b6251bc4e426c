"""What watches.yaml says about change control, and what the record remembers of it."""

from dataclasses import dataclass
from enum import StrEnum

from statebook.lifecycle.camel_case import CamelCase
from statebook.lifecycle.durations import Time

APPROVE = "statebook.dev/approve"
PREVIEW_AT = "statebook.dev/preview-at"
APPROVED = "Approved"
DRIFTED = "Drifted"


class Change(StrEnum):
    CREATE = "Create"
    UPDATE = "Update"
    """The spec or a dependency changed."""
    REVISION = "Revision"
    DELETE = "Delete"


@dataclass(frozen=True)
class ApprovalRules:
    changes: frozenset[Change]
    selector: str = ""
    """In the API server's syntax. Objects that it leaves out need no approval."""


@dataclass(frozen=True)
class Findings(CamelCase):
    """What a preview found. A task counts once for each host."""

    digest: str = ""
    """Of all that was shown. Two previews of the same change have the same."""
    states: tuple[str, ...] = ()
    """The playbooks that ran, in order."""
    changed: int = 0
    unchecked: int = 0
    """Tasks that check mode skipped. A real run may do anything in them."""
    really_ran: int = 0
    """Tasks with `check_mode: false`."""
    failed: int = 0
    """Tasks that failed in check mode. Even if that was ignored, a real run may act in them."""
    incomplete: str | None = None
    """Why it did not get to the end of the change."""

    @property
    def nothing_to_do(self) -> bool:
        return not (self.changed or self.unchecked or self.failed or self.incomplete)


@dataclass(frozen=True)
class PreviewRecord(CamelCase):
    id: str
    """Also that of its PlaybookRun."""
    started_at: Time
    request: str | None = None
    """The `preview-at` value that it answers."""
    finished_at: Time | None = None
    findings: Findings | None = None
    """None while it runs."""


@dataclass(frozen=True)
class Plan(CamelCase):
    """A change that has been previewed, and has not started."""

    id: str
    changes: tuple[Change, ...]
    state: str
    """In which the change would start."""
    basis: str
    """A digest of the object's uid and all its inputs. The plan is void once that differs."""
    run: str
    """The id of the latest preview that showed it."""
    findings: Findings
    children: int = 0
    """How many are deleted with the object, which no playbook shows."""
    replaces: str | None = None
    """A plan that was approved, and then came out differently."""
    confirmed_at: Time | None = None
    """When a preview that began after the approval showed the same."""

    @property
    def harmless(self) -> bool:
        return self.findings.nothing_to_do and not self.children


@dataclass(frozen=True)
class Inputs(CamelCase):
    """An object's inputs by content. Unlike in a tracker, an edit that is taken back is none."""

    spec: str
    dependencies: str = ""
    revision: str = ""
    external: str = ""
    """The annotations that name an upstream to import, until it is owned."""


@dataclass(frozen=True)
class Approved(CamelCase):
    """What the latest real run was given, and so what further ones may be given."""

    inputs: Inputs
    plan: str | None = None
    """The one that a person approved for them. None if they needed no approval."""
    creating: bool = False
    """The object has not yet settled, so an edit alters what is created."""
    deleting: bool = False


@dataclass(frozen=True)
class DriftReport(CamelCase):
    """The latest preview of a settled object whose inputs are applied."""

    run: str
    finished_at: Time
    findings: Findings
    children: str = ""
    """A digest of the children that differed. They are previewed again only once it changes."""
    named: str = ""
    """The first few of them."""


@dataclass(frozen=True)
class Changes(CamelCase):
    """Change control's part of the record, and the only part that a preview's result goes into.

    Invariants
    - `preview` is stored before it starts. A step that finds it without findings follows a crash.
    - `approved` takes new inputs only in the write that starts a real run, which also clears
      `plan`. If that run is of a state's playbook, it clears `drift_report` too.
    """

    preview: PreviewRecord | None = None
    plan: Plan | None = None
    approved: Approved | None = None
    drift_report: DriftReport | None = None

    @property
    def previewing(self) -> str | None:
        return self.preview.id if self.preview and self.preview.findings is None else None


NO_CHANGES = Changes()
