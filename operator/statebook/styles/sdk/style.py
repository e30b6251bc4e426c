"""Entries with a `playbook` or `role`, as the rest of Statebook sees them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

from statebook.config.watch import SdkWatch
from statebook.control.permissions import Permission, permissions_on
from statebook.control.reconciler import Reconciler, Services
from statebook.kube.client.api import Api
from statebook.kube.client.discovery import Served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref, finalizers
from statebook.styles.sdk.children import owner_of
from statebook.styles.sdk.reconcile import SdkReconciler
from statebook.styles.sdk.settings import Settings


@dataclass(frozen=True)
class SdkStyle:
    watch: SdkWatch
    flags: Settings
    lifecycle: None = None

    def permissions(self, served: Served, namespaces: Sequence[str], home: str) -> list[Permission]:
        """No more than ansible-operator needs: it reads from a cache, and writes with `update`.

        It also starts without the writes, which may be granted by name or in some namespaces only.
        """
        places = namespaces if served.namespaced else ()
        on_kind = partial(permissions_on, served.resource, namespaces=places)
        writes = on_kind(("patch",), required=False) if self.watch.finalizer else []
        if self.watch.manage_status and "status" in served.subresources:
            writes += on_kind(("patch",), subresource="status", required=False)
        return [
            *(each._replace(or_else="list") for each in on_kind(("get",))),
            *on_kind(("list", "watch")),
            *(each._replace(or_else="update") for each in writes),
        ]

    async def crd_problems(self, api: Api, served: Served) -> list[str]:
        return []  # it stores nothing that it needs, and may watch a kind that has no CRD

    def unrecorded_owner(self, ref: Ref, obj: Object) -> Owner | None:
        return (
            None if set(self.watch.finalizers).isdisjoint(finalizers(obj)) else owner_of(ref, obj)
        )

    def reconciler(self, served: Served, services: Services) -> Reconciler:
        return SdkReconciler(self.watch, served, services, self.flags, services.scope)
