"""The service account and its roles: what the operator checks for at start-up, and no more."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from statebook.config.crds import crd_folder
from statebook.config.watch import Project, SdkWatch, Watch
from statebook.control.preflight import needs_of
from statebook.deploy.installation import Installation
from statebook.deploy.scopes import cluster_scoped, usual_plural
from statebook.errors import ConfigError
from statebook.kube.client.discovery import Served
from statebook.kube.resources import CRDS, LEASES, Object, Resource
from statebook.styles.sdk.preflight import sdk_needs
from statebook.webhooks.manifests import webhook_rules

_GROUP = "rbac.authorization.k8s.io"
_WRITES = {"create", "patch", "update"}
_NEVER_STORED = ("authentication.k8s.io", "authorization.k8s.io")


class Grant(NamedTuple):
    namespace: str | None
    """None is the whole cluster."""
    group: str
    resource: str
    verb: str
    name: str = ""
    """Empty is any."""


def access(project: Project, crds: Sequence[Object], install: Installation) -> list[Object]:
    grants = set(_grants(project, crds, install))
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
    return objects


def _grants(project: Project, crds: Sequence[Object], install: Installation) -> Iterator[Grant]:
    home, watched, outside = install.namespace, install.watched_namespaces, cluster_scoped(crds)
    watches: list[Watch | SdkWatch] = [*project.watches, *project.sdk_watches]
    for watch in watches:
        served = _served(watch, crds, crd_folder(project))
        if isinstance(watch, SdkWatch):
            needs = sdk_needs(watch, served, watched)
        else:
            needs = needs_of(watch, served, watched, home)
            yield Grant(None, CRDS.group, CRDS.plural, "get", str(served.resource))
            if watch.former:  # the old role's children are orphaned by deleting with that policy
                places = watched if watched and served.namespaced else [None]
                yield from (Grant(n, watch.group, served.resource.plural, "delete") for n in places)
        for need in needs:
            resource = f"{need.resource.plural}/{need.subresource}".rstrip("/")
            for verb in need.verbs:
                yield Grant(need.namespace, need.resource.group, resource, verb)
        for grant in _for_playbooks(watch):
            everywhere = not watched or (grant.group, grant.resource.split("/")[0]) in outside
            yield from [grant] if everywhere else (grant._replace(namespace=n) for n in watched)
    # Not by name: while resharding, the old replicas must go on renewing the old Leases.
    for verb in ("get", "list", "create", "update"):
        yield Grant(home, LEASES.group, LEASES.plural, verb)
    webhooks = webhook_rules(project, crds, install.webhooks)
    yield from _spelled_out(webhooks.cluster, None)
    yield from _spelled_out(webhooks.namespace, home)


def _for_playbooks(watch: Watch | SdkWatch) -> Iterator[Grant]:
    """What they declare, and what the operator needs to look after the children they write."""
    for grant in _spelled_out(watch.permissions, None):
        yield grant
        if grant.verb in _WRITES and "/" not in grant.resource and grant.group not in _NEVER_STORED:
            # A watch covers a whole collection, which would undo a limit to certain names.
            watching = ("list", "watch") if watch.watch_children and not grant.name else ()
            yield from (grant._replace(verb=verb) for verb in ("get", "patch", *watching))


def _served(watch: Watch | SdkWatch, crds: Sequence[Object], folder: str) -> Served:
    """An entry without states may watch a kind that is not the project's own."""
    specs = (crd["spec"] for crd in crds if crd["spec"]["group"] == watch.group)
    names = next((spec["names"] for spec in specs if spec["names"]["kind"] == watch.kind), None)
    if names is None and isinstance(watch, Watch):
        raise ConfigError(
            f"{watch.kind} is watched, but {folder} has no CRD for it in the group {watch.group}. "
            "Put it there: the roles need its plural and its scope."
        )
    plural = names["plural"] if names else usual_plural(watch.kind)
    namespaced = (watch.group, plural) not in cluster_scoped(crds)
    return Served(
        watch.kind, Resource(watch.api_version, plural), namespaced, frozenset({"status"})
    )


def _spelled_out(rules: Iterable[Mapping[str, Any]], namespace: str | None) -> Iterator[Grant]:
    for rule in rules:
        names = rule.get("resourceNames") or [""]
        for parts in product(rule["apiGroups"], rule["resources"], rule["verbs"], names):
            yield Grant(namespace, *parts)


def _implied(grant: Grant, grants: set[Grant]) -> bool:
    wider = product((grant.namespace, None), (grant.verb, "*"), (grant.name, ""))
    others = {grant._replace(namespace=place, verb=verb, name=name) for place, verb, name in wider}
    return not grants.isdisjoint(others - {grant})


def _rules(grants: Iterable[Grant]) -> list[Object]:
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
