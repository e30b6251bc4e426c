"""What the rest of Statebook asks of an entry in watches.yaml, whichever style it is in."""

from collections.abc import Sequence
from typing import Protocol

from statebook.config.watch import Watch
from statebook.control.permissions import Permission
from statebook.control.reconciler import Reconciler, Services
from statebook.kube.client.api import Api
from statebook.kube.client.discovery import Served
from statebook.kube.client.ownership import Owner
from statebook.kube.resources import Object, Ref


class Style(Protocol):
    @property
    def lifecycle(self) -> Watch | None:
        """The entry, if its objects go through states and carry a record of that."""

    def permissions(self, served: Served, namespaces: Sequence[str], home: str) -> list[Permission]:
        """What the reconciler needs in the watched `namespaces`. `home` is the operator's own."""

    async def crd_problems(self, api: Api, served: Served) -> list[str]:
        """Why the reconciler cannot work with the installed CRD."""

    def unrecorded_owner(self, ref: Ref, obj: Object) -> Owner | None:
        """What to look for on children that no record lists, while our finalizer holds `obj`."""

    def reconciler(self, served: Served, services: Services) -> Reconciler: ...
