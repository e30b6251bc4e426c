"""`.status.statebook`: all that the lifecycle remembers about an object.

This is a stored format. Every later release must open what an earlier one wrote, so a field may be
added with a default, and anything more needs a new `FORMAT` and a migration in `read_record`.
"""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BeforeValidator, ConfigDict, PlainSerializer, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from statebook.lifecycle.tracker import Reason, Tracker

FORMAT = 1


def format_time(seconds: float, precision: str = "milliseconds") -> str:
    # Rounded first: isoformat truncates, and a time must survive being read and written again.
    moment = datetime.fromtimestamp(round(seconds, 3), UTC)
    return moment.isoformat(timespec=precision).replace("+00:00", "Z")


Time = Annotated[
    float,
    BeforeValidator(lambda text: datetime.fromisoformat(str(text)).timestamp()),
    PlainSerializer(lambda seconds: format_time(seconds)),
]


class _Stored:
    __pydantic_config__ = ConfigDict(alias_generator=to_camel)


@dataclass(frozen=True)
class RunRecord(_Stored):
    id: str
    state: str
    reason: Reason
    inputs: Tracker
    started_at: Time
    finished_at: Time | None = None
    request: str | None = None
    """The `reconcile-at` value that this run uses up."""


@dataclass(frozen=True)
class NextRun(_Stored):
    at: Time
    reason: Reason


@dataclass(frozen=True)
class Child(_Stored):
    api_version: str
    kind: str
    resource: str
    name: str
    digest: str
    namespace: str | None = None

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace + '/' if self.namespace else ''}{self.name}"


@dataclass(frozen=True)
class Transition(_Stored):
    state: str
    at: Time


@dataclass(frozen=True)
class Record(_Stored):
    state: str
    previous_state: str | None = None
    transitions: tuple[Transition, ...] = ()
    """The last few, oldest first. The last is when the present state was entered."""
    message: str = ""
    generation: int = 0
    """The one last acted on."""

    tracker: Tracker | None = None
    """The inputs that are known to be wholly applied."""
    change: Tracker | None = None
    """The inputs that the present change began with."""
    superseded: bool = False
    just_imported: bool = False
    stale_checksums: bool = False

    attempted: bool = False
    owned: bool = False
    external_id: str | None = None
    former_id: str | None = None
    """Ours before `external_id`, and perhaps still in the annotation."""
    imported_as: str | None = None
    """What the annotation said at import. Applying the same manifest again says it again."""
    subject: str | None = None
    """The object that this record is about, in case it is restored onto another."""
    importing: str | None = None
    """A hash of the annotations that the import is being tried with."""

    failures: int = 0
    error: str | None = None
    permanent: bool = False
    interrupted: bool = False
    cause: str | None = None
    """The failure that led to this halted state."""

    running: RunRecord | None = None
    last_run: RunRecord | None = None
    next_run: NextRun | None = None
    request: str | None = None
    """The `reconcile-at` value last used up."""
    visited: tuple[str, ...] = ()
    """The states left since it last settled."""
    laps: int = 0
    """How many moves since then were back to one of those."""
    drifts: int = 0
    """Drift runs in quick succession."""
    echoes: int = 0
    """Runs during which an input changed, since one ended with nothing left to do."""

    children: tuple[Child, ...] = ()
    status_fields: tuple[str, ...] = ()
    condition_types: tuple[str, ...] = ()
    """With `status_fields`, what playbooks set. An apply that left them out would erase them."""


_ADAPTER = TypeAdapter(Record)


class UnreadableRecordError(ValueError):
    """Starting afresh could repeat a create, so such an object is left to a person."""


def read_record(stored: object) -> Record:
    version = stored.get("version") if isinstance(stored, dict) else None
    if isinstance(version, int) and version > FORMAT:
        raise UnreadableRecordError(
            f".status.statebook has format {version}, which a newer Statebook wrote. "
            "Upgrade the operator."
        )
    problem = "version: not a known format"
    if version == FORMAT:
        try:
            return _ADAPTER.validate_python(stored)
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    raise UnreadableRecordError(
        f".status.statebook cannot be read ({problem}). Repair it, or remove it to have the "
        "object imported or created afresh."
    )


def write_record(record: Record) -> dict[str, Any]:
    fields = _ADAPTER.dump_python(record, mode="json", by_alias=True, exclude_defaults=True)
    return {"version": FORMAT, **fields}
