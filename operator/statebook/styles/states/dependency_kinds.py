"""Finds the kinds of a watch's dependencies in the cluster, and says what they need permitted."""

from collections.abc import Iterator, Mapping, Sequence
from weakref import WeakKeyDictionary

from statebook.config.dependency_mistakes import condition_problems, schema_problems
from statebook.config.watch import Dependency, Project, Watch
from statebook.control.permissions import READ, Permission, permissions_on
from statebook.errors import StatebookError
from statebook.kube.client.api import Api, ApiError
from statebook.kube.client.discovery import Served, discover, readable_crd
from statebook.kube.resources import CONFIG_MAPS, CRDS, EVENTS, SECRETS

_CORE = {
    ("v1", "Secret"): Served("Secret", SECRETS, True, frozenset()),
    ("v1", "ConfigMap"): Served("ConfigMap", CONFIG_MAPS, True, frozenset()),
}
_found = WeakKeyDictionary[Api, dict[tuple[str, str], Served]]()


async def served_kind(api: Api, dependency: Dependency) -> Served | None:
    """None while the cluster does not serve it. Once found, it costs no further request."""
    known, key = _found.setdefault(api, dict(_CORE)), (dependency.api_version, dependency.kind)
    if key not in known:
        try:
            known[key] = await discover(api, *key)
        except ApiError:
            raise
        except StatebookError:
            return None
    return known[key]


async def served_kinds(
    api: Api, watch: Watch, project: Project
) -> tuple[dict[str, Served], list[str]]:
    """By key, with the mistakes in watches.yaml about them."""
    kinds, problems = {}, []
    for key, dependency in watch.dependencies.items():
        try:
            served = await served_kind(api, dependency)
        except ApiError:  # an aggregated API that is down must not stop the other kinds
            continue
        about = f"the dependency {key} of {watch.kind}"
        if served is None and not _may_come_later(dependency, project):
            problems.append(
                f"{about} is a {dependency.kind} in {dependency.api_version}, which the cluster "
                "does not serve. Correct that in watches.yaml, or install its CRD."
            )
        elif served and not served.namespaced and dependency.is_elsewhere:
            problems.append(f"{about} is given a namespace, but a {served.kind} is in none.")
        elif served:
            kinds[key] = served
            lacks = list(condition_problems(dependency, project))
            if _needs_crd(dependency) and (crd := await readable_crd(api, served.resource)):
                lacks += schema_problems(dependency, crd)
            problems += (f"{about}: {problem}" for _, problem in lacks)
    return kinds, problems


def _may_come_later(dependency: Dependency, project: Project) -> bool:
    """Another project's CRD may. In one of our own groups, `plural` says that it is one."""
    group = dependency.api_version.rpartition("/")[0]
    is_ours = not dependency.plural and any(group == watch.group for watch in project.watches)
    return dependency.optional and _may_have_crd(dependency) and not is_ours


def _needs_crd(dependency: Dependency) -> bool:
    return bool(dependency.fields or dependency.wait_for) and _may_have_crd(dependency)


def _may_have_crd(dependency: Dependency) -> bool:
    """The API server takes no CRD whose group lacks a dot."""
    return "." in dependency.api_version.rpartition("/")[0]


def places(
    dependency: Dependency, kind: Served, user: Served, namespaces: Sequence[str], home: str
) -> Sequence[str | None]:
    """The namespaces in which such dependencies can be. None is the whole cluster."""
    if not kind.namespaced:
        return [None]
    if dependency.is_elsewhere:
        return [dependency.namespace or home]
    return [None] if not namespaces else namespaces if user.namespaced else [home]


def dependency_permissions(
    watch: Watch, user: Served, kinds: Mapping[str, Served], namespaces: Sequence[str], home: str
) -> Iterator[Permission]:
    """An operator starts without most of them: the objects that need one then name it."""
    for key, kind in kinds.items():
        dependency = watch.dependencies[key]
        where = places(dependency, kind, user, namespaces, home)
        required = dependency.holds_data and not dependency.is_elsewhere
        yield from permissions_on(kind.resource, READ, where, required=required)
        if _needs_crd(dependency):
            yield from permissions_on(CRDS, ("get",), (), name=str(kind.resource), required=False)
        if dependency.protect:
            name = dependency.name or ""
            yield from permissions_on(kind.resource, ("patch",), where, name=name, required=False)
        if dependency.protect == "namespace" and kind.namespaced:
            yield from permissions_on(EVENTS, ("create",), where, required=False)  # for `is_going`
