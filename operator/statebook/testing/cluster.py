"""The client that tests use: it adds waits, which check every version that they see."""

import time
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Generic, TypeVar

from statebook.history.installation import playbook_run_crd
from statebook.history.playbook_run import PLAYBOOK_RUNS, PlaybookRun, RunResult, decode, selector
from statebook.kube.secrets import MADE_FOR, decoded
from statebook.lifecycle.changes.values import APPROVE, PREVIEW_AT, Plan
from statebook.local.api import ApiError, Object
from statebook.local.client import Client
from statebook.local.control_plane import ControlPlane
from statebook.local.operator import Operator
from statebook.testing.conditions import condition, describe, is_ready, label, state
from statebook.testing.invariants import check_conditions
from statebook.testing.plans import Previewed, answered_preview, waiting_plan

T = TypeVar("T")

TIMEOUT = 60.0
TAIL_LINES = 40
TRANSIENT_STATUSES = (0, 410, 429, 500, 503, 504)
"""A wait retries after these, as when the API server restarts."""
NOT_THERE_YET = (
    LookupError,
    TypeError,
    AttributeError,
    ValueError,
    StopIteration,
    FileNotFoundError,
)
"""What code raises when it meets a missing key or file, None, or an empty list or text."""


class _Tolerant(Generic[T]):
    """Calls a test's function, and keeps its last error, since a typo raises the same ones."""

    def __init__(self, function: Callable[..., T]) -> None:
        self._function = function
        self.error: Exception | None = None

    def __call__(self, *args: object) -> T | None:
        __tracebackhide__ = True
        try:
            return self._function(*args)
        except (*NOT_THERE_YET, ApiError) as error:
            if isinstance(error, ApiError) and error.status != 404:
                raise
            self.error = error
            return None

    @property
    def note(self) -> str:
        return f"\n  it last raised {type(self.error).__name__}: {self.error}" if self.error else ""


class Cluster(Client):
    def __init__(self, control_plane: ControlPlane) -> None:
        super().__init__(control_plane)
        self.operators: list[Operator] = []
        """Those whose output a failed wait shows."""

    def wait_for(
        self, obj: Object, predicate: Callable[[Object], object], timeout: float = TIMEOUT
    ) -> Any:
        """The first version from now on that satisfies the predicate.

        A predicate that trips over something which is not there yet counts as false.
        """
        __tracebackhide__ = True
        return self._wait(
            obj, lambda live: live and predicate(live), "did not satisfy the predicate", timeout
        )

    def wait_ready(self, obj: Object, timeout: float = TIMEOUT) -> Any:
        """Ready=True for the object's present generation."""
        __tracebackhide__ = True
        return self._wait(obj, lambda live: live and is_ready(live), "was not Ready", timeout)

    def wait_state(self, obj: Object, name: str, timeout: float = TIMEOUT) -> Any:
        __tracebackhide__ = True
        return self._wait(obj, lambda live: state(live) == name, f"did not reach {name}", timeout)

    def wait_gone(self, obj: Object, timeout: float = TIMEOUT) -> None:
        """Until it is deleted, or another object has its name."""
        __tracebackhide__ = True
        uid = obj["metadata"].get("uid")

        def gone(live: Object | None) -> bool:
            return live is None or uid not in (None, live["metadata"]["uid"])

        self._wait(obj, gone, "was not gone", timeout)

    def wait_until(self, probe: Callable[[], T | None], timeout: float = TIMEOUT) -> T:
        """Poll until the probe returns something true, and return that.

        A probe that trips over something which is not there yet counts as false.
        """
        __tracebackhide__ = True
        deadline, tolerant = time.monotonic() + timeout, _Tolerant(probe)
        while not (result := tolerant()):
            if time.monotonic() > deadline:
                raise AssertionError(
                    f"still {result!r} after {timeout:g} s{tolerant.note}{self._output('')}"
                ) from tolerant.error
            time.sleep(0.1)
        return result

    def connection(self, obj: Object) -> dict[str, str]:
        """What its playbooks have stored with `statebook_connection`, decoded."""
        __tracebackhide__ = True
        uid = self.get(obj)["metadata"]["uid"]
        for secret in self.list("Secret", obj["metadata"].get("namespace")):
            metadata = secret["metadata"]
            owners = [each["uid"] for each in metadata.get("ownerReferences", ())]
            if uid in owners and MADE_FOR in metadata.get("annotations", ()):
                return decoded(secret.get("data") or {})
        return {}

    def runs(self, obj: Object) -> list[PlaybookRun]:
        """Its records, oldest first. Each is written just after its run's status."""
        uid = obj["metadata"].get("uid") or self.get(obj)["metadata"]["uid"]
        found = self.request("GET", PLAYBOOK_RUNS.path(), params={"labelSelector": selector(uid)})
        return sorted(map(decode, found["items"]), key=lambda run: run.spec.started_at)

    def wait_plan(
        self, obj: Object, besides: Previewed | None = None, timeout: float = TIMEOUT
    ) -> Previewed:
        """The plan that waits for approval at the object's present generation.

        A change to a dependency or a playbook makes no generation, so name the plan from before it.
        """
        __tracebackhide__ = True

        def find(live: Object | None) -> Plan | None:
            plan = waiting_plan(live)
            return None if plan and besides and plan.id == besides.id else plan

        plan = find(self._wait(obj, find, "had no waiting plan", timeout))
        assert plan
        return Previewed.of(plan.findings, self._ended_run(obj, plan.run, timeout), plan)

    def approve(self, obj: Object, plan: Previewed | None = None) -> Previewed:
        """Approves that plan, or the one that waits. It does not wait for the run."""
        __tracebackhide__ = True
        plan = plan or self.wait_plan(obj)
        assert plan.id, "that is a preview and not a plan; get one from wait_plan"
        self.patch(obj, {"metadata": {"annotations": {APPROVE: plan.id}}})
        return plan

    def preview(self, obj: Object, timeout: float = TIMEOUT) -> Previewed:
        """Has the operator make a preview now, with or without `approval`."""
        __tracebackhide__ = True
        self.apply([playbook_run_crd()])  # a project without `history` has none
        request = str(uuid.uuid4())
        self.patch(obj, {"metadata": {"annotations": {PREVIEW_AT: request}}})
        find = partial(answered_preview, request)
        made = find(self._wait(obj, find, "was not previewed", timeout))
        assert made and made.findings
        assert made.findings.states, f"{label(obj)} cannot be previewed: {made.findings.incomplete}"
        return Previewed.of(made.findings, self._ended_run(obj, made.id, timeout))

    def _ended_run(self, obj: Object, run_id: str, timeout: float) -> PlaybookRun:
        __tracebackhide__ = True

        def ended() -> PlaybookRun | None:
            runs = (run for run in self.runs(obj) if run.spec.id == run_id)
            return next((run for run in runs if run.status.result is not RunResult.RUNNING), None)

        return self.wait_until(ended, timeout)

    def history(self, obj: Object) -> list[Object]:
        """This copy of the object and every later version up to now, each one checked.

        Unlike a wait, it cannot miss a state that was over quickly. The API server remembers
        versions for a few minutes.
        """
        __tracebackhide__ = True
        live, versions = self.get(obj), [obj]
        newest = live and live["metadata"]["resourceVersion"]
        if newest != obj["metadata"]["resourceVersion"]:
            for event, version in self._watch(obj, obj["metadata"]["resourceVersion"], 30):
                if event == "DELETED":
                    break
                versions.append(version)
                if version["metadata"]["resourceVersion"] == newest:
                    break
        for version in versions:
            _check(version)
        return versions

    def _wait(
        self, obj: Object, done: Callable[[Object | None], object], failure: str, timeout: float
    ) -> Object | None:
        __tracebackhide__ = True
        deadline, tolerant = time.monotonic() + timeout, _Tolerant(done)
        live = None
        while True:
            try:
                for live in self._versions(obj):
                    _check(live)
                    if tolerant(live):
                        return live
            except ApiError as error:
                if error.status not in TRANSIENT_STATUSES or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)
            if time.monotonic() > deadline:
                raise AssertionError(
                    f"{label(obj)} {failure} within {timeout:g} s{tolerant.note}\n"
                    f"{describe(live)}{self._output(label(live or obj))}"
                ) from tolerant.error

    def _versions(self, obj: Object) -> Iterator[Object | None]:
        """The object now, then each change for a second. None stands for its absence."""
        path, named = self._collection(obj)
        listing = self.request("GET", path, params=named)
        identity = {"apiVersion": obj["apiVersion"], "kind": obj["kind"]}
        yield {**identity, **listing["items"][0]} if listing["items"] else None
        for event, version in self._watch(obj, listing["metadata"]["resourceVersion"], 1):
            yield None if event == "DELETED" else version

    def _watch(self, obj: Object, since: str, seconds: int) -> Iterator[tuple[str, Object]]:
        path, named = self._collection(obj)
        params = {**named, "resourceVersion": since, "timeoutSeconds": seconds}
        return self.control_plane.api.watch(path, params)

    def _collection(self, obj: Object) -> tuple[str, dict[str, str]]:
        named = {"fieldSelector": f"metadata.name={obj['metadata']['name']}"}
        return self.path(obj).rpartition("/")[0], named

    def _output(self, subject: str) -> str:
        """The end of each operator's output, and of its lines about the subject."""
        report = ""
        for operator in self.operators:
            lines = operator.output.splitlines()
            about = [number for number, line in enumerate(lines) if subject in line]
            shown = sorted({*about[-TAIL_LINES:], *range(len(lines))[-TAIL_LINES // 4 :]})
            status = operator.exit_status
            health = "running" if status is None else f"exited with status {status}"
            report += f"\n\nThe operator for {operator.watches_file} ({health}):\n"
            report += "\n".join(f"  {lines[number]}" for number in shown)
        return report or "\n\nNo operator is running."


def _check(obj: Object | None) -> None:
    __tracebackhide__ = True
    if obj and condition(obj, "State"):
        check_conditions(obj)
