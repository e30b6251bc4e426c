"""What each stage of a StackableScaler does before its hook.

Guarantee: the workload is resized only while it has the uid and the generation that the last,
finished run of the pre-scale hook began with, and only if no failure hook has run since.

Any run may be repeated: its status is saved at once, but its move may be lost to a crash or be
discarded. So no stage erases what its own next run needs, and a stage is written by the runs in
it, not by the run that asks for it.
"""

from contextlib import suppress
from dataclasses import dataclass, field

from .scaler_plan import Fields, Plan, target_of
from .scaler_workload import Problem, Unavailable, Workload, Workloads

_WRITE_TRIES = 5
_MOST_REPEATS = 5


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
    plan = Plan.stored(scaler.status)
    if scaler.state == "Failed":
        return _failed(scaler, plan)
    if plan is None:
        raise Problem("the status no longer says what was being scaled")
    try:
        return _active(scaler, plan, workloads)
    except Unavailable as error:  # the stage's deadline bounds the wait
        return Step(scaler.state, f"Waiting for the API server: {error}")


def _idle(scaler: Scaler, workloads: Workloads) -> Step:
    target = target_of(scaler.spec)
    workload = workloads.read(target["kind"], target["name"])
    plan = Plan.of(target, workload, scaler.spec["replicas"])
    status = plan.status() | _observed(workload)
    if plan.previous != plan.desired:
        return Step("PreScaling", f"Scaling {plan}.", status)
    if scaler.status.get("desiredReplicas") == plan.desired:
        del status["previousReplicas"]  # it goes on telling of the scaling that ended here
    return Step("Idle", f"{workload.name} has a size of {workload.size}.", status)


def _active(scaler: Scaler, plan: Plan, workloads: Workloads) -> Step:
    workload = workloads.read(plan.target["kind"], plan.target["name"])
    sizes = (plan.desired,) if scaler.state == "PostScaling" else (plan.previous, plan.desired)
    if upset := plan.upset_by(workload, sizes):
        # Only Failed gives the hooks the chance to undo their work on the plan that is dropped.
        if "failure" not in scaler.status:
            raise Problem(upset)
        if scaler.state != "PreScaling":
            return Step("PreScaling", f"Starting again, because {upset}.")
        plan = Plan.of(plan.target, workload, plan.desired)
    if scaler.state == "Scaling":
        return _scaling(plan, workload, workloads)
    hook_input = plan.hook_input() if plan.previous != plan.desired else None
    if scaler.state == "PreScaling":
        status = plan.status(prepared=workload.generation) | _observed(workload)
        return Step("Scaling", f"Scaling {plan}.", status, hook_input)
    return Step("Idle", f"Scaled {plan}.", _observed(workload), hook_input)


def _scaling(plan: Plan, workload: Workload, workloads: Workloads) -> Step:
    for _ in range(_WRITE_TRIES):
        if workload.size == plan.desired or not plan.is_prepared_for(workload):
            break
        with suppress(Unavailable):  # mostly a conflict with its controller's write of the status
            workloads.resize(workload, plan.desired)
        workload = workloads.read(workload.kind, workload.name)
        if upset := plan.upset_by(workload, (plan.previous, plan.desired)):
            raise Problem(upset)
    if workload.size != plan.desired and plan.is_prepared_for(workload):
        raise Unavailable(f"it did not take the new size of {workload.name}")
    if workload.size != plan.desired:
        return _prepare_again(plan, workload)
    status = _observed(workload) | {"replicas": workload.pods}
    if workload.ready:
        return Step("PostScaling", f"Scaling {plan}.", status)
    counts = f"{workload.pods} pods exist and {workload.ready_pods} are ready"
    return Step("Scaling", f"Scaling {plan}: {counts}.", status)


def _prepare_again(plan: Plan, workload: Workload) -> Step:
    """Each round starts new deadlines, so only this count keeps the lock from lasting for ever."""
    repeats = plan.target.get("repeats", 0) + 1
    if repeats > _MOST_REPEATS:
        raise Problem(
            f"the {workload.kind} {workload.name} keeps changing between the pre-scale hook and "
            "the resize; stop what writes its spec, which may be the hook"
        )
    message = "Running the pre-scale hook again: its work may be out of date."
    return Step("PreScaling", message, {"target": plan.target | {"repeats": repeats}})


def _failed(scaler: Scaler, plan: Plan | None) -> Step:
    """Reads nothing from the cluster, so that no outage can swallow a request to resume."""
    failure = scaler.status.get("failure")
    if scaler.reason == "Transition" or not failure:
        # In a later run `error` may be the failure hook's own.
        failure = {"stage": scaler.previous_state, "cause": scaler.error or "", "handled": False}
    message = f"{failure['stage']} failed: {failure['cause']}"
    status = {"failure": failure}
    asked = scaler.reason in ("Requested", "SpecChanged")
    if plan is None:
        return Step("Idle" if asked else "Failed", message, status)

    next_state = "Failed"
    if not plan.is_wanted_by(scaler.spec):
        next_state = "Idle"
    elif scaler.reason == "Requested":
        next_state = failure["stage"]
    # A failure hook that never succeeds must not hold the scaler against a person's wish.
    overruled = asked and next_state != "Failed"
    hook_input = plan.hook_input() | {"failed_stage": failure["stage"], "cause": failure["cause"]}
    due = not (failure["handled"] or overruled or plan.previous == plan.desired)
    # The hook may undo the drain, so the workload no longer counts as prepared.
    status["target"] = plan.target | {"preparedGeneration": None, "repeats": None}
    return Step(next_state, message, status, hook_input if due else None)


def _observed(workload: Workload) -> Fields:
    return {"replicas": workload.size, "selector": workload.selector, "failure": None}
