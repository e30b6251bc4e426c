"""The cluster that a VidraResource writes to, and the proof that it is still the same one."""

from collections.abc import Mapping
from dataclasses import dataclass

from .cluster_access import own_cluster, remote_cluster
from .cluster_api import ApiError, Cluster, Object, refers_to, retained, terminating
from .manifest_inventory import Entry
from .sync_failure import Refusal


@dataclass(frozen=True)
class Destination:
    cluster: Cluster
    namespace: str
    identity: dict[str, str] | None = None
    """Of a remote cluster."""
    operator: Cluster | None = None
    """The local cluster with the operator's own rights, which never write."""
    account_path: str = ""

    def is_doomed(self, entry: Entry) -> bool:
        """Deleting a namespace takes its role bindings first, and then the object in any case."""
        if not (self.operator and entry.namespace):
            return False
        try:
            namespace = self.operator.get(f"/api/v1/namespaces/{entry.namespace}")
        except ApiError:
            return False
        return namespace is None or terminating(namespace)

    def goes_with(self, owner_uid: str, entry: Entry) -> bool:
        """`kubectl delete -f` takes the account too, which leaves only the garbage collector."""
        if self.is_doomed(entry):
            return True
        try:
            if not self.operator or self.operator.get(self.account_path):
                return False
            kind = self.operator.any_version(entry.group, entry.kind)
            live = self.operator.get(kind.path(entry.namespace, entry.name)) if kind else None
        except ApiError:
            return False
        return not live or (refers_to(live, owner_uid) and not retained(live))


def reach(resource: Object, secret: Mapping[str, str] | None) -> Destination:
    spec, home = resource["spec"].get("destination") or {}, resource["metadata"]["namespace"]
    namespace = spec.get("namespace") or home
    if reference := spec.get("kubeconfigSecretRef"):
        key = reference.get("key") or "kubeconfig"
        if key not in (secret or {}):
            raise Refusal(f'the Secret "{reference["name"]}" has no key "{key}"')
        cluster = remote_cluster((secret or {})[key])
        destination = Destination(cluster, namespace, _identify(cluster))
    else:
        operator, name = own_cluster(), spec.get("serviceAccountName") or "default"
        path = f"/api/v1/namespaces/{home}/serviceaccounts/{name}"
        account = operator.acting_as(home, name)
        destination = Destination(account, namespace, operator=operator, account_path=path)
    status = resource.get("status") or {}
    if status.get("managedResources"):
        _require_same(status.get("cluster") or {}, destination.identity or {})
    return destination


def _identify(cluster: Cluster) -> dict[str, str]:
    """The uid of kube-system survives a new address and new certificates, if it may be read."""
    try:
        system = cluster.get("/api/v1/namespaces/kube-system")
    except ApiError as error:
        if error.status != 403:
            raise
        system = None
    return {"server": cluster.server.url} | ({"uid": system["metadata"]["uid"]} if system else {})


def _require_same(before: Mapping[str, str], now: Mapping[str, str]) -> None:
    key = "uid" if "uid" in before and "uid" in now else "server"
    if before.get(key) != now.get(key):
        raise Refusal(
            "the destination is now another cluster than the one that holds the objects "
            f"({before.get('server', 'the local one')}). Put the old kubeconfig back, or leave "
            "them there by deleting this VidraResource with statebook.dev/deletion-policy: orphan"
        )
