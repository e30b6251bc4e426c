"""One object and what it depends on at one moment: the input of every decision."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from statebook.lifecycle.annotations import Annotations, read_annotations
from statebook.lifecycle.hosts.values import HostContext
from statebook.lifecycle.record import Child, Record
from statebook.lifecycle.related import Related
from statebook.lifecycle.rules import FieldPath, Rules
from statebook.lifecycle.selectors import parse_selector
from statebook.lifecycle.stored import UnreadableRecordError, read_record
from statebook.lifecycle.terminating import Terminating
from statebook.lifecycle.tracker import Tracker, digest


@dataclass(frozen=True)
class MissingDependency:
    """A dependency that cannot be had."""

    message: str
    needed_for_deletion: bool = True
    needs_edit: bool = False
    """The object names it wrongly or not at all, so waiting will not help."""


@dataclass(frozen=True)
class Drift:
    child: Child
    digest: str | None
    """Of its content now; None when it is gone."""
    status: str | None = None
    """Of its status now, if that is watched."""

    @property
    def only_status(self) -> bool:
        return self.digest == self.child.digest


@dataclass(frozen=True)
class Context:
    """What is known from outside the object."""

    revision: str = ""
    dependencies: str = ""
    missing: tuple[MissingDependency, ...] = ()
    related: tuple[Related, ...] = ()
    drifts: tuple[Drift, ...] = ()
    selector: str = ""
    """The watch's label selector."""
    terminating: tuple[Terminating, ...] = ()
    """Those of the record's that have not yet gone, and children that are being deleted."""
    refused: str | None = None
    """Why the object is past a limit on size or depth."""
    connection_secrets: tuple[str, ...] | None = None
    """What the record must name before a run. None leaves it as it is."""
    hosts: HostContext = field(default_factory=HostContext)
    paced: str | None = None
    """Why a rollout lets no real run start now. It begins with "Waiting"."""


@dataclass(frozen=True)
class Observation:
    object: Mapping[str, Any]
    context: Context
    record: Record
    unreadable: str | None
    annotations: Annotations
    inputs: Tracker
    has_finalizer: bool
    listed_hosts: str = ""
    """A hash of a list of hosts in the status, which is an input that no generation counts."""

    def within(self, context: Context) -> "Observation":
        dependencies = context.dependencies + self.listed_hosts
        inputs = Tracker(self.inputs.generation, dependencies, context.revision)
        return replace(self, context=context, inputs=inputs)

    def matches(self, selector: str) -> bool:
        try:
            return parse_selector(selector)(self.object["metadata"].get("labels") or {})
        except ValueError:  # one from a damaged record
            return False

    @property
    def selected(self) -> bool:
        return self.matches(self.context.selector)

    @property
    def has_record(self) -> bool:
        return self.status.get("statebook") is not None

    @property
    def uid(self) -> str:
        return str(self.object["metadata"]["uid"])

    @property
    def deleting(self) -> bool:
        return "deletionTimestamp" in self.object["metadata"]

    @property
    def status(self) -> Mapping[str, Any]:
        return status_of(self.object)

    @property
    def full_name(self) -> str:
        metadata = self.object["metadata"]
        return "/".join(filter(None, (metadata.get("namespace"), metadata["name"])))

    @property
    def requested(self) -> bool:
        return self.annotations.request not in (None, self.record.runs.request)

    @property
    def lost_what_it_relied_on(self) -> bool:
        """Something that was terminating during the last run has gone."""
        return not set(self.record.terminating) <= set(self.context.terminating)

    @property
    def asks_for_preview(self) -> bool:
        last = self.record.changes.preview
        answered = last.request if last and last.findings else None
        return self.annotations.preview not in (None, answered)


def observe(rules: Rules, obj: Mapping[str, Any], context: Context) -> Observation:
    metadata = obj["metadata"]
    record, unreadable = Record(rules.machine.initial), None
    if (stored := status_of(obj).get("statebook")) is not None:
        try:
            record = read_record(stored)
        except UnreadableRecordError as error:
            unreadable = str(error)
    source = rules.hosts.source if rules.hosts else ()
    return Observation(
        object=obj,
        context=context,
        record=record,
        unreadable=unreadable,
        annotations=read_annotations(rules, metadata.get("annotations") or {}),
        inputs=Tracker(metadata.get("generation", 0)),
        has_finalizer=rules.names.finalizer in (metadata.get("finalizers") or ()),
        listed_hosts=digest(value_at(obj, source)) if source[:1] == ("status",) else "",
    ).within(context)


def status_of(obj: Mapping[str, Any]) -> Mapping[str, Any]:
    """An open schema also lets it be text or a list, which counts as none."""
    status = obj.get("status")
    return status if isinstance(status, Mapping) else {}


def applied_by(obj: Mapping[str, Any], field_owner: str) -> bool:
    """Whether we have applied our finalizer or annotations. They may also come with a manifest."""
    return any(
        (entry.get("manager"), entry.get("operation")) == (field_owner, "Apply")
        and not entry.get("subresource")
        for entry in obj["metadata"].get("managedFields") or ()
    )


def value_at(obj: Mapping[str, Any], path: FieldPath) -> Any:
    value: Any = obj
    for key in path:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value
