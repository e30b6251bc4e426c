"""Makes Kubernetes objects, and reads what an operator wrote on them."""

from statebook.testing import ApiError, condition

OPEN = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}


def core(kind, name, namespace=None, metadata=(), **fields):
    place = {"namespace": namespace} if namespace else {}
    metadata = {"name": name, **place, **dict(metadata)}
    return {"apiVersion": "v1", "kind": kind, "metadata": metadata, **fields}


def crd(group, kind, scope="Namespaced", status=OPEN, subresources=None, versions=None):
    plural = f"{kind.lower()}s"
    schema = {"type": "object", "properties": {"spec": OPEN, "status": status}}
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    version["subresources"] = {"status": {}} if subresources is None else subresources
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.{group}"},
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": versions or [version],
        },
    }


def record(obj):
    return obj["status"]["statebook"]


def says(obj, name):
    """The condition as `status/reason: message`, or None."""
    found = condition(obj, name)
    return found and f"{found['status']}/{found['reason']}: {found.get('message', '')}"


def message(obj, name):
    return (condition(obj, name) or {}).get("message", "")


def is_true(obj, name):
    return (condition(obj, name) or {}).get("status") == "True"


def annotate(cluster, obj, name, value):
    """A name without a prefix is one of Statebook's."""
    name = name if "/" in name else f"statebook.dev/{name}"
    return cluster.patch(obj, {"metadata": {"annotations": {name: value}}})


def refusal(cluster, obj, patch, subresource=None):
    """Why the API server would refuse this edit, or ""."""
    path = f"{cluster.path(obj)}/{subresource or ''}".rstrip("/")
    try:
        cluster.request("PATCH", path, patch, params={"dryRun": "All"})
    except ApiError as error:
        return error.message
    return ""
