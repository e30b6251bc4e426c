"""Takes our finalizers off an object whose operator is gone, and off what it protects."""

from collections.abc import AsyncIterator, Container, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from statebook.control.drift import read_child
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.metadata_patch import patch_metadata, patch_version
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref, finalizers
from statebook.lifecycle.observation import Context, observe
from statebook.lifecycle.protection import holders, reviewed, unprotecting
from statebook.lifecycle.related import Use, used_by, user_groups
from statebook.lifecycle.rules import Names, Rules
from statebook.styles.registry import style_of
from statebook.styles.states.connection_secret import free_all
from statebook.styles.states.users import Users, ref_of_use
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
    uses: tuple[Use, ...] = ()
    """The dependencies that it will no longer protect."""


async def plan_releases(api: Api, kind: Kind, objects: Sequence[Object]) -> list[Plan]:
    """For objects of one namespace."""
    owners = [owner for obj in objects if (owner := _unrecorded_owner(kind, obj))]
    owned = await find_owned(api, owners) if owners else Owned()
    return [await _plan(api, kind, obj, owned) for obj in objects]


def plan_unprotecting(kind: Kind, obj: Object) -> Plan:
    """For a live object that nobody named: it keeps the finalizer for its own clean-up."""
    return Plan(Ref.of(kind.resource, obj), obj, tuple(user_groups(obj)), _users_left(obj))


def _users_left(obj: Object) -> tuple[str, ...]:
    return (f"no longer kept for: {holders(obj)}",) if user_groups(obj) else ()


async def _plan(api: Api, kind: Kind, obj: Object, owned: Owned) -> Plan:
    metadata = obj["metadata"]
    known = kind.watch.finalizers if kind.watch else (Names().finalizer,)
    ours = tuple(name for name in finalizers(obj) if name in known or name in user_groups(obj))
    others = [name for name in finalizers(obj) if name not in ours]
    seen = observe(Rules(frozenset()), obj, Context())
    upstream = "whatever its playbooks made outside the cluster"
    if seen.record.upstream.external_id:
        upstream = f"the upstream with the external id {seen.record.upstream.external_id}"
    cleans_up = any(name in known for name in ours)
    lines = [f"orphaned: {upstream}"] if cleans_up else []
    lines += _users_left(obj)
    lines += [
        f"freed, unless others use it: {ref.resource} {ref}"
        for ref in map(ref_of_use, seen.record.uses)
    ]
    children = await child_reports(api, seen.record) if cleans_up else []
    lines += [_fate(each, metadata["uid"]) for each in children if each.standing != "gone"]
    if owner := _unrecorded_owner(kind, obj):
        lines += [line for line in _unrecorded_fates(owner, owned) if line not in lines]
    lines += [f"kept: the finalizer {name}, which still holds it" for name in others]
    if not seen.deleting:
        lines.append("It is not being deleted, so a running operator will put the finalizer back.")
    whole, secrets = {**obj, "kind": kind.name}, seen.record.connection_secrets
    return Plan(Ref.of(kind.resource, obj), whole, ours, tuple(lines), secrets, seen.record.uses)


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
    change = partial(unprotecting, finalizers=plan.finalizers)
    if not await patch_metadata(api, plan.ref, plan.obj, change):
        raise StatebookError(f"{plan.ref} was replaced meanwhile; run the command again")


async def free_dependencies(api: Api, plans: Sequence[Plan]) -> AsyncIterator[str]:
    """Does for the released objects what their operator would, and says what came of it."""
    released = {plan.ref for plan in plans}
    for ref, user in {ref_of_use(use): plan.ref for plan in plans for use in plan.uses}.items():
        try:
            if await _free(api, ref, user, released):
                yield f"Freed {ref.resource} {ref}."
        except ApiError as error:
            yield f"Could not free {ref.resource} {ref}: {error}"


async def _free(api: Api, ref: Ref, user: Ref, released: Container[Ref]) -> bool:
    """By the operator's own protocol, in case one is running. A live one takes two writes."""
    finalizer = used_by(str(user.resource), user.namespace)
    while (obj := await read_child(api, ref)) and finalizer in user_groups(obj):
        users = await Users.listed(api, user.resource, user.namespace, None, but=released)
        if users.of(ref):
            return False
        change = reviewed(obj, finalizer, [], namespace_deleting=False)
        try:
            await patch_version(api, ref, obj, change)
        except ApiError as error:
            if error.status != 409:
                raise
        else:
            if "finalizers" in change:
                return True
    return False
