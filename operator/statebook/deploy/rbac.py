"""The service account and its roles: what the operator checks for at start-up, and no more."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product

from statebook.config.watch import Entry, Project
from statebook.control import permissions
from statebook.control.permissions import Permission
from statebook.deploy.installation import Installation
from statebook.deploy.plurals import dependency_kinds, plural_of
from statebook.deploy.scopes import cluster_scoped
from statebook.history.installation import VIEW_LABEL, VIEW_RULE, uses_history
from statebook.kube.client.discovery import Served
from statebook.kube.resources import Object, Resource
from statebook.styles.registry import style_of
from statebook.styles.states.dependency_kinds import dependency_permissions
from statebook.webhooks.manifests import webhook_rules

_GROUP = "rbac.authorization.k8s.io"


def access(project: Project, crds: Sequence[Object], install: Installation) -> list[Object]:
    grants = _grants(project, crds, install)
    account = {"kind": "ServiceAccount", "name": install.name, "namespace": install.namespace}
    # Two installations of one project may both have roles in the cluster, or in one namespace.
    name = f"{install.name}.{install.namespace}"
    objects = [install.object("v1", "ServiceAccount", install.name, install.namespace)]
    for namespace in sorted({grant.namespace for grant in grants}, key=lambda each: each or ""):
        kind = "Role" if namespace else "ClusterRole"
        rules = _rules(g for g in grants if g.namespace == namespace and not _implied(g, grants))
        binding = {"roleRef": {"apiGroup": _GROUP, "kind": kind, "name": name}}
        objects += [
            install.object(f"{_GROUP}/v1", kind, name, namespace, rules=rules),
            install.object(
                f"{_GROUP}/v1", f"{kind}Binding", name, namespace, subjects=[account], **binding
            ),
        ]
    if uses_history(project):
        view = install.object(
            f"{_GROUP}/v1", "ClusterRole", f"{name}.view", None, rules=[VIEW_RULE]
        )
        view["metadata"]["labels"] |= VIEW_LABEL
        objects.append(view)
    return objects


def _grants(project: Project, crds: Sequence[Object], install: Installation) -> set[Permission]:
    home, watched = install.namespace, install.watched_namespaces
    webhooks = webhook_rules(project, crds, install.webhooks)
    needed = permissions.for_leader_election(home)
    needed += permissions.from_rules(webhooks.cluster, None)
    needed += permissions.from_rules(webhooks.namespace, home)
    for entry in project.entries:
        served = _served(entry, project, crds)
        needed += style_of(entry).permissions(served, watched, home)
        needed += permissions.for_history(entry, served.namespaced, watched, home)
        if watch := style_of(entry).lifecycle:
            kinds = dependency_kinds(watch, project, crds)
            needed += dependency_permissions(watch, served, kinds, watched, home)
        needed += permissions.for_playbooks(entry, served.namespaced, watched, cluster_scoped(crds))
    return {each._replace(required=True, or_else="") for each in needed}


def _served(watch: Entry, project: Project, crds: Sequence[Object]) -> Served:
    plural = plural_of(watch, project, crds)
    namespaced = (watch.group, plural) not in cluster_scoped(crds)
    return Served(
        watch.kind, Resource(watch.api_version, plural), namespaced, frozenset({"status"})
    )


def _implied(grant: Permission, grants: set[Permission]) -> bool:
    wider = product((grant.namespace, None), (grant.verb, "*"), (grant.name, ""))
    others = {grant._replace(namespace=place, verb=verb, name=name) for place, verb, name in wider}
    return not grants.isdisjoint(others - {grant})


def _rules(grants: Iterable[Permission]) -> list[Object]:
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
