"""What is known of resources without asking a cluster: their plurals, and their scopes."""

from collections.abc import Iterable

from statebook.kube.resources import Object

_CLUSTER_SCOPED = {
    "": "componentstatuses groups namespaces nodes persistentvolumes users",
    "admissionregistration.k8s.io": "mutatingadmissionpolicies mutatingadmissionpolicybindings "
    "mutatingwebhookconfigurations validatingadmissionpolicies validatingadmissionpolicybindings "
    "validatingwebhookconfigurations",
    "apiextensions.k8s.io": "customresourcedefinitions",
    "apiregistration.k8s.io": "apiservices",
    "authentication.k8s.io": "selfsubjectreviews tokenreviews uids userextras",
    "authorization.k8s.io": "selfsubjectaccessreviews selfsubjectrulesreviews subjectaccessreviews",
    "certificates.k8s.io": "certificatesigningrequests clustertrustbundles signers",
    "flowcontrol.apiserver.k8s.io": "flowschemas prioritylevelconfigurations",
    "networking.k8s.io": "ingressclasses ipaddresses servicecidrs",
    "node.k8s.io": "runtimeclasses",
    "rbac.authorization.k8s.io": "clusterrolebindings clusterroles",
    "resource.k8s.io": "deviceclasses resourceslices",
    "scheduling.k8s.io": "priorityclasses",
    "storage.k8s.io": "csidrivers csinodes storageclasses volumeattachments "
    "volumeattributesclasses",
}
BUILT_IN_GROUPS = frozenset(_CLUSTER_SCOPED) | {
    "apps",
    "autoscaling",
    "batch",
    "coordination.k8s.io",
    "discovery.k8s.io",
    "events.k8s.io",
    "policy",
}
"""Listed, because the suffix k8s.io says nothing: the Gateway API's kinds are custom resources."""


def usual_plural(kind: str) -> str:
    """Right for every kind of Kubernetes itself."""
    word = kind.lower()
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy")):
        return f"{word[:-1]}ies"
    return word if word == "endpoints" else word + ("es" if word.endswith("s") else "s")


def cluster_scoped(crds: Iterable[Object]) -> set[tuple[str, str]]:
    """Groups and plurals: those of Kubernetes, and those of the project's own CRDs."""
    specs = (crd["spec"] for crd in crds if crd["spec"].get("scope") == "Cluster")
    built_in = {(group, name) for group, names in _CLUSTER_SCOPED.items() for name in names.split()}
    return built_in | {(spec["group"], spec["names"]["plural"]) for spec in specs}
