"""Carries objects over from a playbook or role to states. The lifecycle sees none of this.

Guarantees
- An object keeps its former finalizer until it has settled and carries the lifecycle's.
- If it is deleted before that, the former finalizer's playbook runs as it used to: the lifecycle
  has no record of what the role made, and would let the object go without cleaning up.
- While the entry has `formerly`, orphaning spares all children, also those that only the role knew.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from statebook.config.watch import Watch
from statebook.control.reconciler import Reconciler, Requeue, Services
from statebook.control.runlog import object_log
from statebook.kube.client.discovery import Served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref, finalizers
from statebook.lifecycle.annotations import DELETION_POLICY
from statebook.lifecycle.managers import manages
from statebook.lifecycle.observation import Observation
from statebook.styles.sdk import conditions
from statebook.styles.sdk.settings import Settings
from statebook.styles.sdk.style import SdkStyle
from statebook.styles.sdk.writes import write_conditions, write_finalizer
from statebook.styles.states.observe import observe_alone
from statebook.styles.states.style import StatesStyle

_UNPLANNED = (
    "This object was handled by a playbook or role and has not run under `states`, so its deletion "
    "would clean up nothing. Put the entry's old keys under `formerly` and leave out "
    f"`names.finalizer`, or set {DELETION_POLICY}: orphan."
)


@dataclass(frozen=True)
class HandoverStyle(StatesStyle):
    flags: Settings

    def unrecorded_owner(self, ref: Ref, obj: Object) -> Owner | None:
        former = self.lifecycle.former
        return SdkStyle(former, self.flags).unrecorded_owner(ref, obj) if former else None

    def reconciler(self, served: Served, services: Services) -> Reconciler:
        return Handover(self.lifecycle, super().reconciler(served, services), services, self.flags)


class Handover:
    def __init__(
        self, watch: Watch, lifecycle: Reconciler, services: Services, flags: Settings
    ) -> None:
        self.served, self.longest_run = lifecycle.served, lifecycle.longest_run
        self._watch, self._lifecycle, self._services = watch, lifecycle, services
        self._spared: dict[Ref, str] = {}
        self._former: tuple[str, Reconciler] | None = None
        if watch.former and watch.former.finalizer:
            quiet = replace(watch.former, manage_status=False, watch_children=False)
            former = SdkStyle(quiet, flags).reconciler(self.served, services)
            self._former = watch.former.finalizer.name, former
            self.longest_run = max(self.longest_run, former.longest_run)

    def urgency(self, obj: Mapping[str, Any]) -> bool | None:
        """The first run of an object that is carried over is routine, like one at start-up."""
        carried_over = conditions.has_run(obj) and "deletionTimestamp" not in obj["metadata"]
        return self._lifecycle.urgency(obj) and not carried_over

    async def reconcile(self, ref: Ref, obj: Object) -> Requeue | None:
        seen = observe_alone(self._watch, obj)
        if not manages(seen):
            return await self._lifecycle.reconcile(ref, obj)
        untouched = conditions.has_run(obj) and not seen.record.upstream.attempted
        if self._former and self._former[0] in finalizers(obj):
            name, former = self._former
            if seen.deleting:
                return await self._delete(ref, obj, seen, name, former)
            if self._has_settled(seen):
                obj = await write_finalizer(self._services.api, ref, obj, name, False)
        if seen.deleting and seen.has_finalizer:
            if seen.annotations.orphan and (untouched or self._watch.former):
                obj = await self._spare_children(ref, obj)
            elif untouched:
                self._warn(ref, obj, _UNPLANNED)
                return None
        elif untouched and self._watch.former and not seen.has_finalizer:
            # Where the finalizer's name is reused, they stay as the sign that holds a deletion.
            kept = [c for c in conditions.stored(obj) if c.get("type") not in conditions.TYPES]
            obj = await write_conditions(self._services.api, ref, obj, kept)
        return await self._lifecycle.reconcile(ref, obj)

    def forget(self, ref: Ref) -> None:
        self._lifecycle.forget(ref)
        self._spared.pop(ref, None)
        if self._former:
            self._former[1].forget(ref)

    async def _delete(
        self, ref: Ref, obj: Object, seen: Observation, name: str, former: Reconciler
    ) -> Requeue | None:
        """The lifecycle's annotations hold for the former finalizer too."""
        annotations = seen.annotations
        if annotations.orphan:
            obj = await self._spare_children(ref, obj)
            await write_finalizer(self._services.api, ref, obj, name, False)
            return Requeue(0, same_change=True)
        if problem := annotations.bad_policy or annotations.bad_deletion_policy:
            self._warn(ref, obj, problem)
        return None if problem or annotations.skip else await former.reconcile(ref, obj)

    async def _spare_children(self, ref: Ref, obj: Object) -> Object:
        """No record lists what the role made, so the garbage collector is asked to let it go.

        Only once: its answer is a change to the object, which would have us ask again.
        """
        if self._spared.get(ref) == obj["metadata"]["uid"]:
            return obj
        same = {key: obj["metadata"][key] for key in ("uid", "resourceVersion")}
        options = {"propagationPolicy": "Orphan", "preconditions": same}
        obj = await self._services.api.request("DELETE", ref.path, options)
        self._spared[ref] = same["uid"]
        return obj

    def _has_settled(self, seen: Observation) -> bool:
        state = self._watch.rules.machine.states.get(seen.record.state)
        settled = state is not None and state.settled
        return settled and seen.has_finalizer and seen.record.upstream.owned

    def _warn(self, ref: Ref, obj: Object, message: str) -> None:
        object_log(self._watch.kind, ref).warning("%s", message)
        self._services.events.post(obj, "DeletionHeld", message, True)
