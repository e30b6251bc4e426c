"""A permission, the parts that both styles need, and asking the API server for them.

Each style of watch has its own, in `Style.permissions`. `service/permissions.py` adds them all up.
"""

import asyncio
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

from statebook.config.watch import Entry
from statebook.history.playbook_run import PLAYBOOK_RUNS
from statebook.kube.client.api import Api
from statebook.kube.resources import ACCESS_REVIEWS, EVENTS, LEASES, TOKEN_REVIEWS, Resource

READ = ("get", "list", "watch")
APPROVE_VERB = "approve"
"""No request has this verb. The policy in `deploy/approvers.py` asks for it."""
GRANT_THEM = "Grant that to the operator's account: `statebook manifests` prints the roles."

_REVIEWS_AT_ONCE = 8
"""Each takes a connection, and hundreds of TLS handshakes at once time out on a busy machine."""
_WRITES = {"create", "patch", "update"}
_NEVER_STORED = ("authentication.k8s.io", "authorization.k8s.io")
_OWN_REVIEWS = Resource("authorization.k8s.io/v1", "selfsubjectaccessreviews")


class Permission(NamedTuple):
    namespace: str | None
    """None is the whole cluster."""
    group: str
    resource: str
    """With its subresource, as in `pods/exec`."""
    verb: str
    name: str = ""
    """Empty is any."""
    required: bool = True
    """Without one that is not, only a feature is lost, and we warn."""
    or_else: str = ""
    """Another verb that does as well."""


def permissions_on(
    resource: Resource,
    verbs: Sequence[str],
    namespaces: Sequence[str | None],
    subresource: str = "",
    name: str = "",
    required: bool = True,
) -> list[Permission]:
    """No namespaces means the whole cluster."""
    what = f"{resource.plural}/{subresource}".rstrip("/")
    return [
        Permission(namespace, resource.group, what, verb, name, required)
        for namespace, verb in product(namespaces or [None], verbs)
    ]


def _from_rules(rules: Iterable[Mapping[str, Any]]) -> Iterator[Permission]:
    """Spells out RBAC rules."""
    for rule in rules:
        names = rule.get("resourceNames") or [""]
        for parts in product(rule["apiGroups"], rule["resources"], rule["verbs"], names):
            yield Permission(None, *parts)


def for_leader_election(namespace: str) -> list[Permission]:
    """Not by name: while resharding, the old replicas must go on renewing the old Leases."""
    return permissions_on(LEASES, ("get", "list", "create", "update"), [namespace])


def for_one_lease(namespace: str, name: str) -> list[Permission]:
    """All that client-go's election needs. It is enough where no replica has shards."""
    named = permissions_on(LEASES, ("get", "update"), [namespace], name=name)
    return named + permissions_on(LEASES, ("create",), [namespace], required=False)


def for_metrics_rbac(required: bool = True) -> list[Permission]:
    reviews = (TOKEN_REVIEWS, ACCESS_REVIEWS)
    return [p for each in reviews for p in permissions_on(each, ("create",), (), required=required)]


def for_history(
    watch: Entry, namespaced: bool, namespaces: Sequence[str], home: str
) -> list[Permission]:
    """Start-up does not check these: the first run that cannot be recorded gives the warning."""
    if not watch.history:
        return []
    records, events = (namespaces, namespaces) if namespaced else ([home], ["default"])
    verbs = ("list", "create", "patch", "delete")
    return [
        *permissions_on(PLAYBOOK_RUNS, verbs, records, required=False),
        *permissions_on(EVENTS, ("create",), events, required=False),
    ]


def for_playbooks(
    watch: Entry,
    namespaced: bool,
    namespaces: Sequence[str],
    cluster_scoped: Container[tuple[str, str]],
) -> Iterator[Permission]:
    """What the entry declares, and what we need to look after the children that it writes.

    `namespaced` is the scope of the entry's own kind.
    """
    for declared in _from_rules(watch.permissions):
        anywhere = (declared.group, declared.resource.partition("/")[0]) in cluster_scoped
        for namespace in namespaces if namespaces and not anywhere else [None]:
            yield declared._replace(namespace=namespace)
            for verb in _verbs_for_children(watch, declared, not (anywhere and namespaced)):
                yield declared._replace(namespace=namespace, verb=verb, required=False)


def _verbs_for_children(watch: Entry, declared: Permission, referring: bool) -> Sequence[str]:
    """`referring` is whether such a child can have an owner reference to the entry's objects."""
    if declared.verb not in _WRITES or "/" in declared.resource or declared.group in _NEVER_STORED:
        return ()
    # A watch covers a whole collection, which would undo a limit to certain names.
    follows = watch.watch_children or watch.child_status
    watching = ("list", "watch") if follows and not declared.name else ()
    # OpenShift lets only those who may delete an object remove its owner reference.
    lets_go = referring and declared.verb == "create" and watch.can_orphan
    return ("get", "patch", *watching, *(("delete",) if lets_go else ()))


async def find_missing(api: Api, wanted: Iterable[Permission]) -> tuple[list[str], list[str]]:
    """Asks the API server. Returns lines on the required ones, and lines on the others."""
    unique = dict.fromkeys(wanted)
    asked = [each for each in unique if each.required or each._replace(required=True) not in unique]
    turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def review(permission: Permission) -> bool:
        async with turns:
            return await _is_allowed(api, permission)

    answers = await asyncio.gather(*map(review, asked))
    verbs = defaultdict[Permission, list[str]](list)
    for each, allowed in zip(asked, answers, strict=True):
        if not allowed:
            verbs[each._replace(verb="", or_else="")].append(each.verb)
    lines: dict[bool, list[str]] = {True: [], False: []}
    for each, missing in verbs.items():
        lines[each.required].append(f"missing permission to {', '.join(missing)} {_shown(each)}")
    return lines[True], lines[False]


async def _is_allowed(api: Api, permission: Permission) -> bool:
    plural, _, subresource = permission.resource.partition("/")
    attributes = {
        "verb": permission.verb,
        "group": permission.group,
        "resource": plural,
        "subresource": subresource,
        "namespace": permission.namespace or "",
        "name": permission.name,
    }
    review = {"metadata": {}, "spec": {"resourceAttributes": attributes}}
    if (await api.create(_OWN_REVIEWS, review))["status"]["allowed"]:
        return True
    other = permission._replace(verb=permission.or_else, or_else="")
    return bool(other.verb) and await _is_allowed(api, other)


def _shown(permission: Permission) -> str:
    plural, slash, subresource = permission.resource.partition("/")
    what = f"{plural}.{permission.group}".rstrip(".") + slash + subresource
    named = f" named {permission.name}" if permission.name else ""
    place = permission.namespace
    return f"{what}{named} {f'in the namespace {place}' if place else 'across the cluster'}"
