"""Makes approving a right of its own: the RBAC verb `approve`, which a policy asks for.

The API server evaluates the policy by itself, so it holds while the operator is down.
"""

from collections.abc import Iterator, Sequence

from statebook.config.watch import Project, Watch
from statebook.control.permissions import APPROVE_VERB, READ, permissions_on
from statebook.deploy.installation import Installation
from statebook.deploy.plurals import plural_of
from statebook.deploy.rbac import as_rules, cluster_role
from statebook.history.installation import VIEW_RULE
from statebook.kube import cel
from statebook.kube.resources import Object, Resource
from statebook.lifecycle.changes.values import APPROVE
from statebook.lifecycle.rules import FieldPath
from statebook.webhooks.manifests import namespace_selector

_API_VERSION = "admissionregistration.k8s.io/v1"
_PERMITTED = f"authorizer.requestResource.check({cel.literal(APPROVE_VERB)}).allowed()"
"""On the request's own object and subresource, so a role can name single objects."""


def approval_objects(
    project: Project, crds: Sequence[Object], install: Installation
) -> list[Object]:
    objects, grants = [], []
    for watch in (each for each in project.watches if each.rules.approval):
        resource = Resource(watch.api_version, plural_of(watch, project, crds))
        objects += _policy(watch, resource, install)
        grants += permissions_on(resource, (*READ, "patch", APPROVE_VERB), ())
    if not objects:
        return []
    return [cluster_role(install, "approver", [*as_rules(grants), VIEW_RULE]), *objects]


def _policy(watch: Watch, resource: Resource, install: Installation) -> list[Object]:
    name = f"{install.name}.{install.namespace}.{resource}"
    rule = {
        "operations": ["CREATE", "UPDATE"],
        "apiGroups": [resource.group],
        "apiVersions": [watch.version],
        "resources": [resource.plural, f"{resource.plural}/status"],
    }
    validations = [
        {"expression": f"{unless} || {_PERMITTED}", "message": message, "reason": "Forbidden"}
        for unless, message in _needs(watch, resource, install)
    ]
    policy = {
        "failurePolicy": "Fail",
        "matchConstraints": {
            "resourceRules": [rule],
            # An edit in another version is converted to the watched one.
            "matchPolicy": "Equivalent",
            **namespace_selector(install.watched_namespaces),
        },
        "validations": validations,
    }
    binding = {"policyName": name, "validationActions": ["Deny"]}
    return [
        install.object(_API_VERSION, "ValidatingAdmissionPolicy", name, None, spec=policy),
        install.object(_API_VERSION, "ValidatingAdmissionPolicyBinding", name, None, spec=binding),
    ]


def _needs(watch: Watch, resource: Resource, install: Installation) -> Iterator[tuple[str, str]]:
    """Each thing that needs the verb: when a request does not do it, and the refusal if it does."""
    assert watch.rules.approval
    needs = f"needs the RBAC verb {APPROVE_VERB} on {resource}"
    path = ("metadata", "annotations", APPROVE)
    new, old = cel.field("object", path), cel.field("oldObject", path)
    yield (
        f'{new}.orValue("") == "" || (oldObject != null && {new} == {old})',
        f"setting {APPROVE} {needs}",
    )

    # Leaving the watch's own selector hands the object to another operator, which may not ask.
    selector = ",".join(filter(None, (watch.selector, watch.rules.approval.selector)))
    was_free = f"!({cel.selects(selector, 'oldObject')})"
    if selector:
        yield (
            f"oldObject == null || {was_free} || ({cel.selects(selector, 'object')})",
            f"changes need approval while the labels match {selector}, so leaving that {needs}",
        )

    # The account is named too, as a policy outlives the role's verb when `approval` is removed.
    account = f"system:serviceaccount:{install.namespace}:{install.name}"
    harmless = [
        'request.?subResource.orValue("") != "status"',
        f"request.userInfo.username == {cel.literal(account)}",
        *([was_free] if selector else []),
        f"!({' || '.join(map(cel.changed, _trusted_status(watch)))})",
    ]
    yield (
        " || ".join(harmless),
        f"this part of the status says what has been approved, so editing it {needs}/status",
    )


def _trusted_status(watch: Watch) -> Iterator[FieldPath]:
    yield ("status", "statebook")
    if watch.rules.hosts and watch.rules.hosts.source[0] == "status":
        yield watch.rules.hosts.source
