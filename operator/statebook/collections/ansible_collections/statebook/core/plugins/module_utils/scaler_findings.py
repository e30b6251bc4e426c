"""The calculations and the guarded resize behind a StackableScaler's playbooks.

Nothing here knows the stages: the playbooks choose what to save, which hook to run and where to go.

Guarantee: the workload is resized only while it has the uid and the generation that the last,
finished run of the pre-scale hook began with, and only if no failure hook has run since.

Any run may be repeated: its status is saved at once, but its move may be lost to a crash or be
discarded. So no finding's status erases what the same calculation needs the next time.
"""

from contextlib import suppress
from dataclasses import dataclass, field, replace

from .scaler_plan import Fields, Plan, target_of
from .scaler_workload import Problem, Unavailable, Workload, Workloads

_WRITE_TRIES = 5
_MOST_REPEATS = 5


@dataclass(frozen=True)
class Finding:
    plan: Plan | None = None
    workload: Workload | None = None
    status: Fields = field(default_factory=dict)
    """The fields of the scaler's status that say so."""
    hook_input: Fields | None = None
    upset: str = ""
    """Why the plan no longer fits the workload."""
    stale: bool = False
    """The workload was not resized, because the pre-scale hook saw another version of it."""


def new_plan(spec: Fields, status: Fields, workloads: Workloads) -> Finding:
    """From the size that the workload has to the one in the spec."""
    target = target_of(spec)
    workload = workloads.read(target["kind"], target["name"])
    plan = Plan.of(target, workload, spec["replicas"])
    fields = plan.status() | _observed(workload)
    if not plan.resizes and status.get("desiredReplicas") == plan.desired:
        del fields["previousReplicas"]  # it goes on telling of the scaling that ended here
    return Finding(plan, workload, fields)


def check_plan(
    status: Fields, workloads: Workloads, *, resized: bool = False, replan: bool = False
) -> Finding:
    """Whether the frozen plan fits. With `replan`, one that does not gives way to one that does."""
    plan = Plan.stored(status)
    if plan is None:
        raise Problem("the status no longer says what was being scaled")
    workload = workloads.read(plan.target["kind"], plan.target["name"])
    sizes = (plan.desired,) if resized else (plan.previous, plan.desired)
    if upset := plan.upset_by(workload, sizes):
        if not replan:
            return Finding(plan, workload, upset=upset)
        plan = Plan.of(plan.target, workload, plan.desired)
    return Finding(plan, workload, _observed(workload), plan.hook_input() if plan.resizes else None)


def resize(status: Fields, workloads: Workloads) -> Finding:
    found = check_plan(status, workloads)
    plan, workload = found.plan, found.workload
    assert plan and workload
    if found.upset:
        return found
    for _ in range(_WRITE_TRIES):
        if workload.size == plan.desired or not plan.is_prepared_for(workload):
            break
        with suppress(Unavailable):  # mostly a conflict with its controller's write of the status
            workloads.resize(workload, plan.desired)
        workload = workloads.read(workload.kind, workload.name)
        if upset := plan.upset_by(workload, (plan.previous, plan.desired)):
            raise Problem(upset)
    if workload.size == plan.desired:
        return Finding(plan, workload, _observed(workload) | {"replicas": workload.pods})
    if plan.is_prepared_for(workload):
        raise Unavailable(f"it did not take the new size of {workload.name}")
    return Finding(plan, workload, _another_round(plan, workload), stale=True)


def _another_round(plan: Plan, workload: Workload) -> Fields:
    """Each round starts new deadlines, so only this count keeps the lock from lasting for ever."""
    repeats = plan.target.get("repeats", 0) + 1
    if repeats > _MOST_REPEATS:
        raise Problem(
            f"the {workload.kind} {workload.name} keeps changing between the pre-scale hook and "
            "the resize; stop what writes its spec, which may be the hook"
        )
    return {"target": plan.target | {"repeats": repeats}}


def failure_of(status: Fields, stage: str | None, cause: str | None, *, new: bool) -> Finding:
    """Reads nothing from the cluster, so that no outage can swallow a request to resume."""
    failure = status.get("failure")
    if new or not failure:  # in a later run the cause may be the failure hook's own
        failure = {"stage": stage, "cause": cause or "", "handled": False}
    plan = Plan.stored(status)
    if plan is None:
        return Finding(status={"failure": failure})
    # The hook may undo the drain, so the workload no longer counts as prepared.
    target = plan.target | {"preparedGeneration": None, "repeats": None}
    found = Finding(plan, status={"failure": failure, "target": target})
    if failure["handled"] or not plan.resizes:
        return found
    told = {"failed_stage": failure["stage"], "cause": failure["cause"]}
    return replace(found, hook_input=plan.hook_input() | told)


def _observed(workload: Workload) -> Fields:
    """The count and the selector go together: an autoscaler does not act until it has both."""
    return {"replicas": workload.size, "selector": workload.selector, "failure": None}
