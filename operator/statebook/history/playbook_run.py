"""A PlaybookRun: the account of one run that is kept in the cluster, for watches with `history`.

Finding runs
- A record is in its object's namespace, or for a cluster-scoped object in the operator's. Select
  with `selector`, and tell runs apart by `spec.id`. Names are for people: routine runs
  that changed nothing overwrite one record.
- History is best effort, so any run may have no record. An object with `states` always names its
  runs itself, in `.status.statebook.running` and `.lastRun`. One of an Operator SDK entry does not.

When it is written
- A run that ends within `FOLLOW_EVERY` seconds is written once, just after its object's status.
- A longer one appears then as Running, and is written again at that pace while it has news, and
  otherwise every ten seconds. The last write has another result, and after it nothing changes.
- If the operator is killed, the record stays Running until the next one marks it Interrupted.
- A routine run that changed nothing is deleted right after its last write, if changes and failures
  fill `keep`. A watch sees that write. Whoever polls must expect the record to vanish.

Following the output
- Each write holds the whole output so far: its first lines, a count of omitted lines, and its last
  lines. Lines are whole, and never change their number. So keep `output.length` from the version
  that you have shown, and pass it to `since` on the next. A gap is reported only if lines that you
  have not shown were cut meanwhile.
- The lines are Ansible's own, without colour: `PLAY [..]`, `TASK [..]`, `changed: [host]`, and with
  `diff: true` the diffs. They hold no result of a task under `no_log`, and secrets are masked.

All text that `decode` returns is safe to print, whoever wrote the record. Fields that it does not
know are ignored, and the CRD keeps them, so later releases can add some.
"""

import base64
import gzip
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    TypeAdapter,
    ValidationError,
    WrapSerializer,
)
from pydantic_core import from_json, to_json

from statebook.errors import StatebookError
from statebook.history.text import printable
from statebook.kube.resources import Object, Resource
from statebook.lifecycle.camel_case import CamelCase
from statebook.lifecycle.counts import Counts
from statebook.lifecycle.durations import Time, format_duration, format_time

KIND = "PlaybookRun"
PLAYBOOK_RUNS = Resource("statebook.dev/v1alpha1", "playbookruns")
FOLLOW_EVERY = 2.0

OBJECT_UID = "statebook.dev/object-uid"
OBJECT_KIND = "statebook.dev/object-kind"
OBJECT_NAME = "statebook.dev/object-name"
"""For people: a name that does not fit a label is shortened."""
RUN_ID = "statebook.dev/run"
RESULT = "statebook.dev/result"
ROUTINE = "statebook.dev/routine"
"""The label is "true" on a routine run that has neither changed anything nor failed."""
PREVIEW = "statebook.dev/preview"
PLAN = "statebook.dev/plan"
STARTED_AT = "statebook.dev/started-at"
"""An annotation, so that metadata alone puts records in order."""

_MOST_UNPACKED = 8 * 1024 * 1024


def _unpack(packed: object) -> Any:
    try:
        unzip = zlib.decompressobj(wbits=31)
        return from_json(unzip.decompress(base64.b64decode(str(packed)), _MOST_UNPACKED))
    except zlib.error as error:
        raise ValueError(str(error)) from None


def _pack(value: object, plain: Any) -> str:
    return base64.b64encode(gzip.compress(to_json(plain(value)), 6, mtime=0)).decode()


_READ_PACKED, _WRITE_PACKED = BeforeValidator(_unpack), WrapSerializer(_pack)
"""Stored as JSON, gzipped, in base64."""
Text = Annotated[str, AfterValidator(lambda text: printable(text, _MOST_UNPACKED))]


class RunResult(StrEnum):
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"
    INTERRUPTED = "Interrupted"
    """Its operator stopped. A timeout is a failure."""


@dataclass(frozen=True)
class ObjectReference(CamelCase):
    api_version: Text
    kind: Text
    name: Text
    uid: Text


@dataclass(frozen=True)
class RunSpec(CamelCase):
    """What is known when a run starts."""

    id: Text
    object: ObjectReference
    state: Text
    """For an Operator SDK entry, Reconcile or Finalize."""
    reason: Text
    started_at: Time
    generation: int = 0
    fingerprint: Text = ""
    """Of the inputs. Runs that have the same one were given the same."""
    request: Text | None = None
    """The value of `reconcile-at` when it started. The first run to have a value answers it."""
    routine: bool = False
    """Nobody asked for it and no input changed, as with a poll, a reapply or drift."""
    drifted: tuple[Text, ...] = ()
    """As in: ConfigMap shop/settings was deleted"""
    preview: bool = False
    """It ran in check mode. `state` is then the first of the states whose playbooks ran."""
    plan: Text = ""
    """The approved plan that let it run, or that this preview repeats."""


@dataclass(frozen=True)
class TaskRecord(CamelCase):
    """A task that changed something or failed, on one host.

    A preview also has those that were not simulated, and one of these for all equal results.
    """

    name: Text
    host: Text
    status: Text
    """changed, failed or unreachable, and in a preview also skipped or ok"""
    place: Text = ""
    seconds: float = 0.0
    message: Text = ""
    ignored: bool = False
    """The playbook ignored or rescued its failure."""
    diff: Text = ""
    state: Text = ""
    """From here on, only in a preview."""
    unchecked: bool = False
    """Check mode skipped it, or an item of its loop."""
    really_ran: bool = False
    items: tuple[Text, ...] = ()
    results: int = 1
    """How many results it stands for."""
    host_set: Text = ""
    """Their hosts: a bit for each of `host_names`, in hexadecimal."""
    abridged: bool = False
    """Its diff or items are cut or left out. Its results may then differ from each other."""


@dataclass(frozen=True)
class TaskTime(CamelCase):
    """How long a task took, on all hosts together and over all the times that it ran."""

    name: Text
    place: Text
    seconds: float


@dataclass(frozen=True)
class Transcript(CamelCase):
    """A run's output, cut in the middle."""

    head: tuple[Text, ...] = ()
    omitted: int = 0
    tail: tuple[Text, ...] = ()

    @property
    def length(self) -> int:
        """How many lines the run has printed."""
        return len(self.head) + self.omitted + len(self.tail)

    def since(self, shown: int = 0) -> list[str]:
        """The lines after the first `shown`, with one line in place of any that were cut."""
        tail_start = len(self.head) + self.omitted
        missed = tail_start - max(shown, len(self.head))
        gap = [f"[... {missed:,} lines omitted ...]"] if missed > 0 else []
        return [*self.head[shown:], *gap, *self.tail[max(shown - tail_start, 0) :]]


@dataclass(frozen=True)
class RunStatus(CamelCase):
    result: RunResult
    seconds: float = 0.0
    """How long it took, or had taken when this was written."""
    finished_at: Time | None = None
    """None while it runs, and if its operator was killed."""
    message: Text = ""
    """Why it did not succeed."""
    task: Text = ""
    """The present task, or the one that was cut short. As in: task "Wait" (site.yml:12)"""
    counts: Counts = field(default_factory=Counts)
    """Over all hosts."""
    hosts: Mapping[Text, Counts] = field(default_factory=dict)
    omitted_hosts: int = 0
    tasks: tuple[TaskRecord, ...] = ()
    """In the order in which they ended. Failures are the last to be left out."""
    omitted_tasks: int = 0
    timings: Annotated[tuple[TaskTime, ...], _READ_PACKED, _WRITE_PACKED] = ()
    """Of every task that has ended, slowest first. A very long play loses the quickest."""
    output: Annotated[Transcript, _READ_PACKED, _WRITE_PACKED] = Transcript()
    host_names: Annotated[tuple[Text, ...], _READ_PACKED, _WRITE_PACKED] = ()
    """In a preview: every host that had a result."""

    def hosts_of(self, task: TaskRecord) -> list[str]:
        try:
            bits = int(task.host_set, 16)
        except ValueError:
            return [task.host]
        return [name for index, name in enumerate(self.host_names) if bits >> index & 1]


@dataclass(frozen=True)
class PlaybookRun(CamelCase):
    spec: RunSpec
    status: RunStatus

    @property
    def uneventful(self) -> bool:
        """A routine run that has neither changed anything nor failed, so far."""
        sound = self.status.result in (RunResult.RUNNING, RunResult.SUCCEEDED)
        counts = self.status.counts  # a run that succeeds may have lost hosts, within `tolerate`
        eventful = counts.changed or counts.failed or counts.unreachable
        return self.spec.routine and sound and not (eventful or self.spec.preview)


_ADAPTER = TypeAdapter(PlaybookRun)


def encode(run: PlaybookRun, namespace: str, name: str) -> Object:
    owner = run.spec.object
    body = _ADAPTER.dump_python(run, mode="json", by_alias=True, exclude_defaults=True)
    # For kubectl's columns, which cannot format a number or show an absent one as zero.
    body["status"] |= {"duration": format_duration(run.status.seconds)}
    body["status"]["counts"] = vars(run.status.counts)
    body["spec"]["preview"] = run.spec.preview
    metadata = {
        "name": name,
        "namespace": namespace,
        "labels": {
            OBJECT_UID: owner.uid,
            OBJECT_KIND: owner.kind,
            OBJECT_NAME: re.sub(r"[^\w.-]", "-", owner.name, flags=re.ASCII)[:63].strip("._-"),
            RUN_ID: run.spec.id,
            RESULT: run.status.result.value,
            ROUTINE: str(run.uneventful).lower(),
            PREVIEW: str(run.spec.preview).lower(),
            **({PLAN: run.spec.plan} if run.spec.plan else {}),
        },
        "annotations": {STARTED_AT: format_time(run.spec.started_at)},
        "ownerReferences": [body["spec"]["object"]],
    }
    return {"apiVersion": PLAYBOOK_RUNS.api_version, "kind": KIND, "metadata": metadata, **body}


def decode(obj: Mapping[str, Any]) -> PlaybookRun:
    try:
        return _ADAPTER.validate_python(obj)
    except ValidationError as error:
        first = error.errors()[0]
        problem = printable(f"{'.'.join(map(str, first['loc']))}: {first['msg']}", 200)
        raise StatebookError(
            f"the {KIND} {obj['metadata']['name']} cannot be read ({problem})"
        ) from None


def selector(uid: str, run_id: str | None = None) -> str:
    """The label selector for an object's runs, or for one of them."""
    return f"{OBJECT_UID}={uid}" + (f",{RUN_ID}={run_id}" if run_id else "")
