"""An object and its PlaybookRuns at one moment, and what they say of its runs.

There are three sources, and any may be absent. A kind with `history` has records. A kind with
`states` names its runs in `.status.statebook`. An Operator SDK entry has only its conditions.
"""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from statebook.history.playbook_run import PlaybookRun, RunResult, RunStatus
from statebook.kube.resources import Object
from statebook.lifecycle.annotations import RECONCILE_AT
from statebook.lifecycle.changes.values import APPROVE
from statebook.lifecycle.counts import Counts
from statebook.lifecycle.observation import status_of
from statebook.lifecycle.record import Record, RunRecord
from statebook.lifecycle.rules import Names
from statebook.lifecycle.status import stored_conditions
from statebook.lifecycle.stored import UnreadableRecordError, read_record

ADD_HISTORY = "Runs are recorded only if the kind has `history: {}` in the operator's watches.yaml."


@dataclass(frozen=True)
class Scene:
    obj: Object
    """If it is `gone`, its last version."""
    runs: tuple[PlaybookRun, ...] = ()
    """Oldest first."""
    ids_by_name: Mapping[str, str] = field(default_factory=dict)
    """Of the records. Routine runs share a name, which holds no id."""
    gone: bool = False
    no_records: str | None = None
    """Why they cannot be listed, and what to do about it."""
    unreadable: tuple[str, ...] = ()
    """What is wrong with each record that is not in `runs`."""

    @property
    def title(self) -> str:
        metadata = self.obj["metadata"]
        names = (metadata.get("namespace"), metadata["name"])
        return f"{self.obj['kind']} {'/'.join(filter(None, names))}"

    @property
    def annotations(self) -> Mapping[str, str]:
        return self.obj["metadata"].get("annotations") or {}

    @property
    def approval(self) -> str:
        return self.annotations.get(APPROVE, "").strip()

    @property
    def deleting(self) -> bool:
        return self.gone or "deletionTimestamp" in self.obj["metadata"]

    @cached_property
    def record(self) -> Record | None:
        with suppress(UnreadableRecordError):  # the operator then says so, as Stalled
            return read_record(status_of(self.obj).get("statebook"))
        return None

    @property
    def running(self) -> RunRecord | None:
        return self.record.runs.running if self.record else None

    def condition(self, name: str) -> Mapping[str, Any]:
        return stored_conditions(status_of(self.obj)).get(name, {})

    def message(self, name: str) -> str:
        return str(self.condition(name).get("message") or "")

    def run(self, run_id: str | None) -> PlaybookRun | None:
        return next((run for run in self.runs if run.spec.id == run_id), None)

    def id_meant_by(self, word: str) -> str:
        """A record's name stands for its run. Anything else is an id, or the start of one."""
        return self.ids_by_name.get(word.rpartition("/")[2], word.strip())

    @property
    def present_run(self) -> str | None:
        """The id of the run or preview that is going."""
        if self.record:
            return self.record.present_run
        going = self.runs and self.runs[-1].status.result is RunResult.RUNNING
        return self.runs[-1].spec.id if going else None

    @property
    def busy(self) -> bool:
        """For an Operator SDK entry, also between the runs of a playbook that requeues."""
        running = self.condition("Running")
        reconciling = (running.get("status"), running.get("reason")) == ("True", "Running")
        return bool(self.present_run or (reconciling and not self.record))

    def result_of(self, run_id: str) -> RunStatus | None:
        """As the object tells it, which it does only for its last run and its last clean-up."""
        if self.record is None:
            return None
        runs, removal = self.record.runs, self.record.hosts.removal
        if (preview := self.record.changes.preview) and preview.id == run_id and preview.findings:
            cause = preview.findings.incomplete or ""
            return RunStatus(RunResult.FAILED if cause else RunResult.SUCCEEDED, message=cause)
        if (last := runs.last_run) and last.id == run_id:
            error = self.record.retry.error
        elif (last := runs.last_removal) and last.id == run_id and last.counts is not None:
            error = removal.error if removal else None
        else:
            return None
        failed = RunResult.CANCELLED if runs.cancel == run_id else RunResult.FAILED
        return RunStatus(
            failed if error else RunResult.SUCCEEDED,
            seconds=last.seconds or 0,
            message=error or "",
            counts=last.counts or Counts(),
        )

    @property
    def sdk_results(self) -> dict[str, RunStatus]:
        """Those that an Operator SDK entry's conditions hold, by their time of completion."""
        found = {}
        for name, result in (("Running", RunResult.SUCCEEDED), ("Failure", RunResult.FAILED)):
            if isinstance(recap := self.condition(name).get("ansibleResult"), dict):
                counts = Counts.of_recap({k: n for k, n in recap.items() if isinstance(n, int)})
                message = self.message(name) if result is RunResult.FAILED else ""
                status = RunStatus(result, message=message, counts=counts)
                found[str(recap.get("completion"))] = status
        return found

    @property
    def blocked(self) -> str | None:
        """Why not even a request starts a run, until a person has done something else."""
        # A watch may rename this annotation, and then only the operator's note has its name.
        noted = re.search(r"Nothing runs while (\S+) is skip", self.message("State"))
        policy = noted[1] if noted else Names().policy_annotation
        if self.record and self.annotations.get(policy, "").strip().lower() == "skip":
            return f"its annotation {policy} is skip. Remove that to let it run."
        stalled = self.message("Stalled")
        # The stalls that a request ends are those that advise one.
        if self.record and stalled and RECONCILE_AT not in stalled:
            return f"it is Stalled: {stalled}"
        plan = self.record.changes.plan if self.record else None
        if plan and not plan.harmless and plan.id != self.approval:
            return f"plan {plan.id} waits for approval. See it with `statebook plan`."
        return None

    @property
    def not_ready(self) -> str:
        """What the object says that it lacks, or nothing."""
        return self.message("Ready") if self.condition("Ready").get("status") == "False" else ""
