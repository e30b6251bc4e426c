"""Entries with `states`, as the rest of Statebook sees them."""

from collections.abc import Sequence
from dataclasses import dataclass

from statebook.config.status_schema import status_problems
from statebook.config.watch import Watch
from statebook.control.permissions import READ, Permission, permissions_on
from statebook.control.reconciler import Reconciler, Services
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import CRDS, EVENTS, Object, Ref
from statebook.styles.states.credentials import credential_permissions
from statebook.styles.states.reconcile import StatesReconciler


@dataclass(frozen=True)
class StatesStyle:
    lifecycle: Watch

    def permissions(self, served: Served, namespaces: Sequence[str], home: str) -> list[Permission]:
        """A cluster-scoped kind has its Events in `default`, and its Secrets in `home`."""
        places = namespaces if served.namespaced else ()
        needed = [
            *permissions_on(served.resource, (*READ, "patch"), places),
            *permissions_on(served.resource, ("patch",), places, "status"),
            # For `orphan`, which deletes again what is being deleted, with the Orphan policy.
            *permissions_on(served.resource, ("delete",), places, required=False),
            *permissions_on(EVENTS, ("create",), places if served.namespaced else ["default"]),
            *permissions_on(CRDS, ("get",), (), name=str(served.resource)),
        ]
        sources = namespaces if served.namespaced or not namespaces else [home]
        return [*needed, *credential_permissions(self.lifecycle, sources)]

    async def crd_problems(self, api: Api, served: Served) -> list[str]:
        """A status that drops our record would make every start look like the first."""
        name = str(served.resource)
        try:
            crd = await api.get(Ref(CRDS, None, name))
        except ApiError as error:
            if error.status != 403:
                raise
            return []  # named among the missing permissions
        if crd is None:
            return [f"{served.kind} has no CRD, and only custom resources can have states"]
        problems = [f"CRD {name}: {p}" for p in status_problems(crd, served.resource.version)]
        fix = "Install the completed CRD: statebook crds | kubectl apply --server-side -f -"
        return [*problems, fix] if problems else []

    def unrecorded_owner(self, ref: Ref, obj: Object) -> Owner | None:
        return None

    def reconciler(self, served: Served, services: Services) -> Reconciler:
        return StatesReconciler(self.lifecycle, served, services)
