"""The permissions that a kind without states needs: no more than Operator SDK's scaffold grants."""

from collections.abc import Sequence

from statebook.config.watch import SdkWatch
from statebook.control.preflight import READ, Permission
from statebook.kube.client.discovery import Served


def sdk_needs(watch: SdkWatch, served: Served, namespaces: Sequence[str]) -> list[Permission]:
    scopes: Sequence[str | None] = namespaces if namespaces and served.namespaced else [None]
    verbs = (*READ, "patch") if watch.finalizer else READ
    needs = [Permission(served.resource, verbs, scope) for scope in scopes]
    if watch.manage_status and "status" in served.subresources:
        needs += [Permission(served.resource, ("patch",), scope, "status") for scope in scopes]
    return needs
