"""Takes our finalizer off an object whose operator is not coming back, and changes nothing else."""

from dataclasses import dataclass

from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.resources import Object, Ref
from statebook.lifecycle.observation import Context, observe
from statebook.lifecycle.rules import Names, Rules
from statebook.triage.related import ChildReport, child_reports
from statebook.triage.targets import Kind

_TRIES = 8


@dataclass(frozen=True)
class Plan:
    ref: Ref
    obj: Object
    finalizers: tuple[str, ...]
    """Ours, of those that it has."""
    consequences: tuple[str, ...]


async def plan_release(api: Api, kind: Kind, obj: Object) -> Plan:
    metadata = obj["metadata"]
    known = kind.watch.finalizers if kind.watch else (Names().finalizer,)
    ours = tuple(name for name in _finalizers(obj) if name in known)
    others = [name for name in _finalizers(obj) if name not in known]
    seen = observe(Rules(frozenset()), obj, Context())
    upstream = "whatever its playbooks made outside the cluster"
    if seen.record.upstream.external_id:
        upstream = f"the upstream with the external id {seen.record.upstream.external_id}"
    lines = [f"orphaned: {upstream}"]
    children = await child_reports(api, seen.record) if ours else []
    lines += [_fate(each, metadata["uid"]) for each in children if each.standing != "gone"]
    lines += [f"kept: the finalizer {name}, which still holds it" for name in others]
    if not seen.deleting:
        lines.append("It is not being deleted, so a running operator will put the finalizer back.")
    return Plan(Ref.of(kind.resource, obj), obj, ours, tuple(lines))


def _fate(each: ChildReport, uid: str) -> str:
    if each.live is None:
        return f"perhaps orphaned: {each.child}, which cannot be read"
    owners = [owner["uid"] for owner in each.live["metadata"].get("ownerReferences") or ()]
    return f"{'deleted with it by Kubernetes' if owners == [uid] else 'orphaned'}: {each.child}"


async def release(api: Api, plan: Plan) -> None:
    """Only from the object that was shown, not from another that has since taken its name."""
    obj: Object | None = plan.obj
    for tries_left in reversed(range(_TRIES)):
        if obj is None:
            return
        if obj["metadata"]["uid"] != plan.obj["metadata"]["uid"]:
            raise StatebookError(f"{plan.ref} was replaced meanwhile; run the command again")
        metadata = {
            "resourceVersion": obj["metadata"]["resourceVersion"],
            "finalizers": [name for name in _finalizers(obj) if name not in plan.finalizers],
        }
        try:
            await api.merge(plan.ref, {"metadata": metadata})
        except ApiError as error:
            if error.status not in (404, 409) or not tries_left:
                raise
            obj = await api.get(plan.ref)
        else:
            return


def _finalizers(obj: Object) -> list[str]:
    return obj["metadata"].get("finalizers") or []
