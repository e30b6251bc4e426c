"""The choices of `playbooks/scaler/` in one call, for projects whose playbooks use scaler_step."""

from dataclasses import dataclass, field

from .scaler_findings import check_plan, failure_of, new_plan, resize
from .scaler_plan import Fields
from .scaler_workload import Problem, Unavailable, Workloads


@dataclass(frozen=True)
class Scaler:
    """The part of the variable `statebook` that the stages read."""

    spec: Fields
    status: Fields
    state: str
    previous_state: str | None
    reason: str
    error: str | None


@dataclass(frozen=True)
class Step:
    next_state: str
    """Where to go once the hook, if there is one, is done."""
    message: str
    status: Fields = field(default_factory=dict)
    """To be saved before the hook starts."""
    hook_input: Fields | None = None


def take_step(scaler: Scaler, workloads: Workloads) -> Step:
    if scaler.state == "Idle":
        return _idle(scaler, workloads)
    if scaler.state == "Failed":
        return _failed(scaler)
    try:
        return _active(scaler.state, scaler.status, workloads)
    except Unavailable as error:  # the stage's deadline bounds the wait
        return Step(scaler.state, f"Waiting for the API server: {error}")


def _idle(scaler: Scaler, workloads: Workloads) -> Step:
    found = new_plan(scaler.spec, scaler.status, workloads)
    assert found.plan and found.workload
    if found.plan.resizes:
        return Step("PreScaling", f"Scaling {found.plan}.", found.status)
    return Step("Idle", f"{found.workload.name} has a size of {found.workload.size}.", found.status)


def _active(state: str, status: Fields, workloads: Workloads) -> Step:
    resumed = "failure" in status
    if state == "Scaling":
        found = resize(status, workloads)
    else:
        replan = resumed and state == "PreScaling"
        found = check_plan(status, workloads, resized=state == "PostScaling", replan=replan)
    plan, workload = found.plan, found.workload
    assert plan and workload
    if found.upset and not resumed:
        raise Problem(found.upset)
    if found.upset:
        return Step("PreScaling", f"Starting again, because {found.upset}.")
    if state == "PreScaling":
        prepared = plan.status(prepared=workload.generation) | found.status
        return Step("Scaling", f"Scaling {plan}.", prepared, found.hook_input)
    if state == "PostScaling":
        return Step("Idle", f"Scaled {plan}.", found.status, found.hook_input)
    if found.stale:
        message = "Running the pre-scale hook again: its work may be out of date."
        return Step("PreScaling", message, found.status)
    if workload.ready:
        return Step("PostScaling", f"Scaling {plan}.", found.status)
    counts = f"{workload.pods} pods exist and {workload.ready_pods} are ready"
    return Step("Scaling", f"Scaling {plan}: {counts}.", found.status)


def _failed(scaler: Scaler) -> Step:
    new = scaler.reason == "Transition"
    found = failure_of(scaler.status, scaler.previous_state, scaler.error, new=new)
    failure = found.status["failure"]
    asked = scaler.reason in ("Requested", "SpecChanged")
    if found.plan is None:
        next_state = "Idle" if asked else "Failed"
    elif not found.plan.is_wanted_by(scaler.spec):
        next_state = "Idle"
    else:
        next_state = failure["stage"] if scaler.reason == "Requested" else "Failed"
    overruled = asked and next_state != "Failed"
    message = f"{failure['stage']} failed: {failure['cause']}"
    return Step(next_state, message, found.status, None if overruled else found.hook_input)
