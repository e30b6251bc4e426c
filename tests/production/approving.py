"""People with the generated roles, on an API server that has the generated policy."""

from statebook.testing import ApiError
from tests.harness.objects import core
from tests.production.installing import manifests, of_kind

RBAC = "rbac.authorization.k8s.io"


def install(project, *flags):
    """All but the Deployment. Returns the manifests."""
    objects = manifests(project.watches_file, *flags)
    project.cluster.apply([obj for obj in objects if obj["kind"] != "Deployment"])
    return objects


def role_named(objects, suffix):
    roles = of_kind(objects, "ClusterRole")
    (role,) = (each for each in roles if each["metadata"]["name"].endswith(suffix))
    return role


def cluster_role(name, group, resources, verbs, **rule):
    rules = [{"apiGroups": [group], "resources": resources, "verbs": verbs, **rule}]
    return core("ClusterRole", name, rules=rules) | {"apiVersion": f"{RBAC}/v1"}


class Person:
    def __init__(self, cluster, name, *roles, namespace=None):
        self.cluster, self.name = cluster, name
        kind = "RoleBinding" if namespace else "ClusterRoleBinding"
        for role in roles:
            role_name = role["metadata"]["name"]
            binding = core(kind, f"{name}.{role_name}", namespace) | {"apiVersion": f"{RBAC}/v1"}
            binding["roleRef"] = {"apiGroup": RBAC, "kind": "ClusterRole", "name": role_name}
            cluster.apply([binding | {"subjects": [{"kind": "User", "name": name}]}])

    def request(self, method, path, body=None, **params):
        return self.cluster.request(method, path, body, params, {"Impersonate-User": self.name})

    def editing(self, obj, patch, subresource=""):
        """Why the API server would refuse it, or ""."""
        return self._refusal("PATCH", f"{self.cluster.path(obj)}/{subresource}".rstrip("/"), patch)

    def creating(self, obj):
        return self._refusal("POST", self.cluster.path(obj).rpartition("/")[0], obj)

    def _refusal(self, method, path, body):
        try:
            self.request(method, path, body, dryRun="All")
        except ApiError as error:
            assert error.status == 403, error
            return error.message
        return ""


def approval(plan_id):
    return {"metadata": {"annotations": {"statebook.dev/approve": plan_id}}}
