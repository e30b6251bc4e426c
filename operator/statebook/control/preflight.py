"""Checks at start-up that the cluster has what the watches need, and says all that it lacks."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from statebook.config.crds import status_problems
from statebook.config.watch import Watch
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, may
from statebook.kube.resources import CONFIG_MAPS, CRDS, EVENTS, SECRETS, Ref, Resource

READ = ("get", "list", "watch")


@dataclass(frozen=True)
class Permission:
    resource: Resource
    verbs: tuple[str, ...]
    namespace: str | None
    subresource: str = ""


def needs_of(
    watch: Watch, served: Served, namespaces: Sequence[str], home: str
) -> list[Permission]:
    """`home` is the operator's namespace, where a cluster-scoped kind's dependencies are."""
    everywhere: Sequence[str | None] = namespaces or [None]
    scopes = everywhere if served.namespaced else [None]
    needs = [Permission(served.resource, (*READ, "patch"), scope) for scope in scopes]
    needs += [Permission(served.resource, ("patch",), scope, "status") for scope in scopes]
    needs += [
        Permission(EVENTS, ("create",), s) for s in (scopes if served.namespaced else ["default"])
    ]
    for dependency in watch.dependencies.values():
        resource = SECRETS if dependency.kind == "Secret" else CONFIG_MAPS
        places = everywhere if served.namespaced or not namespaces else [home]
        needs += [Permission(resource, READ, place) for place in places]
    return needs


async def permission_problems(api: Api, needs: Iterable[Permission]) -> list[str]:
    found = await asyncio.gather(*(_lacking(api, need) for need in dict.fromkeys(needs)))
    problems = [problem for problem in found if problem]
    if problems:
        problems.append(
            "Grant that to the operator's account: `statebook manifests` prints the roles."
        )
    return problems


async def _lacking(api: Api, need: Permission) -> str | None:
    verbs = [
        verb
        for verb in need.verbs
        if not await may(api, verb, need.resource, need.namespace, need.subresource)
    ]
    what = f"{need.resource}/{need.subresource}".rstrip("/")
    where = f"in the namespace {need.namespace}" if need.namespace else "across the cluster"
    return f"missing permission to {', '.join(verbs)} {what} {where}" if verbs else None


async def schema_problems(api: Api, served: Served) -> list[str]:
    """A status that drops our record would make every start look like the first."""
    name = str(served.resource)
    try:
        crd = await api.get(Ref(CRDS, None, name))
    except ApiError as error:
        if error.status != 403:
            raise
        return [f"missing permission to get the CRD {name}, to check that its status is kept"]
    if crd is None:
        raise StatebookError(f"{served.kind} has no CRD, and only custom resources can have states")
    problems = [f"CRD {name}: {p}" for p in status_problems(crd, served.resource.version)]
    if problems:
        problems.append(
            "Install the completed CRD: statebook crds | kubectl apply --server-side -f -"
        )
    return problems
