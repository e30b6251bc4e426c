"""A whole installation, in an order in which it can be applied."""

from statebook.config.watch import Project
from statebook.deploy.approvers import approval_objects
from statebook.deploy.installation import Installation
from statebook.deploy.rbac import access
from statebook.deploy.workload import workload
from statebook.history.installation import crds_to_install
from statebook.kube.resources import Object
from statebook.webhooks.kinds import kinds_of
from statebook.webhooks.manifests import conversion_settings, webhook_configuration


def build_manifests(project: Project, install: Installation) -> list[Object]:
    """Webhooks come without a `caBundle`: the operator adds it, and a later apply keeps it."""
    crds, webhooks = crds_to_install(project), install.webhooks
    for kind in kinds_of(webhooks.served(project), crds):
        if kind.watch.converts:
            kind.crd["spec"]["conversion"] = conversion_settings(webhooks)
    objects = [_namespace(install)] if install.makes_namespace else []
    objects += [*crds, *access(project, crds, install), *approval_objects(project, crds, install)]
    objects += workload(install, webhooks.service if webhooks.served(project) else None)
    if guards := webhook_configuration(project, crds, webhooks):
        guards["metadata"]["labels"] = install.labels
        objects.append(guards)
    return objects


def _namespace(install: Installation) -> Object:
    namespace = install.object("v1", "Namespace", install.namespace, None)
    namespace["metadata"]["labels"]["pod-security.kubernetes.io/enforce"] = "restricted"
    return namespace
