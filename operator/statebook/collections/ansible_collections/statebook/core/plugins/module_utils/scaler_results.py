"""A finding as the scaler's modules return it."""

from dataclasses import asdict

from .scaler_findings import Finding
from .scaler_plan import Fields
from .scaler_workload import Missing, Problem
from .sync_failure import Failure


def check_hooks(hooks: Fields) -> None:
    """A kind that is listed was meant to have hooks, so it is never scaled without them."""
    for kind, role in hooks.items():
        if not isinstance(role, str) or not role:
            raise Problem(f"scaler_hooks.{kind} in watches.yaml must be the name of a role")


def hook_for(hook_input: Fields | None, hooks: Fields) -> Fields:
    check_hooks(hooks)
    role = hook_input and hooks.get(hook_input["cluster_ref"]["kind"])
    return {"role": role, "input": hook_input} if role else {}


def result(found: Finding) -> Fields:
    workload = found.workload
    return {
        "status": found.status,
        "summary": str(found.plan or ""),
        "workload": asdict(workload) | {"ready": workload.ready} if workload else {},
        "upset": found.upset,
        "unavailable": "",
    }


def no_result(outage: Failure) -> Fields:
    return result(Finding()) | {"unavailable": str(outage)}


def status_after(problem: Failure) -> Fields:
    """Without a workload, an autoscaler must not go on judging by the pods of an earlier one."""
    return {"replicas": 0, "selector": None} if isinstance(problem, Missing) else {}
