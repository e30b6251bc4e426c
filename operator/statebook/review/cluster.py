"""What a cluster lacks for a project: CRDs that keep its fields, and permissions."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import aiohttp

from statebook.config.crds import completed_crds
from statebook.config.watch import Project, SdkWatch, Watch
from statebook.control.preflight import Permission, needs_of, permission_problems, schema_problems
from statebook.errors import ConfigError, StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.credentials import Credentials
from statebook.kube.client.discovery import Served, discover
from statebook.kube.resources import CRDS, Object, Ref, Resource
from statebook.review.crds import crd_of, schema_of
from statebook.review.findings import Finding
from statebook.styles.sdk.preflight import sdk_needs


async def review_cluster(
    project: Project, namespaces: Sequence[str], user: str | None
) -> list[Finding]:
    """Permissions are those of `user`, or else of the credentials in use."""

    async def as_user(
        request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        request.headers.update({"Impersonate-User": user} if user else {})
        return await send(request)

    credentials = Credentials()
    is_account = user is not None and user.startswith("system:serviceaccount:")
    home = str(user).split(":")[2] if is_account else credentials.namespace
    async with credentials.session(as_user) as session:
        try:
            return await _inspect(Api(credentials, session), project, namespaces, home)
        except ApiError as error:
            fix = "Check that the cluster is up, and that KUBECONFIG gives access to it."
            raise StatebookError(f"{error}\n{fix}") from None


async def _inspect(
    api: Api, project: Project, namespaces: Sequence[str], home: str
) -> list[Finding]:
    found: list[Finding] = []
    needs: list[Permission] = []
    every: list[Watch | SdkWatch] = [*project.watches, *project.sdk_watches]
    crds = _own_crds(project)
    for watch in every:
        try:
            served = await discover(api, watch.api_version, watch.kind)
            if isinstance(watch, Watch):
                found += map(Finding, await schema_problems(api, served))
                needs += needs_of(watch, served, namespaces, home)
            else:
                needs += sdk_needs(watch, served, namespaces)
            if own := crd_of(crds, watch.group, watch.kind):
                found += await _outdated(api, served, own)
        except ApiError:
            raise
        except StatebookError as error:
            found.append(Finding(str(error)))
        needs += await _declared_needs(api, watch.permissions, namespaces)
    return list(dict.fromkeys([*found, *map(Finding, await permission_problems(api, needs))]))


def _own_crds(project: Project) -> list[Object]:
    try:
        return completed_crds(project)
    except ConfigError:  # the review of the files has reported it
        return []


async def _outdated(api: Api, served: Served, own: Object) -> list[Finding]:
    try:
        installed = await api.get(Ref(CRDS, None, str(served.resource)))
    except ApiError as error:
        if error.status != 403:
            raise
        return []
    version = served.resource.version
    ours, theirs = (set(_fields(schema_of(crd, version))) for crd in (own, installed or own))
    if not (lacking := sorted(ours - theirs, key=lambda name: (name.count("."), name))):
        return []
    return [
        Finding(
            f"the installed CRD {served.resource} lacks {', '.join(lacking[:5])}, unlike yours. "
            "Install it again: statebook crds | kubectl apply --server-side -f -",
            warning=True,
        )
    ]


def _fields(schema: Any, prefix: str = "") -> Iterator[str]:
    properties = schema.get("properties") if isinstance(schema, dict) else None
    for name, inner in properties.items() if isinstance(properties, dict) else ():
        yield prefix + name
        yield from _fields(inner, f"{prefix}{name}.")


async def _declared_needs(
    api: Api, rules: Sequence[Mapping[str, Any]], namespaces: Sequence[str]
) -> list[Permission]:
    """Rules for named objects are left out: a review without the name would say no."""
    wanted = [
        (group, resource, tuple(rule["verbs"]))
        for rule in rules
        if not rule.get("resourceNames")
        for group, resource in product(rule["apiGroups"], rule["resources"])
    ]
    groups = list({group for group, _, _ in wanted}) if namespaces else []
    outside = set[str]().union(*await asyncio.gather(*(_unscoped(api, g) for g in groups)))
    needs = []
    for group, written, verbs in wanted:
        plural, _, subresource = written.partition("/")
        resource = Resource(f"{group}/*" if group else "v1", plural)
        scopes = namespaces if namespaces and str(resource) not in outside else [None]
        needs += [Permission(resource, verbs, scope, subresource) for scope in scopes]
    return needs


async def _unscoped(api: Api, group: str) -> set[str]:
    """The group's resources that live in no namespace."""
    try:
        version = "v1"
        if group:
            version = (await api.request("GET", f"/apis/{group}"))["preferredVersion"][
                "groupVersion"
            ]
        listing = await api.request("GET", Resource(version, "").path().rstrip("/"))
    except ApiError as error:
        if error.status not in (404, 503):
            raise
        return set()
    return {str(Resource(version, r["name"])) for r in listing["resources"] if not r["namespaced"]}
