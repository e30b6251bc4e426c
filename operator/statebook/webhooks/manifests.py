"""What the webhooks need in a cluster, as plain objects. `crds` are those of the project."""

import base64
from collections.abc import Sequence

from statebook.config.watch import Project
from statebook.kube import cel
from statebook.kube.resources import Object, Resource
from statebook.webhooks import admission, conversion
from statebook.webhooks.kinds import Kind, kinds_of
from statebook.webhooks.options import WebhookOptions

CONFIGURATIONS = Resource("admissionregistration.k8s.io/v1", "validatingwebhookconfigurations")

# A Scale shows an absent count as zero, so only the live object tells whether zero is a change.
_SCALE_MAY_CHANGE = (
    "!object.?spec.?replicas.hasValue() || object.?spec.?replicas != oldObject.?spec.?replicas"
)


def webhook_configuration(
    project: Project, crds: Sequence[Object], options: WebhookOptions, trusted: bytes = b""
) -> Object | None:
    """The ValidatingWebhookConfiguration, or None if nothing is guarded."""
    webhooks = []
    for kind in kinds_of(options.guarded(project), crds):
        changed = " || ".join(map(cel.changed, kind.guarded_fields))
        webhooks.append(_webhook(kind, "", changed, options, trusted))
        if kind.guarded_replicas:
            webhooks.append(_webhook(kind, "scale", _SCALE_MAY_CHANGE, options, trusted))
    if not webhooks:
        return None
    return {
        "apiVersion": CONFIGURATIONS.api_version,
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": options.configuration_name},
        "webhooks": webhooks,
    }


def conversion_settings(options: WebhookOptions, trusted: bytes = b"") -> Object:
    """A CRD's `spec.conversion`."""
    client = _client_config(options, conversion.PATH, trusted)
    return {
        "strategy": "Webhook",
        "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": client},
    }


def _webhook(
    kind: Kind, subresource: str, condition: str, options: WebhookOptions, trusted: bytes
) -> Object:
    rule = {
        "operations": ["UPDATE"],
        "apiGroups": [kind.watch.group],
        "apiVersions": [kind.watch.version],
        "resources": [f"{kind.resource.plural}/{subresource}".rstrip("/")],
    }
    return {
        "name": f"{subresource}.{kind.resource}".lstrip("."),
        "rules": [rule],
        # An edit in another version is converted to the watched one, which the guards speak of.
        "matchPolicy": "Equivalent",
        "matchConditions": [{"name": "guarded-field-changes", "expression": condition}],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "timeoutSeconds": admission.TIMEOUT,
        "admissionReviewVersions": ["v1"],
        "clientConfig": _client_config(options, admission.PATH, trusted),
        **namespace_selector(options.watched_namespaces),
    }


def namespace_selector(names: Sequence[str]) -> Object:
    """The field that keeps a webhook or a policy to these namespaces. No names means all."""
    watched = {"key": "kubernetes.io/metadata.name", "operator": "In", "values": sorted(names)}
    return {"namespaceSelector": {"matchExpressions": [watched]}} if names else {}


def _client_config(options: WebhookOptions, path: str, trusted: bytes) -> Object:
    bundle = {"caBundle": base64.b64encode(trusted).decode()} if trusted else {}
    return options.client_config(path) | bundle
