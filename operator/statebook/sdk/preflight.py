"""The permissions that a kind without states needs: no more than Operator SDK's scaffold grants."""

from collections.abc import Sequence

from statebook.config.watch import SdkWatch
from statebook.control.preflight import READ, Need
from statebook.kube.discovery import Served


def sdk_needs(watch: SdkWatch, served: Served, namespaces: Sequence[str]) -> list[Need]:
    scopes: Sequence[str | None] = namespaces if namespaces and served.namespaced else [None]
    verbs = (*READ, "patch") if watch.finalizer else READ
    needs = [Need(served.resource, verbs, scope) for scope in scopes]
    if watch.manage_status and "status" in served.subresources:
        needs += [Need(served.resource, ("patch",), scope, "status") for scope in scopes]
    return needs
