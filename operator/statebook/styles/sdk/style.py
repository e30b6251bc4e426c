"""Entries with a `playbook` or `role`, as the rest of Statebook sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

from statebook.config.watch import SdkWatch
from statebook.control.permissions import READ, Permission, permissions_on
from statebook.control.reconciler import Reconciler, Services
from statebook.kube.client.api import Api
from statebook.kube.client.discovery import Served
from statebook.styles.sdk.reconcile import SdkReconciler
from statebook.styles.sdk.settings import Settings


@dataclass(frozen=True)
class SdkStyle:
    watch: SdkWatch
    flags: Settings
    lifecycle: None = None

    def permissions(self, served: Served, namespaces: Sequence[str], home: str) -> list[Permission]:
        """No more than Operator SDK's scaffold grants."""
        places = namespaces if served.namespaced else ()
        needed = permissions_on(served.resource, READ, places)
        if self.watch.finalizer:
            needed += permissions_on(served.resource, ("patch",), places)
        if self.watch.manage_status and "status" in served.subresources:
            needed += permissions_on(served.resource, ("patch",), places, "status")
        return needed

    async def crd_problems(self, api: Api, served: Served) -> list[str]:
        return []  # it stores nothing that it needs, and may watch a kind that has no CRD

    def reconciler(self, served: Served, services: Services) -> Reconciler:
        return SdkReconciler(self.watch, served, services, self.flags, services.scope)
