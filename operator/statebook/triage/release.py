"""Takes our finalizer off an object whose operator is not coming back, and changes nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from statebook.errors import StatebookError
from statebook.kube.client.api import Api
from statebook.kube.client.metadata_patch import remove_finalizers
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref, finalizers
from statebook.lifecycle.observation import Context, observe
from statebook.lifecycle.rules import Names, Rules
from statebook.styles.registry import style_of
from statebook.styles.states.connection_secret import free_all
from statebook.triage.owned import Owned, find_owned
from statebook.triage.related import ChildReport, child_reports
from statebook.triage.targets import Kind


@dataclass(frozen=True)
class Plan:
    ref: Ref
    obj: Object
    finalizers: tuple[str, ...]
    """Ours, of those that it has."""
    consequences: tuple[str, ...]
    connection_secrets: tuple[str, ...] = ()


async def plan_releases(api: Api, kind: Kind, objects: Sequence[Object]) -> list[Plan]:
    """For objects of one namespace."""
    owners = [owner for obj in objects if (owner := _unrecorded_owner(kind, obj))]
    owned = await find_owned(api, owners) if owners else Owned()
    return [await _plan(api, kind, obj, owned) for obj in objects]


async def _plan(api: Api, kind: Kind, obj: Object, owned: Owned) -> Plan:
    metadata = obj["metadata"]
    known = kind.watch.finalizers if kind.watch else (Names().finalizer,)
    ours = tuple(name for name in finalizers(obj) if name in known)
    others = [name for name in finalizers(obj) if name not in known]
    seen = observe(Rules(frozenset()), obj, Context())
    upstream = "whatever its playbooks made outside the cluster"
    if seen.record.upstream.external_id:
        upstream = f"the upstream with the external id {seen.record.upstream.external_id}"
    lines = [f"orphaned: {upstream}"]
    children = await child_reports(api, seen.record) if ours else []
    lines += [_fate(each, metadata["uid"]) for each in children if each.standing != "gone"]
    if owner := _unrecorded_owner(kind, obj):
        lines += [line for line in _unrecorded_fates(owner, owned) if line not in lines]
    lines += [f"kept: the finalizer {name}, which still holds it" for name in others]
    if not seen.deleting:
        lines.append("It is not being deleted, so a running operator will put the finalizer back.")
    whole, secrets = {**obj, "kind": kind.name}, seen.record.connection_secrets
    return Plan(Ref.of(kind.resource, obj), whole, ours, tuple(lines), secrets)


def _fate(each: ChildReport, uid: str) -> str:
    if each.live is None:
        return f"perhaps orphaned: {each.child}, which cannot be read"
    return f"{_fate_of(each.live, uid)}: {each.child}"


def _fate_of(child: Object, uid: str) -> str:
    owners = [owner["uid"] for owner in child["metadata"].get("ownerReferences") or ()]
    return "deleted with it by Kubernetes" if owners == [uid] else "orphaned"


def _unrecorded_owner(kind: Kind, obj: Object) -> Owner | None:
    whole = {**obj, "kind": kind.name}  # an item of a list may omit its kind
    ref = Ref.of(kind.resource, obj)
    return style_of(kind.watch).unrecorded_owner(ref, whole) if kind.watch else None


def _unrecorded_fates(owner: Owner, owned: Owned) -> Iterator[str]:
    for name, child in sorted(owned.children.items()):
        if owner.owns(child):
            yield f"{_fate_of(child, owner.uid)}: {name}"
    if kinds := sorted(owned.unsearched):
        more = f" and {len(kinds) - 3} more" if len(kinds) > 3 else ""
        yield f"perhaps more: {', '.join(kinds[:3])}{more} cannot be listed across the cluster"


async def release(api: Api, plan: Plan) -> None:
    """Only from the object that was shown, not from another that has since taken its name."""
    if plan.finalizers and plan.connection_secrets:
        await free_all(api, Owner.of(plan.ref, plan.obj), plan.connection_secrets)
    if not await remove_finalizers(api, plan.ref, plan.obj, plan.finalizers):
        raise StatebookError(f"{plan.ref} was replaced meanwhile; run the command again")
