"""The service account and its roles: what the operator needs, and no more."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from statebook.config.watch import Entry, Project
from statebook.control.permissions import Permission
from statebook.deploy.installation import Installation
from statebook.deploy.plurals import dependency_kinds, plural_of
from statebook.deploy.scopes import cluster_scoped
from statebook.history.installation import VIEW_LABEL, VIEW_RULE, uses_history
from statebook.kube.client.discovery import Served
from statebook.kube.resources import Object, Resource
from statebook.service.permissions import Needs
from statebook.styles.preflight import Located
from statebook.styles.registry import style_of

_GROUP = "rbac.authorization.k8s.io"


def access(project: Project, crds: Sequence[Object], install: Installation) -> list[Object]:
    grants = _grants(project, crds, install)
    account = {"kind": "ServiceAccount", "name": install.name, "namespace": install.namespace}
    # Two installations of one project may both have roles in the cluster, or in one namespace.
    name = f"{install.name}.{install.namespace}"
    objects = [install.object("v1", "ServiceAccount", install.name, install.namespace)]
    for namespace in sorted({grant.namespace for grant in grants}, key=lambda each: each or ""):
        kind = "Role" if namespace else "ClusterRole"
        rules = as_rules(g for g in grants if g.namespace == namespace and not _implied(g, grants))
        binding = {"roleRef": {"apiGroup": _GROUP, "kind": kind, "name": name}}
        objects += [
            install.object(f"{_GROUP}/v1", kind, name, namespace, rules=rules),
            install.object(
                f"{_GROUP}/v1", f"{kind}Binding", name, namespace, subjects=[account], **binding
            ),
        ]
    if uses_history(project):
        view = cluster_role(install, "view", [VIEW_RULE])
        view["metadata"]["labels"] |= VIEW_LABEL
        objects.append(view)
    return objects


def cluster_role(install: Installation, purpose: str, rules: list[Object]) -> Object:
    """One for people, which the manifests bind to nobody."""
    name = f"{install.name}.{install.namespace}.{purpose}"
    return install.object(f"{_GROUP}/v1", "ClusterRole", name, None, rules=rules)


def _grants(project: Project, crds: Sequence[Object], install: Installation) -> set[Permission]:
    entries = [_located(entry, project, crds) for entry in project.entries]
    needs = Needs(entries, install.watched_namespaces, install.namespace)
    needed = needs.to_deploy(install.webhooks, cluster_scoped(crds))
    return {each._replace(required=True, or_else="") for each in needed}


def _located(entry: Entry, project: Project, crds: Sequence[Object]) -> Located:
    """What start-up learns from discovery, worked out from the project's files."""
    resource = Resource(entry.api_version, plural_of(entry, project, crds))
    namespaced = (entry.group, resource.plural) not in cluster_scoped(crds)
    served = Served(entry.kind, resource, namespaced, frozenset({"status"}))
    watch = style_of(entry).lifecycle
    return Located(entry, served, dependency_kinds(watch, project, crds) if watch else {})


def _implied(grant: Permission, grants: set[Permission]) -> bool:
    wider = product((grant.namespace, None), (grant.verb, "*"), (grant.name, ""))
    others = {grant._replace(namespace=place, verb=verb, name=name) for place, verb, name in wider}
    return not grants.isdisjoint(others - {grant})


def as_rules(grants: Iterable[Permission]) -> list[Object]:
    """Few enough to review: names and resources that have the same verbs share a rule."""
    verbs: dict[tuple[str, str, str], tuple[str, ...]] = defaultdict(tuple)
    for grant in sorted(grants):
        verbs[grant.group, grant.resource, grant.name] += (grant.verb,)
    rules: dict[object, Object] = {}
    for (group, resource, name), allowed in verbs.items():
        empty = {"apiGroups": [group], "resources": [], "verbs": list(allowed)}
        rule = rules.setdefault((group, allowed, resource if name else None), empty)
        if resource not in rule["resources"]:
            rule["resources"].append(resource)
        if name:
            rule.setdefault("resourceNames", []).append(name)
    return list(rules.values())
