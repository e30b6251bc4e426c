"""A PlaybookRun: the account of one run that is kept in the cluster, for watches with `history`.

Finding runs
- A record is in its object's namespace, or for a cluster-scoped object in the operator's. Select
  by label, as `runs_of` does, and tell runs apart by `spec.id`. Names are for people: routine runs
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
from contextlib import suppress
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Any

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    TypeAdapter,
    ValidationError,
    WrapSerializer,
)
from pydantic.alias_generators import to_camel
from pydantic_core import from_json, to_json

from statebook.errors import StatebookError
from statebook.history.text import printable
from statebook.kube.client.api import Api
from statebook.kube.resources import Object, Resource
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


class _Stored:
    __pydantic_config__ = ConfigDict(alias_generator=to_camel)


class RunResult(StrEnum):
    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    CANCELLED = "Cancelled"
    INTERRUPTED = "Interrupted"
    """Its operator stopped. A timeout is a failure."""


@dataclass(frozen=True)
class ObjectReference(_Stored):
    api_version: Text
    kind: Text
    name: Text
    uid: Text


@dataclass(frozen=True)
class RunSpec(_Stored):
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


@dataclass(frozen=True)
class TaskRecord(_Stored):
    """A task that changed something or failed, on one host."""

    name: Text
    host: Text
    status: Text
    """changed, failed or unreachable"""
    place: Text = ""
    seconds: float = 0.0
    message: Text = ""
    ignored: bool = False
    """The playbook ignored or rescued its failure."""
    diff: Text = ""


@dataclass(frozen=True)
class TaskTime(_Stored):
    """How long a task took, on all hosts together and over all the times that it ran."""

    name: Text
    place: Text
    seconds: float


@dataclass(frozen=True)
class Transcript(_Stored):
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
class RunStatus(_Stored):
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


@dataclass(frozen=True)
class PlaybookRun(_Stored):
    spec: RunSpec
    status: RunStatus

    @property
    def uneventful(self) -> bool:
        """A routine run that has neither changed anything nor failed, so far."""
        sound = self.status.result in (RunResult.RUNNING, RunResult.SUCCEEDED)
        counts = self.status.counts  # a run that succeeds may have lost hosts, within `tolerate`
        eventful = counts.changed or counts.failed or counts.unreachable
        return self.spec.routine and sound and not eventful


_ADAPTER = TypeAdapter(PlaybookRun)


def encode(run: PlaybookRun, namespace: str, name: str) -> Object:
    owner = run.spec.object
    body = _ADAPTER.dump_python(run, mode="json", by_alias=True, exclude_defaults=True)
    # For kubectl's columns, which cannot format a number or show an absent one as zero.
    body["status"] |= {"duration": format_duration(run.status.seconds)}
    body["status"]["counts"] = vars(run.status.counts)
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


async def runs_of(api: Api, obj: Mapping[str, Any], home: str | None = None) -> list[PlaybookRun]:
    """Oldest first, without any that cannot be read. An ApiError of 404 means there is no CRD.

    `home` is the operator's namespace. Without it, the runs of a cluster-scoped object are looked
    for in all namespaces.
    """
    path = PLAYBOOK_RUNS.path(obj["metadata"].get("namespace") or home)
    params = {"labelSelector": selector(obj["metadata"]["uid"])}
    runs = []
    for item in (await api.request("GET", path, params=params))["items"]:
        with suppress(StatebookError):
            runs.append(decode(item))
    return sorted(runs, key=lambda run: run.spec.started_at)
